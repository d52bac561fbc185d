"""Follows calls into the database, and says which process has each."""

import dataclasses
import os
import socket
import zlib
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sql

from antiphon import events
from antiphon.pipeline.call import Call
from antiphon.server.records.archive import Archive, erase
from antiphon.server.records.database import open_database
from antiphon.server.records.recorder import Recorder
from antiphon.server.records.schema import audio, call_events, calls, holds
from antiphon.server.records.writer import Writer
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
    events.CallEnded: "ended",
}
# With `keep = "timings"`, any other text is emptied, so that a new field is private until it is listed.
WORDLESS_FIELDS = {"item_id", "task_id", "tool", "status", "handling", "reason", "kind"}


class Records(Archive):
    """`follow` never blocks. The methods of `Archive` do."""

    def __init__(self, settings: RecordSettings, worker_url: str | None = None) -> None:
        super().__init__(open_database(settings))
        self.keep, self.worker_url = settings.keep, worker_url
        self.held: set[str] = set()
        self._retention = settings.retention_days and timedelta(days=settings.retention_days)
        self.writer = Writer(self.engine, self._upkeep)

    def close(self) -> None:
        self.writer.close()
        self.engine.dispose()

    def follow(self, call: Call) -> None:
        recorder = self._record(call) if self.keep == "audio" else None
        started = datetime.now(UTC) - timedelta(seconds=call.clock())

        def begin(database: sql.Connection) -> None:
            erase(database, [call.id])  # a placed call keeps its id when it is tried again
            database.execute(calls.insert().values(id=call.id, started=started, transport=call.transport))
            hold = {"host": socket.gethostname(), "pid": os.getpid(), "url": self.worker_url}
            database.execute(holds.insert().values(call_id=call.id, seen=datetime.now(UTC), **hold))

        def read(event: events.Event) -> None:
            if recorder and isinstance(event, events.SecretSpoken):
                recorder.blank(event.since, event.at)
            if recorder and isinstance(event, events.CallEnded):
                recorder.close()
            if kind := KINDS.get(type(event)):
                row = {"call_id": call.id, "kind": kind, "data": self._data(event)}
                self.writer.add(lambda database: write(database, row))
            if isinstance(event, events.CallEnded):
                self.held.discard(call.id)

        def write(database: sql.Connection, row: dict[str, Any]) -> None:
            database.execute(call_events.insert(), row)
            if row["kind"] == "ended":
                database.execute(holds.delete().filter_by(call_id=call.id))

        self.held.add(call.id)
        self.writer.add(begin)
        call.subscribe(read)

    def _data(self, event: events.Event) -> dict[str, Any]:
        data = dataclasses.asdict(event)
        if self.keep == "timings":
            data |= {name: "" for name in data.keys() - WORDLESS_FIELDS if isinstance(data[name], str)}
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
        if held := list(self.held):
            database.execute(holds.update().where(holds.c.call_id.in_(held)).values(seen=now))
        if self._retention:
            self.expire(database, now - self._retention)
