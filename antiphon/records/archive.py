"""Reading and deleting what has been kept. Everything here blocks."""

import socket
import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import psutil
import sqlalchemy as sql

from antiphon.audio.wav import wav_header
from antiphon.errors import AntiphonError
from antiphon.records import placed
from antiphon.records.database import in_utc
from antiphon.records.index import events_of, forget_deleted_words, index, texts
from antiphon.records.recorder import CHUNK
from antiphon.records.schema import asks, audio, call_events, calls, holds, jobs, placed_calls
from antiphon.records.search import Search

LEASE = timedelta(seconds=10)  # a process that has been silent for this long is taken for dead
EXPIRED_AT_ONCE = 50
CHUNK_BYTES = CHUNK * 4
IN_DOUBT = "The server stopped while this ran, so its outcome is in doubt."

_NEWEST_FIRST = calls.c.started.desc(), calls.c.id.desc()
_ENDINGS = sql.select(call_events.c.data).where(
    call_events.c.call_id == calls.c.id, call_events.c.kind == "ended"
)
_SUMMARIES = (
    sql.select(
        calls,
        holds,
        _ENDINGS.limit(1).scalar_subquery().label("ending"),
        sql.exists().where(audio.c.call_id == calls.c.id).label("has_audio"),
    )
    .outerjoin(holds, holds.c.call_id == calls.c.id)
    .order_by(*_NEWEST_FIRST)
)


class NotFound(AntiphonError):
    def __init__(self, call_id: str) -> None:
        super().__init__("No call has been recorded yet" if call_id == "last" else f"No call {call_id}")


class StillLive(AntiphonError):
    pass


