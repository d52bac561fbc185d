"""Placed calls, in the database that all workers share. Everything here blocks."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from time import time
from typing import Annotated, Any

import sqlalchemy as sql
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, HttpUrl, StringConstraints
from sqlalchemy.exc import IntegrityError

from antiphon.errands.errand import Report
from antiphon.errors import AntiphonError
from antiphon.events import new_id
from antiphon.language.cards import Cards
from antiphon.records.index import index
from antiphon.records.schema import calls, placed_calls
from antiphon.settings import Settings

LEASE = 20.0  # seconds without a sign of life after which a call's worker is taken for dead
MOST_WAITING = 10_000
DAY = 86_400
JUST_NOW = 60  # a form gives only the minute, and clocks differ
CANCELLED, CUT = Report("failed", "cancelled"), Report("failed", "cut")

Description = dict[str, Any]


def text_of(most: int, least: int = 1) -> StringConstraints:
    """PostgreSQL cannot store a NUL."""
    return StringConstraints(strip_whitespace=True, min_length=least, max_length=most, pattern=r"^[^\x00]*$")


def _within_a_year(at: datetime) -> datetime:
    if abs(at.timestamp() - time()) > 366 * DAY:
        raise ValueError("it is more than a year away")
    return at


class Order(BaseModel, extra="forbid"):
    """The body of `POST /v1/calls`, and a stored format."""

    to: Annotated[str, text_of(200)]
    goal: Annotated[str, text_of(2000)]
    context: Annotated[str, text_of(8000, 0)] = ""
    fields: dict[Annotated[str, text_of(64)], Annotated[str, text_of(500, 0)]] = Field(
        default={}, max_length=20
    )
    at: Annotated[AwareDatetime, AfterValidator(_within_a_year)] | None = None
    retries: int = Field(default=0, ge=0, le=10)
    retry_after: float = Field(default=300, ge=1, le=DAY)
    webhook: HttpUrl | None = None


class Conflict(AntiphonError):
    """A fair request that the state of things rules out."""


column = placed_calls.c
IS_WAITING, IS_LIVE = column.status == "scheduled", column.status.not_in(("scheduled", "ended"))


def _belongs_to(agent: str | None) -> sql.ColumnElement[bool]:
    return column.agent == agent if agent else sql.true()


def describe(database: sql.Connection, call_id: str, agent: str | None) -> Description | None:
    row = database.execute(placed_calls.select().where(column.id == call_id, _belongs_to(agent))).first()
    return _description(row) if row else None


def forget(database: sql.Connection, call_id: str, agent: str | None) -> bool:
    """Deletes a call unless it is live. One that was still to come is never dialled."""
    which = column.id == call_id, ~IS_LIVE, _belongs_to(agent)
    return bool(database.execute(placed_calls.delete().where(*which)).rowcount)


def is_late(row: sql.Row[Any], settings: Settings) -> bool:
    """Nobody wants a call made in the night that was set for nine o'clock, or left by a closed terminal."""
    return bool((row.request["at"] or row.reserved) and time() - row.due > settings.late_limit)


def ending(row: sql.Row[Any], report: Report) -> Description:
    """A call with its whole result, whatever is kept of it."""
    return _description(row) | {"status": "ended"} | _result(report, row.request["fields"])


def _result(report: Report, wanted: Collection[str]) -> Description:
    transcript = [{"speaker": speaker, "text": text} for speaker, text in report.transcript]
    return asdict(report) | {"transcript": transcript, "fields": dict.fromkeys(wanted) | dict(report.fields)}


def _description(row: sql.Row[Any]) -> Description:
    return {
        "id": row.id,
        "to": row.request["to"],
        "goal": row.request["goal"],
        "status": row.status,
        "at": datetime.fromtimestamp(row.due, UTC).isoformat(timespec="seconds"),
        "attempts": row.attempts,
        **(row.result or {}),
    }


def _repeated(earlier: list[sql.Row[Any]], fingerprint: str) -> Description:
    if not earlier or earlier[0].fingerprint != fingerprint:
        raise Conflict("That idempotency key has been used for a different call")
    return _description(earlier[0])


def _without_cards(request: dict[str, Any], report: Report, language: str) -> tuple[str, Report]:
    cards = Cards(language)
    goal, _, summary = (
        cards.read("", text, " ") for text in (request["goal"], request["context"], report.summary)
    )
    turns = [cards.read(*turn) for turn in report.transcript]
    found = {name: cards.read("", value, name) for name, value in report.fields.items() if value}
    fields = {**report.fields, **{name: value.masked for name, value in found.items()}}
    transcript = tuple((turn.speaker, turn.masked) for turn in turns)
    return goal.masked, replace(report, summary=summary.masked, fields=fields, transcript=transcript)


