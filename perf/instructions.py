"""Prints the instructions that each end spends on a packet, by callgrind, which does not vary as time does."""
import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from programs import BUILD, SCRATCH, SERVER, daemon_command, serving, uroce

PROFILE = Path(SCRATCH.name, "callgrind.out")
CALLGRIND = ["valgrind", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={PROFILE}"]
#: A message's size, and how many packets it makes.
SIZES = [("8", 1), ("64KiB", 16)]


def per_packet(run: Callable[[str], None], size: str, packets_per_message: int) -> float:
    """The difference between two runs leaves out the set-up. The profiled end is the slow one, so it never waits."""
    few, many = 64_000, 384_000
    counts = []
    for packets in few, many:
        run(f"-s {size} -n {packets // packets_per_message}")
        counts.append(int(re.findall(r"^summary: (\d+)", PROFILE.read_text(), re.MULTILINE)[0]))
    return (counts[1] - counts[0]) / (many - few)


def run_write(peer: str, options: str, server: list[object], profiles_server: bool, workload: str) -> None:
    with serving(*(CALLGRIND if profiles_server else []), *server, *options.split()):
        uroce(f"bench write {peer} {options} {workload}", [] if profiles_server else CALLGRIND)


def main() -> None:
    argparse.ArgumentParser(prog="perf/run instructions", description=__doc__).parse_args()
    serve: list[object] = [BUILD / "uroce", "bench", "serve"]
    print("| RC WRITE | 8 B, sender | 8 B, receiver | 64 KiB, sender | 64 KiB, receiver |\n|---|---|---|---|---|")
    for name, peer, options, server in [("IPv4", SERVER, "", serve), ("IPv6", "2001:db8::1", "", serve),
                                        ("IPv4 with a VLAN", SERVER, "--vlan 100", serve),
                                        ("IPv4, to `uroced`", SERVER, "", daemon_command())]:
        figures = [per_packet(partial(run_write, peer, options, server, profiles_server), *size)
                   for size in SIZES for profiles_server in (False, True)]
        print(f"| {name} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
