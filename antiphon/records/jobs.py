"""The durable queue of what is done between calls. Everything here blocks."""

import hashlib
from dataclasses import asdict, replace
from time import time
from typing import Any, Literal

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from antiphon.language.cards import MASK, Cards
from antiphon.pipeline.switchboard import Unavailable
from antiphon.reasoning.happening import Event
from antiphon.records.archive import erase
from antiphon.records.index import forget_deleted_words
from antiphon.records.placed import DAY, LEASE
from antiphon.records.schema import jobs
from antiphon.settings import Settings

Kind = Literal["event", "timer", "chase", "approved", "talk"]
Job = sql.Row[Any]
MOST_WAITING, LISTED = 50_000, 100
LONGEST_CONTENT, LONGEST_HEADING = 8000, 400  # characters; the second of a sender, and of a subject
RECOGNISED_FOR = 8 * DAY  # longer than a source looks back, so that an expired event is not taken for new
job = jobs.c


def named(prefix: str, *parts: object) -> str:
    """The same parts get the same id, which is how a repeat is known."""
    return f"{prefix}_{hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]}"


def _wordless(source: str = "") -> dict[str, Any]:
    return {"event": {"source": source, "content": ""}, "plan": {}, "outcome": ""}


def add_new(database: sql.Connection, table: sql.Table, **row: Any) -> bool:
    insert = (sqlite if database.engine.name == "sqlite" else postgresql).insert(table).values(row)
    return bool(database.execute(insert.on_conflict_do_nothing().returning(table.c.id)).first())