class PlacedCalls:
    """A change of status is one conditional UPDATE, so of several workers that try it, one succeeds."""

    def __init__(self, engine: sql.Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self._agent, self._ours = settings.agent_name, _belongs_to(settings.agent_name)
        self._to_dial = self._ours | column.agent.is_(None)  # one that is nobody's must be made all the same

    def add(self, order: Order, key: str | None, *, by_hand: bool) -> tuple[Description, bool]:
        """The call, and whether it is new."""
        request = order.model_dump(mode="json")
        in_order = order.model_copy(update={"fields": dict(sorted(order.fields.items()))})
        fingerprint = hashlib.sha256(in_order.model_dump_json().encode()).hexdigest()
        keys = [key, f"{key} {self._agent}"] if key and self._agent else [key]
        same_key = placed_calls.select().where(column.idempotency_key.in_(keys), self._to_dial)
        if earlier := self._rows(same_key):
            return _repeated(earlier, fingerprint), False
        if order.at and order.at.timestamp() < time() - JUST_NOW:
            raise AntiphonError(f"The time {order.at:%Y-%m-%d %H:%M %Z} has passed: leave it out to dial now")
        insert = placed_calls.insert().values(
            agent=self._agent,
            id=new_id("call"),
            idempotency_key=keys[-1],
            fingerprint=fingerprint,
            request=request,
            by_hand=by_hand,
            reserved=self._settings.only_own_calls,
            status="scheduled",
            attempts=0,
            due=order.at.timestamp() if order.at else time(),
            touched=time(),
        )
        try:
            with self._engine.begin() as database:
                row = database.execute(insert.returning(placed_calls)).one()
                if (
                    database.execute(sql.select(sql.func.count()).where(IS_WAITING)).scalar_one()
                    > MOST_WAITING
                ):
                    raise Conflict(f"{MOST_WAITING:,} calls are already waiting to be dialled")
                return _description(row), True
        except IntegrityError:
            return _repeated(self._rows(same_key), fingerprint), False

    def describe(self, call_id: str) -> Description | None:
        with self._engine.connect() as database:
            return describe(database, call_id, self._agent)

    def unfinished(self) -> list[Description]:
        query = (
            placed_calls.select().where(column.status != "ended", self._ours).order_by(column.due).limit(100)
        )
        return [_description(row) for row in self._rows(query)]

    def due(self, among: Collection[str] | None) -> list[str]:
        """The calls that have been due for longest."""
        query = (
            sql.select(column.id).where(IS_WAITING, self._to_dial, column.due <= time()).order_by(column.due)
        )
        is_free = ~column.reserved | (column.due < time() - LEASE)
        query = query.where(is_free if among is None else column.id.in_(among))
        return [row.id for row in self._rows(query.limit(self._settings.max_outbound_calls))]

    def claim(self, call_id: str) -> sql.Row[Any] | None:
        is_ours = IS_WAITING & (column.id == call_id) & (column.due <= time())
        claimed = {"attempts": column.attempts + 1, "agent": self._agent or column.agent}
        return next(iter(self._change(is_ours, "dialling", **claimed)), None)

    def renew(self, statuses: Mapping[str, str]) -> None:
        """Only `finish` ends a call, so that none is ever found ended with no result."""
        for call_id, status in statuses.items():
            self._change(IS_LIVE & (column.id == call_id), "summing_up" if status == "ended" else status)

    def retry(self, row: sql.Row[Any]) -> Description | None:
        due = time() + row.request["retry_after"]
        rows = self._change(IS_LIVE & (column.id == row.id), "scheduled", due=due)
        return _description(rows[0]) if rows else None

    def finish(self, row: sql.Row[Any], report: Report, *only_if: sql.ColumnElement[bool]) -> bool:
        """The context is not needed again, and the words are stored only if `keep` says so."""
        goal, report = _without_cards(row.request, report, self._settings.language)
        request = row.request | {"goal": goal, "context": ""}
        if self._settings.keep == "timings":
            request |= {"goal": "", "fields": {}}
            report = Report(report.outcome, report.reason, report.sip_code, report.goal_met)
        ended = {
            "status": "ended",
            "touched": time(),
            "request": request,
            "result": _result(report, request["fields"]),
        }
        with self._engine.begin() as database:
            if not database.execute(
                placed_calls.update().where(column.id == row.id, *only_if).values(ended)
            ).rowcount:
                return False
            if not database.execute(calls.select().filter_by(id=row.id)).first():  # it was never dialled
                started = datetime.fromtimestamp(min(row.due, time()), UTC)
                database.execute(
                    calls.insert().values(id=row.id, started=started, transport="none", agent=row.agent)
                )
            index(database, row.id)
        return True

    def cancel(self, call_id: str) -> list[sql.Row[Any]]:
        return self._give_up(IS_WAITING & self._ours & (column.id == call_id), CANCELLED)

    def sweep(self) -> list[sql.Row[Any]]:
        """Applies retention, and ends the calls of dead workers: they may have got through, so no retry."""
        if days := self._settings.retention_days:
            with self._engine.begin() as database:
                is_old = (column.status == "ended") & (column.touched < time() - days * DAY)
                database.execute(placed_calls.delete().where(is_old, self._ours))
        return self._give_up(IS_LIVE & self._to_dial & (column.touched < time() - LEASE), CUT)

    def _give_up(self, which: sql.ColumnElement[bool], report: Report) -> list[sql.Row[Any]]:
        rows = self._rows(placed_calls.select().where(which))
        return [row for row in rows if self.finish(row, report, which)]

    def _change(self, which: sql.ColumnElement[bool], status: str, **values: Any) -> list[sql.Row[Any]]:
        update = placed_calls.update().where(which).values(status=status, touched=time(), **values)
        return self._rows(update.returning(placed_calls))

    def _rows(self, statement: sql.Executable) -> list[sql.Row[Any]]:
        with self._engine.begin() as database:
            return list(database.execute(statement))
