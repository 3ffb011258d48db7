"""Prints uroce's speed and kernel TCP's, each as the median ratio to a run of its reference right beside it."""
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import contenders
from contenders import GOODPUT, LATENCY, RATE, Unit
from pairs import Run, paired, parser_for


@dataclass(frozen=True)
class Case:
    name: str
    unit: Unit
    run: Run
    reference: Run
    reference_name: str = "the floor"


def uroce_cases(link: str) -> list[Case]:
    def bench(unit: Unit, arguments: str) -> Run:
        return partial(contenders.uroce, f"{arguments} -m 4096 --link {link}", unit)

    def case(name: str, unit: Unit, arguments: str, reference: Run | None = None, called: str = "the floor") -> Case:
        return Case(f"uroce {link}, {name}", unit, bench(unit, arguments), reference or partial(unit.floor), called)

    workloads = [*((f"64 KiB {operation.upper()}", GOODPUT, f"{operation} -s 64KiB")
                   for operation in ("write", "read", "send")),
                 ("8-byte WRITEs", RATE, "write -s 8"), ("8-byte WRITE latency", LATENCY, "write -s 8 --latency")]
    if link == "memif":
        cases = [case(name, unit, arguments, unit.memif_loop, "a bare loop") for name, unit, arguments in workloads]
    else:
        cases = [case(*each) for each in workloads]
    return cases + [case(f"4 KiB WRITEs on {qps:,} QPs", GOODPUT, f"write -s 4KiB -q {qps} -D 1",
                         bench(GOODPUT, "write -s 4KiB -q 16 -D 1"), "16 QPs") for qps in (16_384, 100_000)]


TCP_CASES = [Case("Kernel TCP, 64 KiB writes", GOODPUT, contenders.tcp_gbps, GOODPUT.floor),
             Case("Kernel TCP, 14-byte writes", RATE, contenders.tcp_millions_per_second, RATE.floor),
             Case("Kernel TCP, 14-byte latency", LATENCY, contenders.tcp_latency_us, LATENCY.floor)]


def main() -> int:
    parser = parser_for("ratios", __doc__)
    parser.add_argument("--no-tcp", action="store_true", help="leave out kernel TCP, which takes most of the time")
    parser.add_argument("--link", choices=["memif", "shm"], default="memif")
    parser.add_argument("--only", default="", metavar="WORDS", help="just the rows whose name holds these")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    rows = []
    if not options.json:
        print("| | Median | Reference | Ratio (quartiles) | With the fastest third |\n|---|---|---|---|---|")
    for case in uroce_cases(options.link) + ([] if options.no_tcp else TCP_CASES):
        if options.only not in case.name:
            continue
        try:
            result = paired(options.runs, case.run, case.reference)
        except subprocess.CalledProcessError as failure:
            print(f"{case.name}: {failure}\n{failure.stderr}", file=sys.stderr)
            return 1
        fastest = result.with_fastest_reference(case.unit.name)
        rows.append({"name": case.name, "unit": case.unit.name, "figure": result.figure, "floor": result.reference,
                     "reference": case.reference_name, "ratios": result.ratios, "fastest_third": fastest})
        if not options.json:
            print(result.row_with_fastest_third(case.name, case.unit.name, case.reference_name), flush=True)
    if options.json:
        print(json.dumps({"runs": options.runs, "rows": rows}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
