"""`hosted`: the gap when the models are as fast as a hosted provider's, and the waiting is what is left."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from urllib.request import Request

from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import OURS, PROVIDER, Bench
from antiphon.bench.links import http
from antiphon.bench.prepared import TimedWord, stock_words
from antiphon.bench.report import Figure, Result, side_by_side, titled
from antiphon.bench.scenarios.reply import gap_shares, gaps
from antiphon.bench.scenarios.turn import take_turn
from antiphon.bench.stats import Row, percentile, where

NOVA, NO_PARTIALS = "deepgram:nova-3", "no_partials"
OVER_WEBRTC = f"{OURS} webrtc"


async def hosted(bench: Bench) -> Result:
    bench.needs_own_servers()
    clips = bench.clips("request", 20)
    with bench.progress.status("Timing the words with stock Whisper"):
        scripts = {clip.name: stock_words(clip.audio) for clip in clips}
    systems = (
        bench.hosted_system("hosted", NOVA),
        bench.hosted_system(NO_PARTIALS, NOVA, ANTIPHON_PARTIALS="false"),
    )
    provider, ours, plain, *peers = await bench.servers(
        PROVIDER, *systems, *await bench.peers(PROVIDER, "/hosted", asr=False)
    )

    async def trial(caller: Caller, sample: Sample) -> Row:
        began = time.monotonic()
        script = [
            (text, began + start, began + end) for text, start, end in _within(scripts[sample.name], sample)
        ]
        request = Request(
            f"{provider.url}/script", json.dumps(script).encode(), {"Content-Type": "application/json"}
        )
        posting = asyncio.create_task(asyncio.to_thread(lambda: http.open(request, timeout=5).close()))
        try:
            return await take_turn(caller, sample)
        finally:
            await posting

    ways = [replace(ours, name=OURS, transport="ws"), replace(ours, name=OVER_WEBRTC, transport="webrtc")]
    rows = await bench.trials([*ways, plain, *peers], clips, trial)
    sockets = [row for row in rows if row["system"] not in (OVER_WEBRTC, NO_PARTIALS)]
    notes = ["The stand-in ASR returns stock Whisper's words for as much of the order as has been said."]
    no_partials = percentile(where(rows, system=NO_PARTIALS), "gap_ms")
    figures = [
        *titled("WebRTC", gaps(where(rows, system=OVER_WEBRTC), p50_at_most=600)),
        Figure("WebSocket, with no partials: Gap p50", no_partials, "ms"),
        *titled("WebSocket", side_by_side(sockets, partial(gaps, p50_at_most=520))),
    ]
    figures += [
        replace(share, name=f"WebSocket: p50 {share.name.strip()}", at_most=1)
        for share in gap_shares(sockets, 50, notes)
    ]
    return Result(figures, rows, notes)


def _within(words: Sequence[TimedWord], sample: Sample) -> Iterator[tuple[str, float, float]]:
    """Whisper's times are rough. No word may fall outside the speech, and the last ends with it."""
    for word in words:
        start = min(max(word.start, sample.speech_start), sample.speech_end - 0.2)
        end = sample.speech_end if word is words[-1] else min(max(word.end, start + 0.1), sample.speech_end)
        yield word.text, start, end
