"""Prints how long 16,384 QPs take to connect, and the memory that each then holds."""
import statistics
import time
from pathlib import Path

from pairs import parser_for
from programs import SCRATCH, uroce

FEW, MANY = 16, 16_384
PEAK = Path(SCRATCH.name, "peak")


def cost_of(link: str, qps: int) -> tuple[float, int]:
    """The whole run's seconds, and the bytes that the larger of its two processes held at most."""
    began = time.monotonic()
    uroce(f"bench write -s 8 -n 1 -t 1 -q {qps} --link {link}", ["/usr/bin/time", "-f", "%M", "-o", str(PEAK)])
    return time.monotonic() - began, int(PEAK.read_text()) * 1024


def main() -> None:
    runs = parser_for("scale", __doc__, 5).parse_args().runs
    print("| | Start, connect, a WRITE on each, and end | Memory for each QP |\n|---|---|---|")
    for link in "shm", "memif":
        costs = [cost_of(link, MANY) for _ in range(runs)]
        seconds, peak = statistics.median(cost[0] for cost in costs), max(cost[1] for cost in costs)
        print(f"| {link} | {seconds:.2f} s | {(peak - cost_of(link, FEW)[1]) / (MANY - FEW):,.0f} bytes |", flush=True)


if __name__ == "__main__":
    main()
