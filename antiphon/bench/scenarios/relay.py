"""What relaying costs, and whether the trace finds a stand-in upstream's known delays."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

from antiphon.audio.samples import Audio
from antiphon.bench import modes, synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.links import WebSocketLink, decoded, encoded
from antiphon.bench.report import Figure, Result, difference
from antiphon.bench.scenarios.turn import stage_ms
from antiphon.bench.stats import Row, column, ms, percentile, where

MOST_ADDED, MOST_ERROR = 40, 30


class LiveLink(WebSocketLink):
    """Straight to a GPT-Live server."""

    continuous = True

    async def open(self) -> None:
        self._socket = await connect(f"ws://{urlsplit(self._url).netloc}/v1/live/sessions", proxy=None)
        await self.send({"type": "session.start", "session": {"model": "stand-in"}})

    async def receive(self) -> None:
        assert self._socket
        async for text in self._socket:
            match json.loads(text):
                case {"type": "session.output_audio.delta", "delta": audio}:
                    self._on_audio(decoded(audio))
                case {"type": "session.started"}:
                    self._on_event({"type": "session.created"})

    async def send_audio(self, frame: Audio) -> None:
        await self.send({"type": "session.input_audio.append", "audio": encoded(frame)})


async def relay(bench: Bench) -> Result:
    bench.needs_own_servers()
    clips = synthetic.corpus("request", bench.options.clips or 10)
    systems = [modes.in_mode(mode, bench.system(f"{mode}_relay"), stand_in=True) for mode in modes.DELAYS]
    omni, duplex, direct = await bench.servers(*systems, modes.STAND_IN)
    servers = [
        replace(omni, name="omni"),
        replace(direct, name="omni direct", transport="ws"),
        replace(duplex, name="duplex"),
        replace(direct, name="duplex direct", transport=LiveLink),
    ]
    rows, figures = await bench.trials(servers, clips, trial), []
    most = MOST_ADDED if bench.options.transport == "ws" else None
    for mode, delays in modes.DELAYS.items():
        ours, theirs = where(rows, system=mode), where(rows, system=f"{mode} direct")
        figures += [
            Figure(f"{mode}: gap when called directly, p50", percentile(theirs, "gap_ms"), "ms"),
            difference(f"{mode}: added by relaying, p50", ours, theirs, "gap_ms", at_most=most),
        ]
        for span, delay in delays.items():
            name = f"{mode}: error in the {span} span of {delay} ms"
            figures.append(
                Figure(f"{name}, p50", percentile(ours, f"{span}_error"), "ms", at_most=MOST_ERROR)
            )
            figures.append(Figure(f"{name}, worst", percentile(ours, f"{span}_error", 100), "ms"))
        figures.append(Figure(f"{mode}: turns traced", len(column(ours, "model_error")), at_least=len(clips)))
    return Result(figures, rows, ["Both upstreams are stand-ins with known delays."])


async def trial(caller: Caller, sample: Sample) -> Row:
    first, last = caller.say(sample)
    if (answer := await caller.reply_start(first, 10)) is None:
        return {"gap_ms": None}
    row: Row = {"gap_ms": ms(caller.recording.onset(answer) - last)}
    delays = modes.DELAYS.get(caller.system)
    if delays and await caller.until(lambda: caller.recording.events("antiphon.trace"), 1):
        row["trace"] = caller.recording.events("antiphon.trace")[0].body
        row |= {f"{span}_error": abs(stage_ms(row, span) - delay) for span, delay in delays.items()}
    return row
