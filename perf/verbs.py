"""Prints the speed of stock perftest under `uroce run`, each run beside its references."""
import time
from functools import partial
from pathlib import Path

import contenders
from pairs import Paired, in_turns, paired, parser_for
from programs import BUILD, enter_own_network, output_of


def perftest(command: str, column: int) -> float:
    """Each end has a CPU, which it shares with the library's thread."""
    words = [str(BUILD / "uroce"), "run", "--", *command.split(), "-F", "-p"]
    with contenders.tcp_server(*words) as port:
        report = output_of(*contenders.on_cpu(0), *words, port, contenders.LOOPBACK)
    return contenders.perftest_figure(report, column)


def threads(count: int) -> float:
    return float(output_of(BUILD / "uroce", "run", "--", BUILD / "perf/verbs_threads", count)) / 1e6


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
    runs = parser_for("verbs", __doc__).parse_args().runs
    enter_own_network()
    print("| | Median | Reference | Ratio (quartiles) |\n|---|---|---|---|")
    floor, ours, tcp = in_turns(runs, contenders.GOODPUT.floor,
                                partial(perftest, "ib_write_bw -s 65536 -n 40000 -N --report_gbits", 3),
                                contenders.tcp_gbps)
    for name, reference in ("the floor", floor), ("iperf3", tcp):
        print(Paired.of(ours, reference).row("`ib_write_bw -s 65536`", "Gb/s", name), flush=True)
    polled_tcp, ucx, send, write = in_turns(
        runs, partial(contenders.tcp_latency_us, "--nonblocked"),
        partial(contenders.ucx, "sm", "tag_lat", 8, 100_000, contenders.LATENCY),
        partial(perftest, "ib_send_lat -s 8 -n 20000", 4), partial(perftest, "ib_write_lat -s 8 -n 20000", 4))
    for name, reference in ("busy-polled TCP", polled_tcp), ("UCX's shared memory", ucx):
        print(Paired.of(send, reference).row("`ib_send_lat -s 8`", "µs", name))
    print(Paired.of(write, send).row("`ib_write_lat -s 8`", "µs", "`ib_send_lat`"), flush=True)
    print(paired(runs, partial(threads, 2), partial(threads, 1)).row("Two threads' 8-byte WRITEs", "M/s", "one thread"))
    print(f"\nAn idle program takes {idle_costs()}.")


if __name__ == "__main__":
    main()
