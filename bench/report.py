"""The command line that the benchmarks share, and the Markdown table that they print as they go."""

import argparse
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path


@dataclass(frozen=True)
class Row:
    measure: str
    figure: float
    unit: str
    baseline: float | None = None
    against: str = ""  # the baseline's unit, and what it is
    # The target bounds the ratio, or the figure itself if there is no baseline.
    least: float | None = None
    most: float | None = None

    @property
    def judged(self) -> float:
        return self.figure if self.baseline is None else self.figure / self.baseline

    @property
    def is_missed(self) -> bool:
        return not (self.least or 0) <= self.judged <= (self.most or float("inf"))

    def __str__(self) -> str:
        cells = [self.measure, f"{_number(self.figure)} {self.unit}", "", "", "", ""]
        if self.baseline is not None:
            cells[2:4] = f"{_number(self.baseline)} {self.against}", f"{self.judged:.2f}"
        if bound := self.least or self.most:
            unit = f" {self.unit}" if self.baseline is None else ""
            cells[4] = f"{round(bound, 2):,}{unit} or {'more' if self.least else 'less'}"
            cells[5] = "**missed**" if self.is_missed else "met"
        return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Options:
    scale: float
    rounds: int
    keep: Path | None

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))


Part = Callable[[Options], Iterable[Row]]


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """In turns, so that whatever else the machine does falls on all of them."""
    figures = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*figures, strict=True)]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes: 0.01 is a quick try")
    parser.add_argument("--rounds", type=int, default=3, help="a repeated figure is the median of this many")
    parser.add_argument("--keep", type=Path, help="seed histories into this folder, or use those that it has")
    return parser


def run(description: str | None, **parts: Part) -> None:
    parser = parser_for(description)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts), help="the parts to run")
    arguments = parser.parse_args()
    print_table({name: parts[name] for name in arguments.only}, arguments)


def print_table(parts: dict[str, Part], arguments: argparse.Namespace) -> None:
    """A part that fails leaves a row that says so, and the rest still run. Only the table goes to standard output."""
    options, failed = Options(arguments.scale, arguments.rounds, arguments.keep), []
    print("| Measure | Stepwell | Baseline | Ratio | Target | Result |\n|---|---|---|---|---|---|", flush=True)
    for name, part in parts.items():
        try:
            with _errors_held_back():
                for row in part(options):
                    print(row, flush=True)
        except Exception:
            traceback.print_exc()
            print(f"| The rest of `{name}` | | | | | **failed** |", flush=True)
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


@contextmanager
def _errors_held_back() -> Iterator[None]:
    """Each server prints its log as it stops, which is of use only after a failure."""
    try:
        with redirect_stderr(StringIO()) as held:
            yield
    except BaseException:
        sys.stderr.write(held.getvalue())
        raise


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
