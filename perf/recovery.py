"""Prints the goodput at 1% loss, as the median ratio to a run with no loss right beside it."""
import itertools
from functools import partial

import contenders
from pairs import paired, parser_for

CASES = [("write", "selective"), ("send", "selective"), ("read", "selective"), ("write", "go-back-n")]


def main() -> None:
    parser = parser_for("recovery", __doc__)
    parser.add_argument("--link", choices=["memif", "shm"], default="memif")
    options = parser.parse_args()

    print("| 64 KiB, 1% loss each way | Median | No loss | Ratio (quartiles) |\n|---|---|---|---|")
    for operation, recovery in CASES:
        lossless = f"{operation} -s 64KiB -m 4096 --link {options.link} --recovery {recovery}"
        seeds = itertools.count()
        result = paired(options.runs, lambda: contenders.uroce(f"{lossless} --impair loss=0.01,seed={next(seeds)}"),
                        partial(contenders.uroce, lossless))
        print(result.row(f"{operation.upper()}, {recovery}", "Gb/s"), flush=True)


if __name__ == "__main__":
    main()
