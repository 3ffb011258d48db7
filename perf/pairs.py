"""The method: short runs, each divided by a run of its reference right beside it."""
import argparse
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Run = Callable[[], float]


@dataclass(frozen=True)
class Paired:
    """The medians of both, and the quartiles of their ratios."""
    figure: float
    reference: float
    ratios: list[float]
    #: The median ratios of the third of the pairs whose reference gave the least, and the most.
    thirds: tuple[float, float]

    @staticmethod
    def of(figures: Sequence[float], references: Sequence[float]) -> "Paired":
        ratios = [figure / reference for figure, reference in zip(figures, references)]
        by_reference = [ratio for _, ratio in sorted(zip(references, ratios))]
        third = max(len(ratios) // 3, 1)
        return Paired(statistics.median(figures), statistics.median(references),
                      statistics.quantiles(ratios, method="inclusive"),
                      (statistics.median(by_reference[:third]), statistics.median(by_reference[-third:])))

    def ratio(self) -> str:
        return "**{1:.2f}** ({0:.2f} to {2:.2f})".format(*self.ratios)

    def with_fastest_reference(self, unit: str) -> float:
        """A slow reference waits for the cache, and so flatters whatever is compared with it."""
        return self.thirds[0 if unit == "µs" else 1]

    def row(self, name: str, unit: str, reference_name: str = "") -> str:
        reference = f"{reference_name}, " * bool(reference_name) + f"{self.reference:.3g} {unit}"
        return f"| {name} | {self.figure:.3g} {unit} | {reference} | {self.ratio()} |"

    def row_with_fastest_third(self, name: str, unit: str, reference_name: str) -> str:
        return f"{self.row(name, unit, reference_name)} {self.with_fastest_reference(unit):.2f} |"


def in_turns(runs: int, *contenders: Run) -> list[Sequence[float]]:
    """Each contender's figures."""
    return list(zip(*([run() for run in contenders] for _ in range(runs))))


def paired(runs: int, run: Run, reference: Run) -> Paired:
    return Paired.of(*in_turns(runs, run, reference))


def parser_for(name: str, description: str | None, runs: int = 21) -> argparse.ArgumentParser:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < 2:
            raise argparse.ArgumentTypeError("quartiles need at least 2")
        return int(text)

    parser = argparse.ArgumentParser(prog=f"perf/run {name}", description=description)
    parser.add_argument("--runs", type=count, default=runs, help=f"runs for each figure ({runs})")
    return parser
