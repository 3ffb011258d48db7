"""Prints the goodput at 1% loss, as the median ratio to a run with no loss right beside it."""
import argparse
import statistics

import contenders

CASES = [("write", "selective"), ("send", "selective"), ("read", "selective"), ("write", "go-back-n")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run recovery", description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="pairs of runs for each figure (21)")
    parser.add_argument("--link", choices=["memif", "shm"], default="memif")
    options = parser.parse_args()
    if options.runs < 2:
        parser.error("--runs: quartiles need at least 2")

    print("| 64 KiB, 1% loss each way | Median | No loss | Ratio (quartiles) |\n|---|---|---|---|")
    for operation, recovery in CASES:
        lossless = f"{operation} -s 64KiB -m 4096 --link {options.link} --recovery {recovery}"
        pairs = [(contenders.uroce(f"{lossless} --impair loss=0.01,seed={seed}", "goodput_gbps"),
                  contenders.uroce(lossless, "goodput_gbps")) for seed in range(options.runs)]
        figure, reference = map(statistics.median, zip(*pairs))
        low, middle, high = statistics.quantiles([a / b for a, b in pairs], method="inclusive")
        print(f"| {operation.upper()}, {recovery} | {figure:.3g} Gb/s | {reference:.3g} Gb/s "
              f"| **{middle:.2f}** ({low:.2f} to {high:.2f}) |", flush=True)


if __name__ == "__main__":
    main()
