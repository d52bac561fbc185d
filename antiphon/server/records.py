"""Call records in SQLite: each call, and the events that tell what was said and how fast."""

import dataclasses
import logging
import queue
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from antiphon import events
from antiphon.errors import AntiphonError, first_line
from antiphon.pipeline.call import Call

log = logging.getLogger(__name__)

# These names and the events' fields are a stored format: add to them, and rename nothing.
KINDS: dict[type[events.Event], str] = {
    events.TurnCommitted: "caller",
    events.Typed: "typed",
    events.ReplyEnded: "agent",
    events.ItemWithdrawn: "withdrawn",
    events.TurnTraced: "trace",
    events.TaskChanged: "task",
    events.Notice: "notice",
    events.CallEnded: "ended",
}

schema = sql.MetaData()
calls = sql.Table(
    "calls",
    schema,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("started", sql.DateTime(timezone=True), nullable=False, index=True),
    sql.Column("transport", sql.String, nullable=False),
)
call_events = sql.Table(
    "events",
    schema,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("call_id", sql.ForeignKey("calls.id"), nullable=False, index=True),
    sql.Column("kind", sql.String, nullable=False),
    sql.Column("data", sql.JSON, nullable=False),
)


class Records:
    """Writes on a thread of its own, so that a slow disk never delays a call."""

    def __init__(self, folder: Path) -> None:
        file = folder.expanduser() / "calls.db"
        self._engine = sql.create_engine(sql.URL.create("sqlite", database=str(file)))
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            schema.create_all(self._engine)
        except (OSError, SQLAlchemyError) as error:
            raise AntiphonError(f"Cannot open the call records in {file}: {first_line(error)}") from None
        self._unwritten: queue.Queue[sql.Insert | None] = queue.Queue(10_000)
        self._writer = threading.Thread(target=self._write, name="records", daemon=True)
        self._writer.start()

    def close(self) -> None:
        self._unwritten.put(None)
        self._writer.join()
        self._engine.dispose()

    def follow(self, call: Call) -> None:
        def read(event: events.Event) -> None:
            if kind := KINDS.get(type(event)):
                self._add(
                    call_events.insert().values(call_id=call.id, kind=kind, data=dataclasses.asdict(event))
                )

        self._add(calls.insert().values(id=call.id, started=datetime.now(UTC), transport=call.transport))
        call.subscribe(read)

    def read(self, call_id: str) -> tuple[Any, list[tuple[str, dict[str, Any]]]]:
        """A call's row and its events. `last` is the latest call."""
        query = calls.select().order_by(calls.c.started.desc())
        with self._engine.connect() as database:
            call = database.execute(
                query if call_id == "last" else query.where(calls.c.id == call_id)
            ).first()
            if call is None:
                raise AntiphonError(
                    "No call has been recorded yet" if call_id == "last" else f"No call {call_id}"
                )
            rows = call_events.select().where(call_events.c.call_id == call.id).order_by(call_events.c.id)
            return call, [(row.kind, row.data) for row in database.execute(rows)]

    def _add(self, row: sql.Insert) -> None:
        try:
            self._unwritten.put_nowait(row)
        except queue.Full:
            log.error("A call record was lost: the disk cannot keep up")

    def _write(self) -> None:
        while (row := self._unwritten.get()) is not None:
            try:
                with self._engine.begin() as database:
                    database.execute(row)
            except SQLAlchemyError as error:
                log.error("A call record was lost: %s", first_line(error))
