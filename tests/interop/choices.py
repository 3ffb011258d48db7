"""Which combinations of choices a test runs."""
import itertools
import os
from types import SimpleNamespace

import pytest

FULL = os.environ.get("UROCE_FULL_TESTS") == "1"


def pairs_in(row):
    return set(itertools.combinations(enumerate(row), 2))


def pairwise(rows):
    """A few of the rows, in which any two values that meet in some row still meet."""
    missing = set().union(*map(pairs_in, rows))
    chosen = []
    while missing:
        chosen.append(max(rows, key=lambda row: len(pairs_in(row) & missing)))
        missing -= pairs_in(chosen[-1])
    return chosen


def cases(**choices):
    """Gives a test its `case`: every combination in a full run, and otherwise every pair of values."""
    rows = list(itertools.product(*choices.values()))
    return pytest.mark.parametrize("case", [
        pytest.param(SimpleNamespace(**dict(zip(choices, row))), id="-".join(map(str, row)))
        for row in (rows if FULL else pairwise(rows))])
