"""Runs uroce, the floor, kernel TCP and UCX side by side, prints the table, and draws the plot."""
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure  # type: ignore[import]

import contenders
from contenders import GOODPUT, LATENCY, RATE, Unit
from pairs import Paired, Run, paired, parser_for
from programs import BUILD, enter_own_network, processor

FLOOR = "The floor"
NAMES = [FLOOR, "uroce, shm", "uroce, memif", "Kernel TCP", "UCX, TCP", "UCX, shared memory", "UCX, mapped put"]
LARGE = 256 << 20


@dataclass(frozen=True)
class Workload:
    name: str
    unit: Unit
    #: In the order of `NAMES`. Those at the end may be missing.
    runs: list[Run]


def workloads() -> list[Workload]:
    def uroce(unit: Unit, arguments: str) -> list[Run]:
        return [partial(contenders.uroce, f"write {arguments} --link {link}", unit) for link in ("shm", "memif")]

    def ucx(unit: Unit, size: int, count: int, slow_count: int) -> list[Run]:
        kind = "lat" if unit == LATENCY else "bw"
        return [partial(contenders.ucx, transports, f"{test}_{kind}", size, messages, unit)
                for transports, test, messages in [("tcp", "tag", slow_count), ("sm", "tag", count),
                                                   ("sm", "ucp_put", count)]]

    return [
        Workload("64 KiB", GOODPUT, [GOODPUT.floor, *uroce(GOODPUT, "-s 64KiB -m 4096"), contenders.tcp_gbps,
                                     *ucx(GOODPUT, 65536, 20_000, 8_000)]),
        Workload("64 KiB at MTU 1024", GOODPUT, [partial(GOODPUT.floor, 1024), *uroce(GOODPUT, "-s 64KiB -m 1024")]),
        Workload("256 MiB, beyond the cache", GOODPUT,
                 [partial(GOODPUT.floor, 4096, LARGE), *uroce(GOODPUT, f"-s {LARGE} -m 4096 -t 2"),
                  partial(contenders.tcp_large_gbps, LARGE), *ucx(GOODPUT, LARGE, 4, 2)]),
        Workload("Small messages", RATE, [RATE.floor, *uroce(RATE, "-s 8"), contenders.tcp_millions_per_second,
                                          *ucx(RATE, 8, 1_000_000, 50_000)]),
        Workload("Latency", LATENCY, [LATENCY.floor, *uroce(LATENCY, "-s 8 --latency"),
                                      partial(contenders.tcp_latency_us, "--nonblocked"),
                                      *ucx(LATENCY, 8, 200_000, 20_000)])]


def print_table(results: list[tuple[Workload, list[Paired]]]) -> None:
    print("| | " + " | ".join(workload.name for workload, _ in results) + " |\n|---|" + "---|" * len(results))
    for index, name in enumerate(NAMES):
        cells = [f"{column[index].figure:.3g} {workload.unit.name}" + f" ({column[index].ratios[1]:.2f})" * (index > 0)
                 if index < len(column) else "" for workload, column in results]
        print(f"| {name} | " + " | ".join(cells) + " |")


def draw(results: list[tuple[Workload, list[Paired]]], path: Path) -> None:
    figure = Figure(figsize=(13, 3.3), layout="constrained")
    figure.suptitle(f"Ratio to the floor, with quartiles. Two cores of {processor()}; no NIC or wire", fontsize=11)
    for axes, (workload, column) in zip(figure.subplots(1, len(results), sharey=True), results):
        low, middle, high = zip(*(each.ratios for each in column))
        names = NAMES[:len(column)]
        axes.barh(names, middle, color=["#0b63b8" if name.startswith("uroce") else "#a9b1ba" for name in names],
                  xerr=[[b - a for a, b in zip(low, middle)], [b - a for a, b in zip(middle, high)]])
        for name, ratio, end in zip(names, middle, high):
            axes.annotate(f"{ratio:.2f}", (end, name), xytext=(4, 0), textcoords="offset points", va="center")
        axes.set_title(workload.name + (" (less is better)" if workload.unit == LATENCY else ""), fontsize=10)
        axes.set_xlim(0, max(high) * 1.3)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = parser_for("compare", __doc__)
    parser.add_argument("--plot", type=Path, default=BUILD / "compare.png", help="where it goes (%(default)s)")
    options = parser.parse_args()
    enter_own_network()
    results = []
    for workload in workloads():
        floor, *others = workload.runs
        column = [paired(options.runs, run, floor) for run in others]
        floor_figure = statistics.median(each.reference for each in column)
        results.append((workload, [Paired(floor_figure, floor_figure, [1, 1, 1], (1, 1)), *column]))
    print_table(results)
    draw(results, options.plot)


if __name__ == "__main__":
    main()
