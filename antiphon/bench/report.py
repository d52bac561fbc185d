"""A scenario's figures beside their targets and the other systems', and how they are shown."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from antiphon.bench import stats
from antiphon.bench.stats import Row, where

SERIAL = "serial"
FAILED = "Calls that failed"
COLOURS = {"met": "green", "missed": "red", "ahead": "green", "behind": "red"}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None  # None when no trial gave it
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    baseline: float | None = None
    others: dict[str, float | None] = field(default_factory=dict)  # the same figure for other systems
    interval: tuple[float, float] | None = None  # 95%
    better: Literal["lower", "higher", None] = None  # a target implies it
    hidden_in: Sequence[str] = ()  # the systems whose model hides this stage. "" is the first

    def __post_init__(self) -> None:
        if not self.better and (self.at_most, self.at_least) != (None, None):
            object.__setattr__(self, "better", "higher" if self.at_most is None else "lower")

    @property
    def met(self) -> bool | None:
        """None where there is no target. A figure that could not be measured misses its target."""
        if self.at_most is not None:
            return self.value is not None and self.value <= self.at_most
        if self.at_least is not None:
            return self.value is not None and self.value >= self.at_least
        return None

    def lead_over(self, other: float, share: float = 0.05) -> float:
        """By how much it is better than `other`, or 0 within a share of itself, 2 points or 20 ms."""
        assert self.value is not None
        lead = self.value - other if self.better == "higher" else other - self.value
        margin = 2 if self.unit == "%" else max(share * abs(self.value), 20 * (self.unit == "ms"))
        return lead if abs(lead) > margin else 0

    @property
    def verdict(self) -> str | None:
        """How it stands against the best of the other systems."""
        rivals = {name: value for name, value in self.others.items() if value is not None}
        if not (self.better and rivals):
            return None
        best = (max if self.better == "higher" else min)(rivals, key=rivals.__getitem__)
        lead = -1 if self.value is None else self.lead_over(rivals[best])
        return "ahead" if lead > 0 else f"behind {best}" if lead else "level"

    def absence(self, system: str) -> str:
        return "hidden" if system in self.hidden_in else ""

    def written(self, number: float | None) -> str:
        if number is None:
            return ""
        digits = {"ms": 0, "": 3}.get(self.unit, 1 if abs(number) >= 1 else 3)
        return f"{round(number, digits):g} {self.unit}".strip()


@dataclass
class Result:
    figures: list[Figure]
    trials: list[Row]
    notes: list[str] = field(default_factory=list)
    table: list[Row] = field(default_factory=list)  # for results that are a curve
    subject: str = "Measured"  # the system that `value` is about, where there are others

    def to_json(self) -> Row:
        figures = [asdict(f) | {"met": f.met, "verdict": f.verdict} for f in self.figures]
        return asdict(self) | {"figures": figures}

    @classmethod
    def from_json(cls, data: Row) -> "Result":
        figures = [
            Figure(**{key: value for key, value in figure.items() if key not in ("met", "verdict")})
            for figure in data["figures"]
        ]
        return replace(cls(**data), figures=figures)

    def grids(self) -> list[list[list[str]]]:
        """Its tables as text, each with its headings first."""
        grids = [self._figure_grid()] if self.figures else []
        if self.table:
            grids.append([list(self.table[0]), *([*map(_cell, row.values())] for row in self.table)])
        return grids

    def _figure_grid(self) -> list[list[str]]:
        others = list(dict.fromkeys(name for figure in self.figures for name in figure.others))
        grid = [["", self.subject if others else "Measured", "95% interval", "Serial baseline", *others]]
        grid[0] += ["Target", "", "Against the best"]
        for figure in self.figures:
            limit = figure.written(figure.at_most) or figure.written(figure.at_least)
            grid.append([
                figure.name,
                figure.written(figure.value) or figure.absence("") or "none",
                " to ".join(map(figure.written, figure.interval or ())),
                figure.written(figure.baseline),
                *(figure.written(figure.others.get(name)) or figure.absence(name) for name in others),
                limit and f"{'≥' if figure.at_most is None else '≤'} {limit}",
                {True: "met", False: "missed", None: ""}[figure.met],
                figure.verdict or "",
            ])  # fmt: skip
        used = [any(cells[1:]) for cells in zip(*grid, strict=True)]
        return [[cell for cell, keep in zip(row, used, strict=True) if keep] for row in grid]


def by_system(rows: list[Row]) -> dict[str, list[Row]]:
    """Each system's trials, in the order in which the systems were given."""
    return {name: where(rows, system=name) for name in dict.fromkeys(row["system"] for row in rows)}


def side_by_side(rows: list[Row], measure: Callable[[list[Row]], list[Figure]]) -> list[Figure]:
    """The first system's figures, with every other system's beside them."""
    ours, *_ = *by_system(rows), ""
    theirs = {
        name: {figure.name: figure for figure in measure(trials)}
        for name, trials in by_system(rows).items()
        if name != ours
    }
    figures = []
    for figure in measure(where(rows, system=ours)):
        beside = {name: theirs[name].get(figure.name, Figure("", None)) for name in theirs}
        others = {name: other.value for name, other in beside.items()}
        hidden = (*figure.hidden_in, *(name for name, other in beside.items() if other.hidden_in))
        figures.append(replace(figure, baseline=others.pop(SERIAL, None), others=others, hidden_in=hidden))
    return figures


def titled(title: str, figures: list[Figure]) -> list[Figure]:
    return [replace(figure, name=f"{title}: {figure.name}") for figure in figures]


def ratio(
    name: str, ours: list[Row], theirs: list[Row], key: str, rank: float = 50, at_most: float | None = None
) -> Figure:
    """Our percentile over theirs, in the rounds that both answered, with a paired bootstrap's interval."""
    return _contrast(Figure(name, None, at_most=at_most), stats.paired(ours, theirs, key), rank, _share)


def difference(
    name: str, ours: list[Row], theirs: list[Row], key: str, rank: float = 50, at_most: float | None = None
) -> Figure:
    """As `ratio`, but ours less theirs, in milliseconds."""
    pairs = stats.paired(ours, theirs, key)
    return _contrast(Figure(name, None, "ms", at_most), pairs, rank, operator.sub)


def _share(ours: Any, theirs: Any) -> Any:
    return ours / (theirs + 1e-9)


def _contrast(
    figure: Figure, pairs: list[tuple[float, float]], rank: float, between: Callable[[Any, Any], Any]
) -> Figure:
    if not pairs:
        return figure
    sure = len(pairs) >= stats.FEWEST_PAIRS
    interval = stats.interval(between(*stats.resampled(pairs, rank))) if sure else None
    return replace(figure, value=float(between(*np.percentile(pairs, rank, axis=0))), interval=interval)


def show(title: str, result: Result, console: Console) -> None:
    for headings, *rows in result.grids():
        table = Table(headings[0] or title, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
        for heading in headings[1:]:
            table.add_column(Text(heading), justify="right")
        for row in rows:
            table.add_row(*(Text(cell, COLOURS.get(cell.partition(" ")[0], "")) for cell in row))
        console.print(table)
    for note in result.notes:
        console.print(f"  {note}", style="dim", markup=False, highlight=False)
    console.print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 1 if abs(value) < 100 else None):g}"
    return "" if value is None else str(value)
