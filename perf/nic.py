"""Adds lcores until a NIC's link is full. The peer runs `uroce bench serve` with at least as many."""
import argparse
import subprocess
import sys

from programs import uroce

#: Preamble and gap, Ethernet, IPv4, UDP, BTH, ICRC and FCS.
OVERHEAD_BYTES = 20 + 14 + 20 + 8 + 12 + 4 + 4


def main() -> int:
    parser = argparse.ArgumentParser(prog="perf/run nic", description=__doc__, allow_abbrev=False,
                                     epilog="Other options, such as --link pci:BDF, go to `uroce bench write`.")
    parser.add_argument("peer")
    parser.add_argument("--cpus", required=True, help="those to take lcores from, in order, such as 2,3,4,5")
    parser.add_argument("--gbps", type=float, default=400, help="the link's rate (400)")
    options, others = parser.parse_known_args()
    most = options.gbps * 4096 / (4096 + OVERHEAD_BYTES)
    cpus = options.cpus.split(",")
    print("| Lcores | Goodput | Of the most possible | For each packet, on each lcore |\n|---|---|---|---|")
    for count in range(1, len(cpus) + 1):
        try:
            gbps = uroce(f"bench write {options.peer} -s 64KiB -m 4096 -q {4 * count} -D 2 "
                         f"--lcores {','.join(cpus[:count])} {' '.join(others)}")["goodput_gbps"]
        except subprocess.CalledProcessError as failure:
            print(failure.stderr, end="", file=sys.stderr)
            return failure.returncode
        print(f"| {count} | {gbps:.1f} Gb/s | {gbps / most:.0%} | {count * 4096 * 8 / gbps:.0f} ns |", flush=True)
        if gbps >= 0.97 * most:
            break
    return 0


if __name__ == "__main__":
    sys.exit(main())
