"""Prints the speed of stock perftest under `uroce run`, each run beside its references."""
import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import contenders
from programs import BUILD, output_of


def perftest(command: str, column: int) -> float:
    """Each end has a CPU, which it shares with the library's thread."""
    words = [str(BUILD / "uroce"), "run", "--", *command.split(), "-F", "-p"]
    with contenders.tcp_server(*words) as port:
        report = output_of(*contenders.on_cpu(0), *words, port, contenders.LOOPBACK)
    return float(next(line for line in reversed(report.splitlines()) if line[1:2].isdigit()).split()[column])


def print_rows(name: str, unit: str, references: list[str], runs: list[list[float]]) -> None:
    for column, reference in enumerate(references, 1):
        figure, other = (statistics.median(run[index] for run in runs) for index in (0, column))
        low, middle, high = statistics.quantiles([run[0] / run[column] for run in runs], method="inclusive")
        print(f"| `{name}` | {figure:.3g} {unit} | {reference}, {other:.3g} {unit} "
              f"| **{middle:.2f}** ({low:.2f} to {high:.2f}) |", flush=True)


def idle_costs() -> str:
    """Of a program that has its QP and waits for a client."""
    with contenders.tcp_server(str(BUILD / "uroce"), "run", "--", "ibv_rc_pingpong", "-g", "0", "-e", "-p") as port:
        process = Path("/proc", output_of("pgrep", "-f", f"^ibv_rc_pingpong .* {port}$").strip())

        def busy_ms() -> float:
            return sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")) / 1e6

        time.sleep(0.5)
        before = busy_ms()
        time.sleep(5)
        resident = int((process / "statm").read_text().split()[1]) / 256
        return f"{busy_ms() - before:g} ms of CPU in 5 s, and {resident:.1f} MiB in all"


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run verbs", description=__doc__)
    parser.add_argument("--runs", type=int, default=21, choices=range(2, 1000), metavar="RUNS",
                        help="for each figure (21)")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:  # perftest listens on every address
        sys.exit(subprocess.call(["unshare", "--net", "--map-root-user", sys.executable, "-B", *sys.argv, "--inside"]))
    output_of(*"ip link set lo up".split())
    runs = range(options.runs)
    print("| | Median | Reference | Ratio (quartiles) |\n|---|---|---|---|")
    print_rows("ib_write_bw -s 65536", "Gb/s", ["the floor", "iperf3"],
               [[perftest("ib_write_bw -s 65536 -n 20000 -N --report_gbits", 3),
                 contenders.floor("stream", 4096, "goodput_gbps"), contenders.tcp_gbps()] for _ in runs])
    print_rows("ib_send_lat -s 8", "µs", ["busy-polled TCP"],
               [[perftest("ib_send_lat -s 8 -n 20000", 4), contenders.tcp_latency_us("--nonblocked")] for _ in runs])
    print(f"\nAn idle program takes {idle_costs()}.")


if __name__ == "__main__":
    main()
