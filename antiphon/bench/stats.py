"""Summaries of trials, and how sure a comparison of two systems is."""

from collections.abc import Iterable
from typing import Any

import numpy as np

Row = dict[str, Any]

RESAMPLES = 2000
FEWEST_PAIRS = 5  # below this, a bootstrap would look surer than it is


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


def paired(ours: list[Row], theirs: list[Row], key: str) -> list[tuple[float, float]]:
    """Both systems' values in each round that gave both one. A round is one clip, said to each in turn."""
    others = {row["round"]: row[key] for row in theirs if row.get(key) is not None}
    return [(r[key], others[r["round"]]) for r in ours if r.get(key) is not None and r["round"] in others]


def resampled(pairs: list[tuple[float, float]], rank: float) -> Any:
    """Each side's percentile in every resample. Whole pairs are drawn, so a slow clip or minute cancels."""
    draws = np.random.default_rng(0).integers(len(pairs), size=(RESAMPLES, len(pairs)))
    return np.percentile(np.array(pairs, float)[draws], rank, axis=1).T


def interval(estimates: Any) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(estimates, [2.5, 97.5])
    return float(low), float(high)
