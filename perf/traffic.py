"""Prints what a scenario costs beside `bench`, how well it meets a rate in real time, and how fast many flows start."""
import argparse
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from instructions import CALLGRIND, PROFILE, SIZES, per_packet, run_write
from programs import BUILD, SCRATCH, SERVER, output_of, uroce

SCENARIO = Path(SCRATCH.name, "scenario.toml")


def run_flow(profiled: str, workload: str) -> None:
    """Hosts that are started by hand run as those of --local do, and one of them can be profiled alone."""
    _, size, _, count = workload.split()
    SCENARIO.write_text(f'[[flow]]\nsize = "{size}"\ncount = {count}')
    with socket.create_server(("127.0.0.1", 0)) as unused:
        meeting = f"127.0.0.1:{unused.getsockname()[1]}"
    command = [str(BUILD / "uroce"), "traffic", str(SCENARIO), "--link", "shm", "--meet", meeting, "--host"]
    with subprocess.Popen([*command, "h1" if profiled == "h0" else "h0"], stdout=subprocess.DEVNULL):
        output_of(*CALLGRIND[:-1], CALLGRIND[-1] + ".%p", *command, profiled)
    # The host is the child of the process that was started.
    *_, child = profiles = sorted(PROFILE.parent.glob(PROFILE.name + ".*"), key=lambda path: int(path.suffix[1:]))
    child.replace(PROFILE)
    for profile in profiles:
        profile.unlink(missing_ok=True)


def print_instructions() -> None:
    serve: list[object] = [BUILD / "uroce", "bench", "serve"]
    rows: dict[str, list[Callable[[str], None]]] = {
        "`bench`": [partial(run_write, SERVER, "--link shm", serve, at_server) for at_server in (False, True)],
        "A flow": [partial(run_flow, host) for host in ("h0", "h1")]}
    print("| RC WRITE | 8 B, sender | 8 B, receiver | 64 KiB, sender | 64 KiB, receiver |\n|---|---|---|---|---|")
    for name, ends in rows.items():
        figures = [per_packet(end, *size) for size in SIZES for end in ends]
        print(f"| {name} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)


def print_rates() -> None:
    for megabits in 10, 650, 5000:
        SCENARIO.write_text(f'duration = "2s"\n[[flow]]\nsize = "4k"\nrate = "{megabits}Mbps"')
        reached = uroce(f"traffic {SCENARIO} --local")["goodput_gbps"] * 1000
        print(f"{megabits} Mb/s is met to {reached / megabits - 1:+.2%}", flush=True)


def print_start() -> None:
    SCENARIO.write_text('[[flow]]\ncopies = 10000\nsize = "4k"\ndepth = 2\ncount = 1')
    began = time.monotonic()
    messages = uroce(f"traffic {SCENARIO} --local")["messages"]
    print(f"{messages:,} flows start, send a message each and are reported in {time.monotonic() - began:.1f} s")


def main() -> None:
    parts = {"instructions": print_instructions, "rates": print_rates, "start": print_start}
    parser = argparse.ArgumentParser(prog="perf/run traffic", description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
