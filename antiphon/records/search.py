"""Which calls are wanted, and the figures that sum them up. It blocks."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sql
from pydantic import BaseModel, Field

from antiphon.records.database import in_utc
from antiphon.records.index import terms
from antiphon.records.schema import calls

SHORTEST_STEM, MOST_DAYS, EXCERPT = 4, 30, 200
MATCHES = {
    "sqlite": "SELECT rowid FROM call_search WHERE call_search MATCH :terms",
    "postgresql": "SELECT id FROM call_words"
    " WHERE array_to_tsvector(string_to_array(words, ' ')) @@ CAST(:terms AS tsquery)",
}
Line = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
Condition = sql.ColumnElement[bool]


class Search(BaseModel):
    q: Line = ""
    day: Annotated[date, Field(gt=date(1970, 1, 1), lt=date(3000, 1, 1))] | None = None
    timezone: ZoneInfo | None = None  # of the days; by default, this machine's
    number: Line = ""
    direction: Literal["inbound", "outbound", "event"] | None = None
    outcome: Line = ""
    having: Literal["interruptions", "failed_tools", "cost"] | None = None

    def conditions(self, dialect: str) -> Iterator[Condition]:
        if self.q.strip():
            yield self._has_words(dialect)
        if self.day:
            yield self._on(self.day)
        if number := self.number.strip():
            digits = number if re.search(r"[^\d\s()+.-]", number) else re.sub(r"\D", "", number)
            yield calls.c.number.icontains(digits, autoescape=True)
        if self.direction:
            yield calls.c.direction == self.direction
        else:
            yield calls.c.transport != "event"
        if self.outcome:
            yield calls.c.ended_as == self.outcome
        if self.having:
            yield calls.c[self.having] > 0

    def excerpt(self, said: Iterable[str]) -> str:
        """From the line that has most of the words."""
        wanted = terms(self.q)

        def hits(text: str) -> int:
            words = terms(text)
            return sum(any(w == t or (_is_stem(t) and w.startswith(t)) for w in words) for t in wanted)

        if not hits(line := max(said, key=hits, default="")):
            return ""
        first = next((word.start() for word in re.finditer(r"\S+", line) if hits(word[0])), 0)
        start = line.rfind(" ", 0, max(first - EXCERPT // 3, 0)) + 1
        return "…" * bool(start) + line[start : start + EXCERPT] + "…" * (len(line) > start + EXCERPT)

    def overview(self, database: sql.Connection, *others: Condition) -> dict[str, Any]:
        wanted = *self.conditions(database.engine.name), *others
        figures = "interruptions", "failed_tools", "cost"
        sums = (sql.func.sum(calls.c[name]).label(name) for name in figures)
        query = sql.select(calls.c.ended_as, sql.func.count().label("calls"), *sums).where(*wanted)
        groups = (
            database.execute(query.group_by(calls.c.ended_as).order_by(sql.desc("calls"))).mappings().all()
        )
        return {
            **{name: sum(group[name] or 0 for group in groups) for name in ("calls", *figures)},
            "outcomes": {group["ended_as"]: group["calls"] for group in groups if group["ended_as"]},
            "days": self._days(database, wanted)[::-1],
        }

    def _days(self, database: sql.Connection, wanted: tuple[Condition, ...]) -> list[dict[str, Any]]:
        """The latest that have calls."""
        days: dict[date, list[list[int]]] = {}
        query = sql.select(calls.c.started, calls.c.gaps).where(*wanted).order_by(calls.c.started.desc())
        with database.execute(query.execution_options(yield_per=1000)) as rows:
            for started, gaps in rows:
                day = in_utc(started).astimezone(self.timezone).date()
                if day not in days and len(days) == MOST_DAYS:
                    break
                days.setdefault(day, []).append(gaps or [])
        return [{"day": str(day), "calls": len(gaps), **_percentiles(gaps)} for day, gaps in days.items()]

    def _has_words(self, dialect: str) -> Condition:
        form, stem, both = ('"{}"', "*", " ") if dialect == "sqlite" else ("'{}'", ":*", " & ")
        query = both.join(form.format(term) + stem * _is_stem(term) for term in terms(self.q))
        written = sql.bindparam("terms", query, sql.String, literal_execute=True)  # each has its own plan
        matches = sql.text(MATCHES[dialect]).bindparams(written).columns(sql.column("id"))
        return calls.c.words_id.in_(matches) if query else sql.false()

    def _on(self, day: date) -> Condition:
        start, end = (
            datetime.combine(day + timedelta(n), time(), self.timezone).astimezone(UTC) for n in (0, 1)
        )
        return (calls.c.started >= start) & (calls.c.started < end)


def _is_stem(term: str) -> bool:
    """So that "refund" finds "refunded"."""
    return len(term) >= SHORTEST_STEM and not term.isdecimal()


def _percentiles(by_call: list[list[int]]) -> dict[str, int | None]:
    gaps = [gap for gaps in by_call for gap in gaps]
    return {f"gap_p{rank}_ms": round(np.percentile(gaps, rank)) if gaps else None for rank in (50, 95)}
