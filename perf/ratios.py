"""Prints uroce's speed and kernel TCP's, each as the median ratio to a run of the floor right beside it."""
import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import contenders

Run = Callable[[], float]


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float
    floor: tuple[str, int, str]
    bench_key: str


GOODPUT = Unit("Gb/s", 1, ("stream", 4096, "goodput_gbps"), "goodput_gbps")
RATE = Unit("M/s", 1e-6, ("stream", 8, "messages_per_second"), "messages_per_second")
LATENCY = Unit("µs", 1, ("pingpong", 8, "one_way_us"), "latency_us.p50")

UROCE_CASES = [
    ("64 KiB WRITE", GOODPUT, "write -s 64KiB -m 4096"),
    ("64 KiB READ", GOODPUT, "read -s 64KiB -m 4096"),
    ("64 KiB SEND", GOODPUT, "send -s 64KiB -m 4096"),
    ("8-byte WRITEs", RATE, "write -s 8"),
    ("8-byte WRITE latency", LATENCY, "write -s 8 --latency"),
]
TCP_CASES: list[tuple[str, Unit, Run]] = [
    ("64 KiB writes", GOODPUT, contenders.tcp_gbps),
    ("14-byte writes", RATE, contenders.tcp_messages_per_second),
    ("14-byte latency", LATENCY, contenders.tcp_latency_us),
]


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    figure: float
    floor: float
    #: The first quartile, the median and the third quartile.
    ratios: list[float]

    def __str__(self) -> str:
        low, middle, high = self.ratios
        return (f"| {self.name} | {self.figure:.3g} {self.unit} | {self.floor:.3g} {self.unit} "
                f"| **{middle:.2f}** ({low:.2f} to {high:.2f}) |")


def measure(name: str, unit: Unit, run: Run, runs: int) -> Row:
    pairs = [(run(), contenders.floor(*unit.floor)) for _ in range(runs)]
    figure, floor = (statistics.median(column) * unit.scale for column in zip(*pairs))
    return Row(name, unit.name, figure, floor, statistics.quantiles([a / b for a, b in pairs], method="inclusive"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="perf/run ratios", description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="pairs of runs for each figure (21)")
    parser.add_argument("--no-tcp", action="store_true", help="leave out kernel TCP, which takes most of the time")
    parser.add_argument("--link", choices=["memif", "shm"], default="memif")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.runs < 2:
        parser.error("--runs: quartiles need at least 2")

    cases: list[tuple[str, Unit, Run]] = [
        (f"uroce {options.link}, {name}", unit,
         partial(contenders.uroce, f"{arguments} --link {options.link}", unit.bench_key))
        for name, unit, arguments in UROCE_CASES]
    if not options.no_tcp:
        cases += [(f"Kernel TCP, {name}", unit, run) for name, unit, run in TCP_CASES]

    rows = []
    if not options.json:
        print("| | Median | Floor | Ratio (quartiles) |\n|---|---|---|---|")
    for case in cases:
        try:
            rows.append(measure(*case, options.runs))
        except subprocess.CalledProcessError as failure:
            print(f"{case[0]}: {failure}\n{failure.stderr}", file=sys.stderr)
            return 1
        if not options.json:
            print(rows[-1], flush=True)
    if options.json:
        print(json.dumps({"runs": options.runs, "rows": [vars(row) for row in rows]}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