class Archive:
    def __init__(self, engine: sql.Engine, agent: str | None = None) -> None:
        """With an `agent`, there are only its own calls."""
        self.engine, self.agent = engine, agent
        self._ours = calls.c.agent == agent if agent else sql.true()
        self._summaries = _SUMMARIES.where(self._ours)

    def recent(
        self, limit: int, before: str | None = None, search: Search | None = None
    ) -> list[dict[str, Any]]:
        """The newest calls, or those that come after the call `before` in that order."""
        search = search or Search()
        page = sql.select(calls.c.id).where(self._ours, *search.conditions(self.engine.name))
        with self.engine.connect() as database:
            if before:
                if not (last := self._find(database, before)):
                    raise NotFound(before)
                page = page.where(sql.tuple_(calls.c.started, calls.c.id) < (last.started, last.id))
            ids = database.scalars(page.order_by(*_NEWEST_FIRST).limit(limit)).all()
            rows = (self._find(database, call_id) for call_id in ids)
            found = [self._describe(database, row) for row in rows if row]
            for call in found if search.q else ():
                call["excerpt"] = search.excerpt(
                    [*texts(events_of(database, call["id"])), call.get("goal", "")]
                )
            return found

    def overview(self, search: Search) -> dict[str, Any]:
        with self.engine.connect() as database:
            return search.overview(database, self._ours)

    def catch_up(self, database: sql.Connection, most: int) -> None:
        """Indexes the calls that were cut, or that an earlier version kept, whichever agent's they are."""
        waiting = calls.select().where(calls.c.ended_as.is_(None)).order_by(*_NEWEST_FIRST).limit(most)
        for row in database.execute(
            waiting.add_columns(holds).outerjoin(holds, holds.c.call_id == calls.c.id)
        ).all():
            if not self._is_held(row):
                index(database, row.id)

    def read(self, call_id: str) -> dict[str, Any]:
        """A call with its events. `last` is the latest call."""
        with self.engine.connect() as database:
            row = self._find(database, call_id)
            call = self._describe(database, row) if row else placed.describe(database, call_id, self.agent)
            if not call:
                raise NotFound(call_id)
            events = events_of(database, call["id"])
        return call | {"events": events + (_cut_tasks(events) if row and not self._is_held(row) else [])}

    def recording(self, call_id: str) -> tuple[int, Iterator[bytes]]:
        """A WAV file's size and its pieces. What was never stored is silence."""

        def samples(chunk: int) -> bytes:
            with self.engine.connect() as database:  # not held while a slow client reads
                stored = database.scalar(sql.select(audio.c.samples).filter_by(call_id=call_id, chunk=chunk))
            return zlib.decompress(stored) if stored else b""

        def pieces() -> Iterator[bytes]:
            yield header
            yield from (samples(chunk).ljust(CHUNK_BYTES, b"\0") for chunk in range(last))
            yield tail

        with self.engine.connect() as database:
            if not (row := self._find(database, call_id)) or not row.has_audio:
                raise NotFound(f"{call_id} with audio")
            call_id = row.id
            last = database.scalar(sql.select(sql.func.max(audio.c.chunk)).filter_by(call_id=call_id)) or 0
        tail = samples(last)
        size = last * CHUNK_BYTES + len(tail)
        header = wav_header(size, channels=2)
        return len(header) + size, pieces()

    def holder(self, call_id: str) -> str | None:
        """The URL of the worker that has a call, if it is live. Raises NotFound for a call unheard of."""
        with self.engine.connect() as database:
            if not (row := self._find(database, call_id)):
                raise NotFound(call_id)
            return row.url if self._is_held(row) else None

    def delete(self, call_id: str) -> str:
        """Returns the id, since `last` is allowed."""
        with self.engine.begin() as database:
            row = self._find(database, call_id)
            call_id = row.id if row else call_id
            was_placed = placed.forget(database, call_id, self.agent)
            if (row and self._is_held(row)) or placed.describe(database, call_id, self.agent):
                raise StillLive(f"{call_id} is still going on: hang it up first")
            if not (row or was_placed):
                raise NotFound(call_id)
            erase(database, [call_id])
            database.execute(jobs.delete().filter_by(kind="talk", call_id=call_id))  # its copy in a thread
            forget_deleted_words(database)
        return call_id

    def adopt(self, agent: str, former: str | None) -> int:
        """Gives an agent the calls of another name, or those that have none. Returns how many."""
        with self.engine.begin() as database:
            for table in jobs, asks:  # or its timers would never fire
                database.execute(table.update().filter_by(agent=former or "").values(agent=agent))
            moved = [
                database.execute(
                    table.update().filter_by(agent=former).values(agent=agent).returning(table.c.id)
                )
                for table in (calls, placed_calls)
            ]
            return len({row.id for rows in moved for row in rows})

    def expire(self, database: sql.Connection, before: datetime) -> None:
        """Deletes a few of the calls that began before a time, so that other writes never wait long."""
        old = database.execute(self._summaries.where(calls.c.started < before).limit(EXPIRED_AT_ONCE))
        if ids := [row.id for row in old if not self._is_held(row)]:
            erase(database, ids)
            forget_deleted_words(database)

    def _is_held(self, row: sql.Row[Any]) -> bool:
        if not row.seen or in_utc(row.seen) < datetime.now(UTC) - LEASE:
            return False
        # Processes that share a file share a machine, so there is no need to wait for the lease to run out.
        is_here = self.engine.name == "sqlite" and row.host == socket.gethostname()
        return not is_here or psutil.pid_exists(row.pid)

    def _describe(self, database: sql.Connection, row: sql.Row[Any]) -> dict[str, Any]:
        """Being cut is never written down, so a worker that was only out of touch gets its calls back."""
        return {
            "id": row.id,
            "started": in_utc(row.started).isoformat(),
            "transport": row.transport,
            "status": "ended" if row.ending else "live" if self._is_held(row) else "cut",
            "end_reason": row.ending and row.ending["reason"],
            "seconds": row.ending and round(row.ending["at"], 1),
            "has_audio": row.has_audio,
            **{name: getattr(row, name) for name in ("direction", "number", "ended_as", "cost")},
            **(placed.describe(database, row.id, self.agent) or {}),
        }

    def _find(self, database: sql.Connection, call_id: str) -> sql.Row[Any] | None:
        if not call_id.isprintable():  # PostgreSQL refuses a NUL
            raise NotFound(repr(call_id))
        is_a_call = calls.c.transport.not_in(("none", "event"))  # none: never dialled
        which = is_a_call if call_id == "last" else calls.c.id == call_id
        return database.execute(self._summaries.where(which).limit(1)).first()


def erase(database: sql.Connection, ids: Sequence[str]) -> None:
    for column in (holds.c.call_id, audio.c.call_id, call_events.c.call_id, calls.c.id):
        database.execute(column.table.delete().where(column.in_(ids)))


def _cut_tasks(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An outcome for each task whose server died before it had one."""
    tasks = [event["data"] for event in events if event["kind"] == "task"]
    writes = {task["task_id"] for task in tasks if task["status"] == "awaiting_consent"}
    outcomes = []
    for task in {task["task_id"]: task for task in tasks}.values():
        if task["status"] in ("awaiting_consent", "running"):
            doubt = task["status"] == "running" and task["task_id"] in writes
            status, message = ("in_doubt", IN_DOUBT) if doubt else ("cancelled", "")
            outcomes.append(
                task | {"status": status, "message": message, "in_doubt": doubt, "progress": None}
            )
    return [{"kind": "task", "data": data} for data in outcomes]
