"""Prints 4 KiB NVMe reads on shm as ratios: to plain RDMA from memory, and to local fio from a file."""
import json
import os
from functools import partial
from pathlib import Path

import contenders
import programs
from contenders import LATENCY, RATE, SECONDS
from pairs import Paired, paired, parser_for
from programs import CPUS, SERVER, output_of

FILE_MIB = 256
SUBSYSTEM = '[[subsystem]]\nnqn = "nqn.2026-01.org.example:perf"\nallow = "192.0.2.0/24"\n[[subsystem.namespace]]\n'


def fio(file: Path) -> float:
    report = output_of("taskset", "-c", CPUS[-1], "fio", "--name=local", f"--filename={file}", "--ioengine=io_uring",
                       "--rw=randread", "--bs=4k", "--iodepth=64", "--iodepth_batch=32", "--invalidate=0",
                       "--norandommap",
                       "--time_based", f"--runtime={float(SECONDS) * 1000:.0f}ms", "--output-format=json")
    return float(json.loads(report)["jobs"][0]["read"]["iops"]) * RATE.scale


def print_row(result: Paired, name: str, unit: str, reference: str, target: str = "") -> None:
    print(result.row_with_fastest_third(name, unit, reference), target, "|", flush=True)


def main() -> None:
    runs = parser_for("storage", __doc__).parse_args().runs
    writes = partial(contenders.uroce, "write -s 4k --link shm", RATE)
    print("| 4 KiB random reads | Median | Reference | Ratio (quartiles) | Fastest third | Target |")
    print("|---|---|---|---|---|---|")
    result = paired(runs, partial(contenders.uroce, "nvme --link shm", RATE), writes)
    print_row(result, "From 16 MiB of memory", RATE.name, "4 KiB WRITEs", "at least 0.6")
    result = paired(runs, partial(contenders.uroce, "nvme --latency --link shm", LATENCY),
                    partial(contenders.uroce, "read -s 4k --latency --link shm", LATENCY))
    print_row(result, "The same at depth 1", LATENCY.name, "a 4 KiB READ", "at most 2")

    from_daemon = partial(contenders.uroce, f"nvme {SERVER} --link shm:storage", RATE)
    with programs.serving(*programs.daemon_command('link = "shm:storage"', f'{SUBSYSTEM}size = "{FILE_MIB}MiB"')):
        result = paired(runs, from_daemon, writes)
    print_row(result, f"From {FILE_MIB} MiB of `uroced`'s memory", RATE.name, "4 KiB WRITEs")
    file = Path(programs.SCRATCH.name, "disk.img")
    file.write_bytes(os.urandom(FILE_MIB << 20))
    with programs.serving(*programs.daemon_command('link = "shm:storage"', f'{SUBSYSTEM}file = "{file}"')):
        os.sync()
        result = paired(runs, from_daemon, partial(fio, file))
    print_row(result, f"From a file of {FILE_MIB} MiB in the page cache", RATE.name, "fio with io_uring",
              "at least 0.7")


if __name__ == "__main__":
    main()
