"""One rank of an all-reduce and an all-to-all, which checks its results."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
for count in 1, 2**15:
    own = array("q", (world.rank * 1000 + index for index in range(count)))
    sums = array("q", bytes(8 * count))
    world.Allreduce(own, sums)
    assert list(sums) == [sum(range(world.size)) * 1000 + world.size * index for index in range(count)]

    sent = array("q", (world.rank * 10 + to for to in range(world.size) for _ in range(count)))
    received = array("q", bytes(8 * len(sent)))
    world.Alltoall(sent, received)
    assert list(received) == [source * 10 + world.rank for source in range(world.size) for _ in range(count)]
print(f"rank {world.rank} is right")
