"""Prints the goodput at 1% loss, as the median ratio to a run with no loss right beside it."""
import itertools
from functools import partial

import contenders
from pairs import paired, parser_for

CASES = [("write", "selective"), ("send", "selective"), ("read", "selective"), ("write", "go-back-n")]


def main() -> None:
    parser = parser_for("recovery", __doc__)
    parser.add_argument("--link", choices=["memif", "shm"], default="memif")
    parser.add_argument("--window", default="256KiB", help="the same for both kinds of recovery")
    options = parser.parse_args()

    print(f"| 64 KiB, 1% loss each way, a window of {options.window} | Median | No loss | Ratio (quartiles) |")
    print("|---|---|---|---|")
    for operation, recovery in CASES:
        lossless = f"{operation} -s 64KiB -m 4096 --link {options.link} --recovery {recovery} --window {options.window}"
        seeds = itertools.count()
        result = paired(options.runs, lambda: contenders.uroce(f"{lossless} --impair loss=0.01,seed={next(seeds)}"),
                        partial(contenders.uroce, lossless))
        print(result.row(f"{operation.upper()}, {recovery}", "Gb/s"), flush=True)


if __name__ == "__main__":
    main()
