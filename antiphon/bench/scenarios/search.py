"""`search`: finding a call among 100,000."""

import asyncio
import random
import time
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import sqlalchemy as sql

from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result
from antiphon.bench.stats import Row, ms, percentile, where
from antiphon.errors import AntiphonError
from antiphon.records.index import words_of
from antiphon.records.schema import call_events, call_words, calls
from antiphon.records.search import Search
from antiphon.records.store import Records
from antiphon.settings import load_settings

CALLS, TURNS, REPEATS, BATCH = 100_000, 8, 10, 2000
START = datetime(2026, 1, 1, tzinfo=UTC)
VOCABULARY = ["the", "table", *(f"word{rank}x" for rank in range(2, 20_000))]
SEARCHES = {
    "A word in every call": Search(q="the"),
    "A word in one call in a hundred": Search(q="word700x"),
    "Two common words": Search(q="table word9x"),
    "A word in no call": Search(q="refund"),
    "A common word, on one day": Search(q="table", day=START.date() + timedelta(30)),
    "A common word, with a number and an outcome": Search(q="table", number="555 0123", outcome="error"),
}


async def search(bench: Bench) -> Result:
    with bench.progress.status("Filling a database and searching it"):
        return await asyncio.to_thread(_measure, bench)


def _measure(bench: Bench) -> Result:
    with Records(load_settings({"data_dir": bench.folder / "search"})) as records:
        if records.recent(1) or records.agent:
            raise AntiphonError("`search` fills the database that it is given, so that must be empty")
        _fill(records.engine, count := bench.options.calls or CALLS)
        rows: list[Row] = []
        for name, wanted in [*SEARCHES.items()] * REPEATS:
            began = time.monotonic()
            found, listed = records.recent(51, search=wanted), time.monotonic()
            records.overview(wanted)
            rows.append(
                {
                    "system": name,
                    "found": len(found),
                    "list_ms": ms(listed - began),
                    "overview_ms": ms(time.monotonic() - listed),
                }
            )
    figures = [
        Figure(f"{name}: p95", percentile(where(rows, system=name), "list_ms", 95), "ms", at_most=200)
        for name in SEARCHES
    ]
    figures.append(Figure("Their overviews: p95", percentile(rows, "overview_ms", 95), "ms"))
    return Result([Figure("Calls", count, at_least=CALLS), *figures], rows, [f"On {records.engine.name}."])


def _fill(engine: sql.Engine, count: int) -> None:
    """A year's calls, whose words are as unevenly used as a language's."""
    chance, weights = random.Random(0), [*accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1))]
    for first in range(0, count, BATCH):
        rows: dict[sql.Table, list[Row]] = {calls: [], call_words: [], call_events: []}
        for number in range(first, min(first + BATCH, count)):
            call_id = f"call_{chance.getrandbits(64):016x}"
            said = [" ".join(chance.choices(VOCABULARY, cum_weights=weights, k=10)) for _ in range(TURNS)]
            rows[calls].append(
                {"id": call_id, "started": START + timedelta(days=365 * number / count), "transport": "sip"}
                | {
                    "number": f"+1202555{chance.randrange(10_000):04}",
                    "gaps": chance.sample(range(500, 2000), 4),
                }
                | {"ended_as": chance.choice(["caller_left", "agent_hung_up", "error"]), "words_id": number}
            )
            rows[call_words].append({"id": number, "call_id": call_id, "words": words_of(said)})
            rows[call_events] += [
                {"call_id": call_id, "kind": "caller", "data": {"text": text}} for text in said
            ]
        with engine.begin() as database:
            for table, values in rows.items():
                database.execute(table.insert(), values)
    if engine.name == "postgresql":
        with engine.begin() as database:
            database.exec_driver_sql("ANALYZE")  # as it would by itself
