"""`floor`: the gap against the least that these models could take, with each stage timed alone."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from antiphon.agent import Agent
from antiphon.audio.samples import LISTENING_RATE, RATE, resample
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import INSTRUCTIONS, Bench
from antiphon.bench.launcher import go_quiet
from antiphon.bench.report import Figure, Result
from antiphon.bench.scenarios.turn import take_turn
from antiphon.bench.stand_ins import phrase_of
from antiphon.bench.stats import Row, ms, percentile, where
from antiphon.errors import AntiphonError
from antiphon.language.sentences import Break
from antiphon.models.asr.clips import transcribe
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import Message, Request
from antiphon.models.registry import Models, open_models
from antiphon.reasoning.talker import steady
from antiphon.settings import load_settings
from antiphon.voice.phrases import FIRST_PHRASE_WORDS, Phrase

NOTICING = 0.1  # seconds to notice the pause
STAGES = {
    "asr_ms": "One ASR pass",
    "prefill_ms": "The last word and the template",
    "words_ms": "Three words",
    "tts_ms": "Their synthesis",
}


async def floor(bench: Bench) -> Result:
    bench.needs_own_servers()
    async with open_models(load_settings({"partials": False}), Agent()) as models:

        async def trial(caller: Caller, sample: Sample) -> Row:
            row = await take_turn(caller, sample)
            await go_quiet()
            stages = await _time_alone(models, sample)
            return row | stages | {"floor_ms": ms(NOTICING) + sum(stages.values())}

        rows = await bench.trials(await bench.servers(bench.system()), bench.clips("request", 12), trial)
    gap, least = (percentile(where(rows), key) for key in ("gap_ms", "floor_ms"))
    figures = [
        *(Figure(f"{name}, p50", percentile(rows, key), "ms") for key, name in STAGES.items()),
        Figure("Floor p50", least, "ms"),
        Figure("Gap p50", gap, "ms"),
        Figure("Gap over the floor", gap and least and gap / least, at_most=1.15),
    ]
    return Result(
        figures, rows, ["A second copy of the models times each clip's stages, just after its call."]
    )


async def _time_alone(models: Models, sample: Sample) -> dict[str, int]:
    if not (cache := models.talker_can.cache):
        raise AntiphonError("`floor` needs a local talker")
    audio = resample(sample.audio[: round((sample.speech_end + NOTICING) * RATE)], RATE, LISTENING_RATE)
    began = time.monotonic()
    heard = steady(await transcribe(models.asr, audio, Hints()))
    asr = time.monotonic() - began

    def asking(words: str) -> Request:
        return Request((Message("system", INSTRUCTIONS), Message("user", words)))

    await cache.prefill(asking(heard.rpartition(" ")[0]))
    times, text = [time.monotonic()], ""
    async with aclosing(models.talker.stream(asking(heard))) as deltas:
        async for delta in deltas:
            if len(f"{text}{delta}".split()) > FIRST_PHRASE_WORDS:
                break
            text += str(delta)
            times.append(time.monotonic())
    await go_quiet()

    async def phrases() -> AsyncIterator[Phrase]:
        yield replace(phrase_of(text), ending=Break.WORD)

    began = time.monotonic()
    async for _ in models.voice.speak(phrases()):
        pass
    asked, first, last = times[0], times[min(1, len(times) - 1)], times[-1]
    return dict(
        zip(STAGES, map(ms, (asr, first - asked, last - first, time.monotonic() - began)), strict=True)
    )
