"""Keeps uroced under mixed verified traffic, loss and killed clients. Fails on a wrong byte, or if memory grows."""
import argparse
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import BUILD, SCRATCH, SERVER, daemon_command, enter_own_network, output_of, serving, uroce

SERVICES = """
[bench]
allow = "192.0.2.0/24"
[[region]]
name = "scratch"
size = "8MiB"
access = ["read", "write"]
allow = "192.0.2.0/24"
"""
SHARE_KILLED = 0.25
ALLOWED_GROWTH_MIB = 8


class Client:
    """One host on the bridge. Each of its jobs raises if it fails, unless it was killed on purpose."""

    def __init__(self, index: int) -> None:
        self.index, self.random, self.tally = index, random.Random(index), Counter[str]()
        output_of(*f"ip link add client{index} up mtu 4200 type veth peer port{index} mtu 4200".split())
        output_of(*f"ip link set port{index} master switch up".split())

    def run(self, *commands: str, may_kill: bool = True) -> bool:
        """Runs them together, a little apart. False if they were killed."""
        processes = []
        for command in commands:
            processes.append(subprocess.Popen([BUILD / "uroce", *command.split()], process_group=0, text=True,
                                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
            time.sleep(self.random.uniform(0.5, 1))
        kills = may_kill and self.random.random() < SHARE_KILLED and processes[-1].poll() is None
        for process in processes:
            if kills:
                os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate(timeout=300)[0]
            if process.returncode != 0 and not kills:
                raise RuntimeError(f"uroce {' '.join(commands)} exited {process.returncode}:\n{output}")
        self.tally["killed"] += kills
        return not kills

    def port_options(self) -> str:
        return (f"--link iface:client{self.index} --address 192.0.2.{10 + self.index}/24 "
                f"--impair loss={self.random.choice([0, 0.001, 0.01])},seed={self.random.getrandbits(31)}")

    def bench(self) -> None:
        choose = self.random.choice
        operation = choose(["write", "read", "send", "atomic"])
        size = "--rate 1Mbps" if operation == "atomic" else f"-s {choose([1000, 4096, 70_000, 1 << 20])} --rate 300Mbps"
        self.tally["verified runs"] += self.run(
            f"bench {operation} {SERVER} {size} -q {choose([1, 4, 16])} -m {choose([1024, 4096])} -t 4 -D 2 --verify "
            f"--recovery {choose(['go-back-n', 'selective'])} {self.port_options()}")

    def copy(self) -> None:
        sent, fetched = Path(SCRATCH.name, "sent"), Path(SCRATCH.name, "fetched")
        sent.write_bytes(self.random.randbytes(self.random.randrange(1, 8 << 20)))
        if not self.run(f"put {sent} {SERVER} scratch {self.port_options()}"):
            return
        self.run(f"get {fetched} {SERVER} scratch --length {sent.stat().st_size} {self.port_options()}", may_kill=False)
        if fetched.read_bytes() != sent.read_bytes():
            raise RuntimeError("a file came back changed")
        self.tally["files compared"] += 1

    def attach(self) -> None:
        """A verbs program on the daemon's port, which has a host on the bridge for its peer."""
        port = 20_000 + sum(self.tally.values()) % 10_000
        self.tally["verified runs of verbs programs"] += self.run(
            f"bench serve --runs 1 -D 60 -p {port} {self.port_options()}",
            f"run -- {BUILD}/uroce bench {self.random.choice(['write', 'read', 'send'])} 192.0.2.{10 + self.index} "
            f"--verbs uroce0 -p {port} -t 4 -D 2 --rate 300Mbps --verify")


def repeat(job: Callable[[], None], until: float) -> None:
    while time.monotonic() < until:
        job()


def main() -> int:
    parser = argparse.ArgumentParser(prog="perf/run soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds = parser.parse_args().minutes * 60
    enter_own_network()
    for command in ("add switch up type bridge", "add daemon up mtu 4200 type veth peer uplink mtu 4200",
                    "set uplink master switch up"):
        output_of("ip", "link", *command.split())
    clients = [Client(index) for index in range(4)]
    jobs = [clients[0].bench, clients[1].bench, clients[2].copy, clients[3].attach]

    with serving(*daemon_command(f'link = "iface:daemon"\naddress = "{SERVER}/24"', SERVICES)) as pid:
        at_first, resident = uroce("status")["counts"], []
        with ThreadPoolExecutor(len(jobs)) as threads:
            running = [threads.submit(repeat, job, time.monotonic() + seconds) for job in jobs]
            while not all(each.done() for each in running):
                resident.append(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256)
                time.sleep(0.25)
        for each in running:
            each.result()
        give_up = time.monotonic() + 120
        while (status := uroce("status"))["counts"] != at_first and time.monotonic() < give_up:
            time.sleep(1)

    step = len(resident) // 6
    # The least, because a run's own buffers come and go.
    sixths = [min(resident[start:start + step]) for start in range(0, 6 * step, step)]
    print(", ".join(f"{count:,} {name}" for name, count in sum((each.tally for each in clients), Counter()).items()))
    print("{rx_packets:,} frames in, {tx_packets:,} out".format(**status["counters"]))
    print("Least resident MiB in each sixth of the run:", ", ".join(f"{each:.0f}" for each in sixths))
    print("Held at first:", at_first, "and at the end:", status["counts"])
    return int(status["counts"] != at_first or sixths[-1] > sixths[1] + ALLOWED_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
