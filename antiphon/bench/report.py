"""A scenario's figures beside their targets, and how they are shown."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

Row = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None  # None when no trial gave it
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    baseline: float | None = None

    @property
    def met(self) -> bool | None:
        """None where there is no target. A figure that could not be measured misses its target."""
        if self.at_most is not None:
            return self.value is not None and self.value <= self.at_most
        if self.at_least is not None:
            return self.value is not None and self.value >= self.at_least
        return None

    def written(self, number: float | None) -> str:
        if number is None:
            return ""
        digits = {"ms": 0, "%": 1}.get(self.unit, 3)
        return f"{round(number, digits):g} {self.unit}".strip()


@dataclass
class Result:
    figures: list[Figure]
    trials: list[Row]
    notes: list[str] = field(default_factory=list)
    table: list[Row] = field(default_factory=list)  # for results that are a curve

    def to_json(self) -> Row:
        return asdict(self) | {"figures": [asdict(figure) | {"met": figure.met} for figure in self.figures]}


def ms(seconds: float) -> int:
    return round(seconds * 1000)


def where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    """The trials with these values, without those whose call failed."""
    return [r for r in rows if "failure" not in r and all(r.get(k) == v for k, v in wanted.items())]


def column(rows: Iterable[Row], key: str) -> list[float]:
    return [row[key] for row in rows if row.get(key) is not None]


def percentile(rows: Iterable[Row], key: str, rank: float = 50) -> float | None:
    values = column(rows, key)
    return float(np.percentile(values, rank)) if values else None


def percent(rows: Iterable[Row], key: str) -> float | None:
    """The share of trials in which `key` is true."""
    values = column(rows, key)
    return 100 * sum(values) / len(values) if values else None


def show(title: str, result: Result, console: Console) -> None:
    compared = any(figure.baseline is not None for figure in result.figures)
    if result.figures:
        table = _table(title, ["Measured", *["Serial baseline"] * compared, "Target", ""])
        for figure in result.figures:
            limit = figure.written(figure.at_most) or figure.written(figure.at_least)
            table.add_row(
                figure.name,
                figure.written(figure.value) or "none",
                *[figure.written(figure.baseline)] * compared,
                limit and f"{'≥' if figure.at_most is None else '≤'} {limit}",
                {True: "[green]met", False: "[red]missed", None: ""}[figure.met],
            )
        console.print(table)
    if result.table:
        table = _table(title, list(result.table[0])[1:])
        for row in result.table:
            table.add_row(*(f"{cell:.0f}" if isinstance(cell, float) else cell for cell in row.values()))
        console.print(table)
    for note in result.notes:
        console.print(f"  {note}", style="dim", markup=False, highlight=False)
    console.print()


def _table(title: str, headings: list[str]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table
