"""Prints the time and memory that `uroce check` and tshark take for one capture of a million frames."""
import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

from programs import BUILD, SCRATCH, output_of, uroce

CAPTURE = Path(SCRATCH.name, "run.pcap")
PART = Path(SCRATCH.name, "part.pcap")


def cost_of(*command: object) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    began = time.monotonic()
    report = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True, text=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    return time.monotonic() - began, int(report.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run check", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each figure (3)")
    runs = parser.parse_args().runs
    uroce(f"bench write -q 64 -s 4k -m 1024 -n 4000 --impair loss=0.001,seed=1 --capture {CAPTURE}")
    print("| Frames | `uroce check` | `tshark -n -r` | Ratio |\n|---|---|---|---|")
    for frames in 100_000, 1_000_000:
        output_of("editcap", "-F", "nsecpcap", "-r", CAPTURE, PART, f"1-{frames}")
        os.sync()
        counted = uroce(f"check {PART}")["frames"]
        pairs = [(*cost_of(BUILD / "uroce", "check", PART), *cost_of("tshark", "-n", "-r", PART)) for _ in range(runs)]
        figures = map(statistics.median, zip(*pairs))
        ratio = statistics.median(theirs / ours for ours, _, theirs, _ in pairs)
        print("| {:,} | {:.2f} s, {:.0f} MiB | {:.1f} s, {:.0f} MiB | **{:.0f}** |".format(counted, *figures, ratio))


if __name__ == "__main__":
    main()