class Jobs:
    """A change of status is one conditional UPDATE, so of several workers that try it, one succeeds."""

    def __init__(self, engine: sql.Engine, settings: Settings) -> None:
        self.engine, self._settings, self.agent = engine, settings, settings.agent_name or ""
        self._ours = job.agent == self.agent

    def add(self, kind: Kind, event: Event, key: str, **more: Any) -> None:
        with self.engine.begin() as database:
            self.add_in(database, kind, event, key, **more)

    def add_in(self, database: sql.Connection, kind: Kind, event: Event, key: str, **more: Any) -> None:
        job_id, now = named("job", self.agent, kind, event.source, key), time()
        event = replace(
            event,
            id=event.id or job_id,
            thread=event.thread or job_id,
            content=self.masked(event.content[:LONGEST_CONTENT]),
            sender=event.sender[:LONGEST_HEADING],
            subject=self.masked(event.subject[:LONGEST_HEADING]),
        )
        row: dict[str, Any] = {
            "id": job_id,
            "agent": self.agent,
            "kind": kind,
            "thread": named("thread", self.agent, event.source, event.thread),
            "event": asdict(event),
            "plan": {},
            "status": "waiting",
            "attempts": 0,
            "due": now,
            "touched": now,
            "outcome": "",
        } | more
        if row["status"] != "waiting":
            row |= self._erasures(event)
        oldest = sql.select(sql.func.min(job.serial)).where(
            self._ours, job.status == "waiting", job.kind == "event"
        )
        behind = sql.select(sql.func.max(job.serial) - oldest.scalar_subquery().correlate(None))
        if kind == "event" and (database.scalar(behind) or 0) >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING:,} events are waiting")
        if add_new(database, jobs, **row) and kind == "event" and not event.data.get("is_auto_reply"):
            chases = (job.thread == row["thread"]) & (job.kind == "chase") & (job.status == "waiting")
            called_off = {"status": "cancelled", "outcome": "An answer came."} | self._erasures()
            database.execute(jobs.update().where(chases).values(called_off))

    def claim(self) -> Job | None:
        """The first that is due, unless an earlier one of its thread is in hand."""
        other = jobs.alias()
        is_behind = sql.exists().where(
            other.c.thread == job.thread,
            (other.c.status == "running") | ((other.c.status == "waiting") & (other.c.attempts > 0)),
            other.c.serial != job.serial,
            (other.c.status == "running") | (other.c.serial < job.serial),
        )
        is_free = self._ours & (job.status == "waiting") & (job.due <= time())
        for first in self._rows(sql.select(job.id).where(is_free, ~is_behind).order_by(job.serial).limit(1)):
            claimed = self._change(
                is_free & (job.id == first.id), status="running", attempts=job.attempts + 1
            )
            return next(iter(claimed), None)
        return None

    def update(self, held: Job, **values: Any) -> bool:
        """With no values, a sign of life. False if the job has been taken away."""
        if "outcome" in values:
            values["outcome"] = self.masked(values["outcome"])
        if values.get("status", "waiting") != "waiting":
            values |= self._erasures(Event(**held.event))
        is_held = (job.id == held.id) & (job.attempts == held.attempts) & (job.status == "running")
        return bool(self._change(is_held, **values))

    def abandoned(self) -> list[Job]:
        return self._rows(
            jobs.select().where(self._ours, job.status == "running", job.touched < time() - LEASE)
        )

    def cancel_timer(self, job_id: str) -> bool:
        is_timer = job.kind.in_(("timer", "chase")) & (job.status == "waiting") & (job.id == job_id)
        return bool(self._change(self._ours & is_timer, status="cancelled", **self._erasures()))

    def thread_of(self, job_id: str, most: int) -> list[Job]:
        """Those that have been dealt with, oldest first. What a filter left out is not for a model."""
        thread = sql.select(job.thread).where(self._ours, job.id == job_id).correlate(None).scalar_subquery()
        past = jobs.select().where(
            job.thread == thread,
            job.status.not_in(("waiting", "cancelled", "deleted")),
            (job.status != "skipped") | (job.id == job_id),  # unless the owner has picked it
        )
        return self._rows(past.order_by(job.serial.desc()).limit(most))[::-1]

    def listed(self) -> dict[str, list[Job]]:
        is_to_come = job.kind.in_(("timer", "chase")) & (job.status == "waiting")
        ours = jobs.select().where(self._ours).limit(LISTED)
        return {
            "timers": self._rows(ours.where(is_to_come).order_by(job.due)),
            "events": self._rows(
                ours.where(~is_to_come, job.status != "deleted").order_by(job.serial.desc())
            ),
        }

    def forget(self, job_id: str) -> bool:
        """With the record of the work on it, which quotes it. A call that carried it on is the owner's."""
        blanked = self._blank(job.id == job_id)
        with self.engine.begin() as database:
            erase(database, [row.call_id for row in blanked if row.call_id and row.kind != "talk"])
            forget_deleted_words(database)
        return bool(blanked)

    def expire(self) -> None:
        if days := self._settings.retention_days:
            self._blank(job.touched < time() - days * DAY)
        with self.engine.begin() as database:
            database.execute(
                jobs.delete().where(job.status == "deleted", job.touched < time() - RECOGNISED_FOR)
            )

    def masked(self, text: str) -> str:
        storable = text.replace("\0", "").encode(errors="replace").decode()
        return Cards(self._settings.language).read("", storable, " ").masked

    def _blank(self, which: sql.ColumnElement[bool]) -> list[Job]:
        is_over = self._ours & job.status.not_in(("waiting", "running", "deleted"))
        return self._change(is_over & which, status="deleted", **_wordless())

    def _erasures(self, event: Event | None = None) -> dict[str, Any]:
        """The columns to overwrite once a job is over, since it needed more than may be kept."""
        if self._settings.keep == "timings":
            return _wordless(event.source if event else "")
        if event and MASK in self.masked(str(event.data.get("body", ""))):  # tools needed the card in it
            return {"event": asdict(replace(event, data=event.data | {"body": {}}))}
        return {}

    def _change(self, which: sql.ColumnElement[bool], **values: Any) -> list[Job]:
        return self._rows(jobs.update().where(which).values(touched=time(), **values).returning(jobs))

    def _rows(self, statement: sql.Executable) -> list[Job]:
        with self.engine.begin() as database:
            return list(database.execute(statement))
