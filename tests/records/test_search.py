"""Finding calls, on each kind of database."""

from datetime import UTC, datetime, timedelta

import pytest
from app_server import app_server
from record_support import gap, keep_call, opened, record_of, typist
from support import antiphon

from antiphon.records.search import Search

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
CUT_IN = "agent", {"item_id": "a", "heard": "Our policy", "status": "cancelled"}
FAILED = "task", {"task_id": "t1", "tool": "find_order", "status": "failed", "arguments": {"code": "QX4471"}}


def fill(records):
    keep_call(
        records,
        "a",
        NOON,
        CUT_IN,
        "I was never REFUNDED for the café.",
        gap(500),
        gap(1500),
        number="+12025550123",
    )
    keep_call(records, "b", NOON + timedelta(hours=11), "A refund, please \x1b[2J\0", FAILED, gap(700))
    taken_back = "withdrawn", {"item_id": "i"}
    keep_call(
        records,
        "c",
        NOON + timedelta(2),
        "refund",
        taken_back,
        ("ended", {"reason": "error"}),
        ("summed", {"cost": 0.5, "summary": ""}),
    )


def test_words_and_filters(database):
    with opened(**database) as records:
        fill(records)
        for wanted, ids in [
            ({"q": "refund"}, "ba"),
            ({"q": "Cafe refund"}, "a"),
            ({"q": "qx4471"}, "b"),
            ({"q": 'refund" OR policy*'}, ""),
            ({"q": "':*&|!"}, ""),
            ({"day": "2030-01-01", "timezone": "UTC"}, "ba"),
            ({"day": "2030-01-02", "timezone": "Asia/Tokyo"}, "b"),
            ({"number": "(202) 555-0123"}, "a"),
            ({"number": "%"}, ""),
            ({"direction": "outbound"}, ""),
            ({"outcome": "error"}, "c"),
            ({"having": "interruptions"}, "a"),
            ({"having": "failed_tools"}, "b"),
        ]:
            assert "".join(call["id"] for call in records.recent(9, search=Search(**wanted))) == ids, wanted
        [later] = records.recent(9, "b", Search(q="refund"))
        assert later["excerpt"] == "I was never REFUNDED for the café."
        assert records.overview(Search(timezone="UTC")) == {
            **{"calls": 3, "interruptions": 1, "failed_tools": 1, "cost": 0.5},
            "outcomes": {"caller_left": 2, "error": 1},
            "days": [
                {"day": "2030-01-01", "calls": 2, "gap_p50_ms": 700, "gap_p95_ms": 1420},
                {"day": "2030-01-03", "calls": 1, "gap_p50_ms": None, "gap_p95_ms": None},
            ],
        }


@pytest.mark.parametrize("how", ["deleted", "expired"])
def test_no_word_of_a_call_stays_in_the_index(how, tmp_path):
    with opened(data_dir=tmp_path) as records:
        fill(records)
        keep_call(records, "old", NOON - timedelta(9), "I am Quillfeather.")
        if how == "deleted":
            records.delete("old")
        with records.engine.begin() as database:
            records.expire(database, NOON - timedelta(1))
        assert len(records.recent(9, search=Search(q="refund"))) == 2
    assert b"uillfeather" not in (tmp_path / "calls.db").read_bytes()


async def test_the_routes_find_a_call_but_not_by_its_card(database):
    async with app_server(**database) as server:
        async with typist(server.url) as caller:
            await caller.ask("Refund my card 4111 1111", "fine")
            await caller.ask("1111 1111", "fine")
        await record_of(server.http, caller.id, lambda record: record["ended_as"])
        for words, count in ("refund", 1), ("4111", 0):
            assert len((await server.http.get(f"/v1/calls?q={words}")).json()["data"]) == count
        assert (await server.http.get("/v1/overview?direction=inbound")).json()["calls"] == 1
        for query in "day=Tuesday", "timezone=../x", "q=%00", "having=id":
            refusal = await server.http.get(f"/v1/calls?{query}")
            assert refusal.status_code == 400 and query.partition("=")[0] in refusal.text


def test_the_terminal_searches_and_obeys_no_caller(tmp_path):
    with opened(data_dir=tmp_path) as records:
        fill(records)
    [line] = antiphon(
        "calls", "list", "refund please", "--direction", "inbound", folder=tmp_path
    ).stdout.splitlines()
    assert "A refund, please" in line and line.isprintable()
    assert "Bad day" in antiphon("calls", "list", "--day", "soon", folder=tmp_path).stderr
