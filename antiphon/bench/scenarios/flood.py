"""`flood`: the same calls with and without 10,000 events arriving."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterator

import httpx2

from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result, difference
from antiphon.bench.scenarios.turn import take_turn
from antiphon.bench.stand_ins import HOOK_SECRET
from antiphon.bench.stats import percentile
from antiphon.phone.webhooks import signed_headers, signing_key

EVENTS, SENDERS = 10_000, 8


async def flood(bench: Bench) -> Result:
    servers = await bench.servers(bench.system(models="with_a_webhook"))
    clips, statuses, numbers = bench.clips("request", 20), Counter[int](), iter(range(EVENTS))
    quiet = await bench.trials(servers, clips, take_turn)
    http = httpx2.AsyncClient(base_url=servers[0].url, trust_env=False, timeout=60)
    async with http, asyncio.TaskGroup() as senders:
        for _ in range(SENDERS):
            senders.create_task(_send(http, numbers, statuses))
        flooded = await bench.trials(servers, clips, take_turn)
        meanwhile = statuses.total()
    for before, during in zip(quiet, flooded, strict=False):
        during["round"] = before["round"]  # a clip is paired with itself
    figures = [
        Figure("Gap p50, quiet", percentile(quiet, "gap_ms"), "ms"),
        difference("The flood adds, p50", flooded, quiet, "gap_ms", at_most=20),  # one frame
        difference("The flood adds, p95", flooded, quiet, "gap_ms", 95, at_most=20),
        Figure("Events accepted", statuses[202], at_least=EVENTS),
        Figure("Of those, during the calls", meanwhile),
    ]
    return Result(figures, quiet + flooded)


async def _send(http: httpx2.AsyncClient, numbers: Iterator[int], statuses: Counter[int]) -> None:
    for number in numbers:
        body = json.dumps({"content": f"Order {number} has been shipped.", "thread": str(number)}).encode()
        headers = signed_headers(signing_key(HOOK_SECRET), str(number), body, time.time())
        statuses[(await http.post("/hooks/flood", content=body, headers=headers)).status_code] += 1
