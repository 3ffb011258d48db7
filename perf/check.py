"""Prints the time and memory that `uroce check` and tshark take for captures of a million frames."""
import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

from programs import BUILD, SCRATCH, output_of, uroce

CAPTURE = Path(SCRATCH.name, "run.pcap")
PART = Path(SCRATCH.name, "part.pcap")
#: Frames, a message's size, and enough messages for each QP.
CASES = [(1_000_000, 64, 16_000), (1_000_000, 4096, 4000), (100_000, 4096, 400)]


def cost_of(*command: object) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    began = time.monotonic()
    report = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True, text=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    return time.monotonic() - began, int(report.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run check", description=__doc__)
    parser.add_argument("--runs", type=int, default=7, help="pairs of runs for each figure (7)")
    runs = parser.parse_args().runs
    print("| Frames | Payload | `uroce check` | `tshark -n -r` | Ratio |\n|---|---|---|---|---|")
    for frames, size, messages in CASES:
        uroce(f"bench write -q 64 -s {size} -m 1024 -n {messages} --impair loss=0.001,seed=1 --capture {CAPTURE}")
        output_of("editcap", "-F", "nsecpcap", "-r", CAPTURE, PART, f"1-{frames}")
        os.sync()
        counted = uroce(f"check {PART}")["frames"]
        pairs = [(*cost_of(BUILD / "uroce", "check", PART), *cost_of("tshark", "-n", "-r", PART)) for _ in range(runs)]
        figures = map(statistics.median, zip(*pairs))
        ratio = statistics.median(theirs / ours for ours, _, theirs, _ in pairs)
        print(f"| {counted:,} | {min(size, 1024):,} B "
              + "| {:.2f} s, {:.0f} MiB | {:.1f} s, {:.0f} MiB | **{:.0f}** |".format(*figures, ratio), flush=True)


if __name__ == "__main__":
    main()
