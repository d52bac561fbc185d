"""Follows calls into the database, and says which process has each."""

import asyncio
import dataclasses
import os
import socket
import zlib
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from antiphon import events
from antiphon.errands.errand import AnswererJudged, KeysSent, Steered
from antiphon.pipeline.call import Call
from antiphon.reasoning.call_work import KEYPADS
from antiphon.records.archive import Archive, NotFound, erase
from antiphon.records.database import engine_for, open_database
from antiphon.records.index import index
from antiphon.records.masking import MaskedRows, Row
from antiphon.records.recorder import Recorder
from antiphon.records.schema import audio, call_events, calls, holds
from antiphon.records.writer import Writer
from antiphon.settings.records import RecordSettings

# These names and the events' fields are a stored format: add to them, and rename nothing.
KINDS: dict[type[events.Event], str] = {
    events.TurnCommitted: "caller",
    events.Typed: "typed",
    events.ReplyEnded: "agent",
    events.ItemWithdrawn: "withdrawn",
    events.ItemTruncated: "truncated",
    events.TurnTraced: "trace",
    events.TaskChanged: "task",
    events.Notice: "notice",
    events.Overheard: "overheard",
    AnswererJudged: "answerer",
    events.BackEndOpened: "back_end",
    events.Joining: "joining",
    KeysSent: "keys",
    Steered: "steered",
    events.CallEnded: "ended",
    events.CallSummed: "summed",
}
# With `keep = "timings"`, any other text is emptied, so that a new field is private until it is listed.
WORDLESS_FIELDS = {
    "item_id",
    "task_id",
    "tool",
    "status",
    "handling",
    "reason",
    "kind",
    "idempotency_key",
    "usage",
    "step",
    "step_of",
    "name",
    "session_id",
    "answerer",
}
INDEXED_AT_START, INDEXED_AT_A_BEAT = 1000, 100
LONGEST_WAIT = 1.0  # for a slow database, before a write goes ahead unrecorded


class Records(Archive):
    """Open for the length of a `with` block. `follow` never blocks, and the methods of `Archive` do."""

    def __init__(
        self, settings: RecordSettings, worker_url: str | None = None, live: Collection[str] = ()
    ) -> None:
        super().__init__(engine_for(settings), settings.agent_name)
        self.keep, self.worker_url, self.live = settings.keep, worker_url, live
        self._retention = settings.retention_days and timedelta(days=settings.retention_days)

    def __enter__(self) -> Self:
        open_database(self.engine)
        with suppress(SQLAlchemyError), self.engine.begin() as database:  # the writer tries again
            self.catch_up(database, INDEXED_AT_START)
        self.writer = Writer(self.engine, self._upkeep)
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()
        self.engine.dispose()

    def follow(self, call: Call) -> None:
        recorder = self._record(call) if self.keep == "audio" else None
        rows = MaskedRows(lambda: call.secrets.language, recorder.blank if recorder else lambda *_: None)
        started = datetime.now(UTC) - timedelta(seconds=call.clock())

        def begin(database: sql.Connection) -> None:
            erase(database, [call.id])  # a placed call keeps its id when it is tried again
            row = {"id": call.id, "started": started, "transport": call.transport, "agent": self.agent}
            database.execute(calls.insert(), row | self._parties(call))
            hold = {"host": socket.gethostname(), "pid": os.getpid(), "url": self.worker_url}
            database.execute(holds.insert().values(call_id=call.id, seen=datetime.now(UTC), **hold))

        def read(event: events.Event) -> None:
            if recorder and isinstance(event, events.SecretSpoken):
                recorder.blank(event.since, event.at)
            rows.follow(event)
            if kind := KINDS.get(type(event)):
                changed = rows.add(kind, self._data(event))
                if recorder and kind == "ended":
                    recorder.close()
                for row in changed:
                    self.writer.add(partial(write, row))

        def write(row: Row, database: sql.Connection) -> None:
            stored = call_events.update().filter_by(id=row.id, call_id=call.id).values(data=row.data)
            if row.id is None or not database.execute(stored).rowcount:
                new = call_events.insert().values(call_id=call.id, kind=row.kind, data=row.data)
                row.id = database.scalar(new.returning(call_events.c.id))
            if row.kind == "ended":
                database.execute(holds.delete().filter_by(call_id=call.id))
            if row.kind in ("ended", "summed"):
                index(database, call.id)

        self.writer.add(begin)
        call.subscribe(read)
        call.recorded = self._caught_up

    async def is_kept(self, call_id: str) -> bool:
        if call_id in self.live:
            return True
        await self._caught_up()
        try:
            await asyncio.to_thread(self.holder, call_id)
        except (NotFound, SQLAlchemyError):
            return False
        return True

    async def _caught_up(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(
                asyncio.wrap_future(self.writer.mark()), LONGEST_WAIT * (not self.writer.failing)
            )

    def _parties(self, call: Call) -> dict[str, str | None]:
        """Off the telephone, the parameters are whatever the client chose."""
        given = call.info.parameters if call.transport in KEYPADS else {}
        caller = "".join(filter(str.isprintable, given.get("from", ""))) if self.keep != "timings" else None
        return {
            "direction": "event" if call.transport == "event" else "outbound" if "to" in given else "inbound",
            "number": given.get("to") or caller or None,
        }

    def _data(self, event: events.Event) -> dict[str, Any]:
        data = dataclasses.asdict(event)
        if self.keep == "timings":
            private = data.keys() - WORDLESS_FIELDS
            data |= {name: type(data[name])() for name in private if isinstance(data[name], str | dict)}
        return data

    def _record(self, call: Call) -> Recorder:
        def store(chunk: int, samples: bytes) -> None:
            row = audio.insert().values(call_id=call.id, chunk=chunk)
            self.writer.add(
                lambda database: database.execute(row.values(samples=zlib.compress(samples, 1))),
                is_audio=True,
            )

        def take_back(chunks: range) -> None:
            stored = audio.delete().where(audio.c.call_id == call.id, audio.c.chunk.in_(chunks))
            self.writer.add(lambda database: database.execute(stored))

        recorder = Recorder(call.clock, store, take_back)
        call.taps.append(recorder)
        return recorder

    def _upkeep(self, database: sql.Connection) -> None:
        now = datetime.now(UTC)
        if held := list(self.live):
            database.execute(holds.update().where(holds.c.call_id.in_(held)).values(seen=now))
        self.catch_up(database, INDEXED_AT_A_BEAT)
        if self._retention:
            self.expire(database, now - self._retention)
