"""What is kept, on whole calls with a virtual clock."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from record_support import PASSWORD, channels, data_of, opened, recorded_call, sounds, words_of
from support import antiphon

from antiphon import Agent, events
from antiphon.audio.samples import RATE
from antiphon.errors import AntiphonError
from antiphon.records import schema
from antiphon.records.archive import NotFound, StillLive
from antiphon.records.placed import Order, PlacedCalls
from antiphon.records.recorder import Recorder
from antiphon.settings import Settings

virtual_clock = pytest.mark.looptime(noop_cycles=0)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@virtual_clock
async def test_a_transcript_and_no_audio_is_kept_by_default(database):
    async with recorded_call(**database) as caller:
        await caller.say("Hello there.")
        await caller.hear_reply()
        caller.type("a NUL \0 and 你好")
        await caller.hear_reply()
    with opened(**database) as records:
        record = records.read(caller.call.id)
    assert words_of(record) == ["Hello there.", "That is fine.", "a NUL \0 and 你好", "That is fine."]
    assert (record["status"], record["end_reason"], record["has_audio"]) == ("ended", "caller_left", False)
    assert abs(datetime.fromisoformat(record["started"]) - datetime.now(UTC)) < timedelta(minutes=10)


@virtual_clock
async def test_with_timings_no_word_reaches_the_disk(tmp_path):
    async with recorded_call(data_dir=tmp_path, keep="timings") as caller:
        await caller.say("Quillfeather here.")
        await caller.hear_reply()
        caller.call.publish(events.TaskChanged(caller.now, "t1", "find", "failed", None, "No Quillfeather"))
        caller.call.notify(events.Notice(caller.now, "Quillfeather", "sms", "Quillfeather", "Quillfeather"))
    stored = (tmp_path / "calls.db").read_bytes()
    assert b"Quillfeather" not in stored and b"That is fine" not in stored
    with opened(data_dir=tmp_path) as records:
        record = records.read("last")
    assert data_of(record, "trace")[0]["spans"] and data_of(record, "task")[0]["status"] == "failed"


@virtual_clock
async def test_audio_is_stereo_and_begins_with_a_notice(database):
    async with recorded_call(Agent(greeting="Hello."), keep="audio", **database) as caller:
        await asyncio.sleep(6)
        ended = await caller.say("Good morning.")
        await caller.hear_reply()
    assert caller.replies == ["This call is being recorded.", "Hello.", "That is fine."]
    with opened(**database) as records:
        left, right = channels(records)
    assert np.flatnonzero(left)[[0, -1]] / RATE == pytest.approx([ended - 0.6, ended], abs=0.05)
    assert sounds(right, 0, 0.5) and not sounds(right, 5, ended) and sounds(right, ended, ended + 1)


@virtual_clock
@pytest.mark.parametrize("typed", [False, True])
async def test_the_notice_is_said_whole_and_a_turn_over_it_is_answered(tmp_path, typed):
    async with recorded_call(data_dir=tmp_path, keep="audio") as caller:
        await asyncio.sleep(0.3)
        caller.type("Hello there.") if typed else await caller.say("Hello there.")
        await asyncio.sleep(5)
    assert caller.replies == ["This call is being recorded.", "That is fine."]
    assert ("caller", "Hello there.") in caller.call.info.transcript


@virtual_clock
async def test_a_secret_is_blanked_on_both_channels(tmp_path):
    async with recorded_call(data_dir=tmp_path, keep="audio") as caller:
        await asyncio.sleep(3)
        await caller.say("Four one seven.")
        await caller.hear_reply()
        until = caller.now
        await asyncio.sleep(2)
        await caller.say("Thank you.")
        await caller.hear_reply()
        caller.call.publish(events.SecretSpoken(until, since=3))
    with opened(data_dir=tmp_path) as records:
        left, right = channels(records)
    assert not sounds(left, 3, until) and not sounds(right, 3, until)
    assert sounds(right, 0, 2) and sounds(left, until + 2, until + 5) and sounds(right, until + 2, until + 5)


def test_audio_is_held_back_and_a_secret_older_than_that_is_taken_back():
    stored, taken_back = {}, []
    recorder = Recorder(lambda: second, stored.__setitem__, taken_back.extend)
    for second in range(1, 42):
        recorder.heard(np.full(RATE, 0.5, np.float32))
        assert len(stored) == max(second - 30, 0) // 5
    recorder.blank(7, 11)
    recorder.close()
    assert taken_back == [1] and not any(stored[2][: 4 * RATE]) and any(stored[2][8 * RATE :])


def test_a_secret_that_was_sent_faster_than_it_was_said_is_blanked():
    stored = {}
    recorder = Recorder(lambda: 1, stored.__setitem__, print)
    recorder.heard(np.full(8 * RATE, 0.5, np.float32))
    recorder.blank(0.9, 1)
    recorder.close()
    assert not any(b"".join(stored.values())[2 * RATE :])


@virtual_clock
async def test_deletion_leaves_nothing_and_spares_a_live_call(tmp_path):
    async with recorded_call(data_dir=tmp_path, keep="audio") as caller:
        await caller.say("Quillfeather here.")
        await asyncio.sleep(5)
        wait_for(lambda: caller.records.recent(1))
        with opened(data_dir=tmp_path) as another, pytest.raises(StillLive):
            another.delete(caller.call.id)
    assert caller.call.id in antiphon("calls", "list", folder=tmp_path).stdout
    assert antiphon("calls", "delete", caller.call.id, folder=tmp_path).returncode == 0
    assert b"Quillfeather" not in (tmp_path / "calls.db").read_bytes()
    with opened(data_dir=tmp_path) as records, records.engine.connect() as tables:
        assert not any(tables.execute(table.select()).first() for table in schema.metadata.sorted_tables)


def test_retention_deletes_old_calls_only_when_it_is_set(database):
    now = datetime.now(UTC)
    with opened(**database) as records, records.engine.begin() as tables:
        for name, days in {"new": 29, "old": 31, "old_and_live": 31}.items():
            tables.execute(schema.calls.insert().values(id=name, started=now - timedelta(days), transport=""))
        tables.execute(schema.audio.insert().values(call_id="old", chunk=0, samples=b""))
        hold = {"call_id": "old_and_live", "host": "another", "pid": 1, "seen": now + timedelta(minutes=5)}
        tables.execute(schema.holds.insert().values(hold))
    with opened(**database) as records:
        assert [call["id"] for call in records.recent(9, before="new")] == ["old_and_live", "old"]
    with opened(retention_days=30, **database) as records:
        wait_for(lambda: [call["id"] for call in records.recent(9)] == ["new", "old_and_live"])


def test_a_call_that_is_still_to_be_dialled_is_read_and_deleted(database):
    with opened(**database) as records:
        order = Order(to="+12025550123", goal="Book a table")
        call, _ = PlacedCalls(records.engine, Settings()).add(order, None, by_hand=False)
        assert records.read(call["id"]) == call | {"events": []}
        records.delete(call["id"])
        with pytest.raises(NotFound):
            records.read(call["id"])


def test_the_first_format_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "calls.db")) as old:
        old.executescript(Path(__file__).with_name("first_format.sql").read_text())
        rows = old.execute("SELECT call_id, kind, data FROM events ORDER BY id").fetchall()
    with opened(data_dir=tmp_path) as records:
        calls = [records.read(call["id"]) for call in reversed(records.recent(9))]
        assert_as_declared(records)
    read = [(call["id"], event["kind"], event["data"]) for call in calls for event in call["events"]]
    assert len(rows) == 21 and read == [(call, kind, json.loads(data)) for call, kind, data in rows]
    assert [call["status"] for call in calls] == ["ended", "cut"]
    trace = antiphon("trace", calls[0]["id"], folder=tmp_path).stdout
    assert "Caller: Check Tuesday please." in trace and "Turn 1: gap 295 ms" in trace


def assert_as_declared(records):
    with records.engine.connect() as tables:
        but_full_text = {"include_name": lambda name, *_: "call_search" not in str(name)}
        assert compare_metadata(MigrationContext.configure(tables, opts=but_full_text), schema.metadata) == []


OPEN_ON_CUE = """
import sys, alembic.command, psycopg
from antiphon.records.store import Records
from antiphon.settings import Settings
print(flush=True)
with Records(Settings.model_validate_json(input())): pass
"""


def test_processes_that_start_together_migrate_once(database):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", OPEN_ON_CUE], **options) for _ in range(2)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(json.dumps(database, default=str), file=worker.stdin, flush=True)
    assert [(worker.communicate(), worker.returncode)[1] for worker in workers] == [0, 0]
    with opened(**database) as records:
        assert_as_declared(records)


def test_alembic_is_not_needed_when_nothing_is_due(tmp_path, monkeypatch):
    with opened(data_dir=tmp_path):
        monkeypatch.setitem(sys.modules, "alembic", None)
    with opened(data_dir=tmp_path) as records:
        assert records.recent(1) == []


def test_a_newer_format_is_refused(tmp_path):
    with opened(data_dir=tmp_path) as records, records.engine.begin() as tables:
        tables.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(AntiphonError, match="newer Antiphon"), opened(data_dir=tmp_path):
        pass


def test_a_bad_url_is_explained_without_its_password(postgres):
    good = postgres.url("postgres")
    for url, cause in {
        postgres.url("missing"): "does not exist",
        good.replace(PASSWORD, f"{PASSWORD}-not"): "authentication failed",
        good.replace(PASSWORD, f"x@{PASSWORD}"): "must look like",
        good.replace("postgresql", "mysql"): "must look like",
        PASSWORD: "must look like",
    }.items():
        with pytest.raises(AntiphonError, match=cause) as refusal, opened(database_url=url):
            pass
        assert PASSWORD not in str(refusal.value)


async def check_outage(caller, begin, end, caplog):
    records = caller.records
    wait_for(lambda: records.recent(1))
    begin()
    caller.type("Quillfeather " * 2000)
    assert await caller.hear_reply() == "That is fine."
    wait_for(lambda: records.writer.failing)
    await caller.say("Still there?")
    assert await caller.hear_reply() == "That is fine."
    end()
    wait_for(lambda: not records.writer.failing and len(words_of(records.read("last"))) == 4)
    assert "waiting in memory" in caplog.text and records.writer.lost == 0
    assert "Quillfeather" not in caplog.text and PASSWORD not in caplog.text


@virtual_clock
async def test_a_call_outlasts_a_full_disk(tmp_path, caplog):
    pages = [2**30]

    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {pages[-1]}")

    async with recorded_call(data_dir=tmp_path) as caller:
        sql.event.listen(caller.records.engine, "checkout", limit)
        await check_outage(caller, lambda: pages.append(1), pages.pop, caplog)
    assert "disk is full" in caplog.text


@virtual_clock
async def test_a_call_outlasts_a_lost_database(postgres, caplog):
    async with recorded_call(database_url=postgres.new_database()) as caller:
        await check_outage(caller, postgres.stop, postgres.start, caplog)
