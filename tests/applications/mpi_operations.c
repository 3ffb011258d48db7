// usage: mpirun -n RANKS mpi_operations
// Collectives and one-sided operations, small and large. Each rank checks its results and says so.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? 0 : (fprintf(stderr, "wrong: %s\n", #condition), MPI_Abort(MPI_COMM_WORLD, 1)))

static long word(int from, int to, int index) { return (from * 100 + to) * 1000000L + index; }

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  for (int count = 1; count <= 1 << 16; count *= 16) {
    long *out = calloc(count * ranks, sizeof *out), *in = calloc(count * ranks, sizeof *in);
    for (int at = 0; at < count * ranks; ++at) out[at] = word(rank, at / count, at % count);
    MPI_Alltoall(out, count, MPI_LONG, in, count, MPI_LONG, MPI_COMM_WORLD);
    for (int at = 0; at < count * ranks; ++at) REQUIRE(in[at] == word(at / count, rank, at % count));

    MPI_Allreduce(out, in, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    for (int at = 0; at < count; ++at) REQUIRE(in[at] == word(ranks * (ranks - 1) / 2, 0, ranks * at));

    MPI_Win window;
    MPI_Win_create(in, count * sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, count, MPI_LONG, next, 0, count, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Get(out + count, count, MPI_LONG, next, 0, count, MPI_LONG, window);
    MPI_Win_fence(0, window);
    for (int at = 0; at < count; ++at) REQUIRE(in[at] == word(previous, 0, at) && out[count + at] == out[at]);
    MPI_Win_free(&window);
    free(out);
    free(in);
  }
  printf("rank %d is right\n", rank);
  MPI_Finalize();
}
