"""Each agent has its own calls, and what an earlier release stored opens whole."""

import json
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from app_server import app_server, next_event
from record_support import channels, opened, record_of, recorded_call, typist, words_of
from support import antiphon

from antiphon.cli.options import configure
from antiphon.errors import AntiphonError
from antiphon.records.archive import NotFound
from antiphon.records.placed import Order, PlacedCalls
from antiphon.records.search import Search
from antiphon.settings import Settings

ORDER = Order(to="+15551234567", goal="Move my appointment")


def test_the_default_records_are_divided_by_agent_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clinic.py").write_text("from antiphon import Agent\nagent = Agent()")
    names = [configure(file, None)[1].agent_name for file in (Path("clinic.py"), None)]
    assert names == [str(tmp_path / "clinic.py"), str(tmp_path)]
    assert configure(Path("clinic.py"), ["data_dir=."])[1].agent_name is None


@pytest.mark.looptime(noop_cycles=0)
async def test_an_agent_sees_dials_and_expires_only_its_own(database):
    async with recorded_call(agent_name="clinic", **database) as caller:
        pass
    with opened(agent_name="demo", **database) as demo, opened(agent_name="clinic", **database) as clinic:
        ours, theirs = (PlacedCalls(demo.engine, Settings(agent_name=name)) for name in ("clinic", "demo"))
        placed, _ = ours.add(ORDER, "key", by_hand=True)
        assert not (demo.recent(9) or theirs.unfinished() or theirs.due(None) or theirs.cancel(placed["id"]))
        assert theirs.add(ORDER, "key", by_hand=True)[1] and not ours.add(ORDER, "key", by_hand=True)[1]
        for call_id in caller.call.id, placed["id"], "last":
            for ask in demo.read, demo.delete, demo.recording:
                with pytest.raises(NotFound):
                    ask(call_id)
        with demo.engine.begin() as tables:
            demo.expire(tables, datetime.now(UTC) + timedelta(days=1))
        assert [call["id"] for call in clinic.recent(9)] == [caller.call.id]


def test_format_0003_opens_whole_and_can_be_adopted(database):
    url = database["database_url"]
    dump = Path(__file__).with_name(f"format_0003.{'postgresql' if url else 'sqlite'}.sql").read_text()
    with closing(psycopg.connect(url) if url else sqlite3.connect(database["data_dir"] / "calls.db")) as old:
        old.execute(dump) if url else old.executescript(dump)
        old.commit()
        rows = old.execute("SELECT kind, data FROM events ORDER BY id").fetchall()
    with opened(agent_name="clinic", **database) as records:
        calls = PlacedCalls(records.engine, Settings(agent_name="clinic"))
        [waiting] = calls.due(None)
        assert not records.recent(9) and records.adopt("clinic", None) == 3
        [found] = records.recent(9, search=Search(q="tuesday", direction="inbound"))
        [placed] = records.recent(9, search=Search(q="open nine", number="555 123 0001"))
        assert (placed["direction"], placed["ended_as"]) == ("outbound", "completed")
        assert [call["ended_as"] for call in records.recent(9) if call["transport"] == "none"]
        assert (record := records.read("last"))["id"] == found["id"]
        assert [(e["kind"], e["data"]) for e in record["events"]] == [
            (kind, data if url else json.loads(data)) for kind, data in rows
        ]
        assert "You have Tuesday." in words_of(record) and all(side.any() for side in channels(records))
        assert calls.claim(waiting).request["context"] == "Born in 1985"
        again = Order(to="+15551230001", goal="Ask when they open", fields={"time": ""})
        assert calls.add(again, "first", by_hand=True)[0]["summary"] == "They open at nine."


def test_the_terminal_reads_every_agents_calls_and_expires_none(tmp_path):
    with closing(sqlite3.connect(tmp_path / "calls.db")) as old:
        old.executescript(Path(__file__).with_name("format_0003.sqlite.sql").read_text())
    assert antiphon("calls", "adopt", folder=tmp_path).stdout.startswith("3 calls now belong to")
    for _ in range(2):
        assert "ended" in antiphon("calls", "list", folder=tmp_path, ANTIPHON_RETENTION_DAYS="1e-9").stdout


def test_the_files_are_the_owners_alone(tmp_path):
    (tmp_path / "calls.db").touch(0o644)
    for folder in tmp_path, tmp_path / "new":
        with opened(data_dir=folder) as records, records.engine.begin() as tables:
            tables.exec_driver_sql("UPDATE alembic_version SET version_num = version_num || ''")
            tables.exec_driver_sql("CREATE TABLE scratch (a)")
            assert {stat.S_IMODE(file.stat().st_mode) for file in folder.glob("calls.db*")} == {0o600}


def test_a_time_that_has_passed_is_not_dialled(tmp_path):
    with opened(data_dir=tmp_path) as records, pytest.raises(AntiphonError, match="has passed"):
        late = ORDER.model_copy(update={"at": datetime.now(UTC) - timedelta(minutes=5)})
        PlacedCalls(records.engine, Settings()).add(late, None, by_hand=True)


async def test_a_deleted_call_cannot_be_resumed():
    async with app_server() as server:
        async with typist(server.url) as caller:
            await caller.ask("I am Quillfeather.", "fine")
        async with server.connect(f"/v1/realtime?resume={caller.id}") as line:
            second = (await next_event(line, "session.created"))["session"]["id"]
        for call_id in caller.id, second:
            await record_of(server.http, call_id, lambda record: record["status"] == "ended")
        assert (await server.http.delete(f"/v1/calls/{caller.id}")).status_code == 200
        for call_id in caller.id, second:
            async with server.connect(f"/v1/realtime?resume={call_id}") as line:
                assert "no recent call" in (await next_event(line, "error"))["error"]["message"]
