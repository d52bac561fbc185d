"""Makes a recogniser of whole clips, such as Whisper, stream: it reads the turn over and over."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from antiphon.audio.samples import LISTENING_RATE, Audio, silence
from antiphon.language.lexicon import load_lexicon
from antiphon.language.values import Style
from antiphon.language.values.asking import style_of
from antiphon.models.asr.protocol import Hints, Recogniser, StreamingRecogniser
from antiphon.models.protocols import ModelError
from antiphon.settings import Settings
from antiphon.usage import count

FIRST_PARTIAL, AFTER_A_PAUSE = 0.75, 0.3
BETWEEN_PARTIALS = 0.12  # the rest leaves the processor to the LLM's prefill
LULL = 0.024  # a partial that begins after this much quiet has every word, if the quiet goes on
# Each pass reads the whole open stretch again, so a long one is settled at its quietest moment.
LONGEST_STRETCH, EARLIEST_CUT, LATEST_CUT = (round(seconds * LISTENING_RATE) for seconds in (13, 7, 11.5))
STEP = 512
LONGEST_SPELLING = 26 * LISTENING_RATE
LONGEST_CHECKED = 8  # seconds; the caller waits for that pass
BEFORE_CHECKING = 0.1  # a pass cannot be stopped, and most pauses between letters are over by then


def streaming(
    asr: Recogniser | StreamingRecogniser, settings: Settings, checker: Recogniser | None = None
) -> StreamingRecogniser:
    """The `checker` is a stronger, slower model, for letters."""
    return asr if isinstance(asr, StreamingRecogniser) else ClipRecogniser(asr, settings, checker)


class ClipRecogniser:
    """One call's."""

    def __init__(self, asr: Recogniser, settings: Settings, checker: Recogniser | None) -> None:
        self._asr, self._settings, self._checker = asr, settings, checker

    @asynccontextmanager
    async def open(self, hints: Hints) -> AsyncIterator[Self]:
        self._hints = hints
        yield self

    def begin(self) -> "ClipUtterance":
        return ClipUtterance(self._asr, self._hints, self._settings, self._checker)


class ClipUtterance:
    finished = 0.5

    def __init__(self, asr: Recogniser, hints: Hints, settings: Settings, checker: Recogniser | None) -> None:
        self._asr, self._hints, self._settings, self._checker = asr, hints, settings, checker
        self._open = silence(0)
        self._settled: list[asyncio.Task[str | ModelError]] = []
        self._draft = ""  # the open stretch's latest words, for the next pass to check
        self._style: Style = ""  # of the value that the words so far end with
        self._style_used: Style = ""
        self._time = self._last_sound = 0.0
        self._partial: asyncio.Task[str | ModelError] | None = None
        self._partial_began, self._lull = -math.inf, asyncio.Event()

    def push(self, audio: Audio, quiet: float = 0) -> None:
        self._open = np.concatenate([self._open, audio])
        self._time += len(audio) / LISTENING_RATE
        self._last_sound = self._time - quiet
        if self._settings.early_final and quiet >= LULL and not self._partial_is_whole:
            self._lull.set()
        else:
            self._lull.clear()
        # A spelling that is cut in two loses its manner, and the letter at the cut.
        while len(self._open) > (LONGEST_SPELLING if self._style == "explained" else LONGEST_STRETCH):
            steps = self._open[: LATEST_CUT // STEP * STEP].reshape(-1, STEP)
            energy = np.convolve(np.square(steps).sum(axis=1), np.ones(5), "same")[EARLIEST_CUT // STEP : -2]
            head, self._open = np.split(self._open, [(EARLIEST_CUT // STEP + int(np.argmin(energy))) * STEP])
            self._draft = ""
            self._settled.append(_kept(_pass(self._asr, head, self._hints)))

    async def partials(self, hints: Callable[[], Hints]) -> AsyncIterator[tuple[str, float]]:
        clock = asyncio.get_running_loop().time
        self._drop_partial()
        await asyncio.sleep(AFTER_A_PAUSE if len(self._open) > LISTENING_RATE else FIRST_PARTIAL)
        while True:
            since, self._partial_began = clock(), self._time
            self._lull.clear()
            self._partial = _kept(self._text(hints()))
            if isinstance(text := await asyncio.shield(self._partial), ModelError):
                raise text
            yield text, clock() - since
            with suppress(TimeoutError):
                async with asyncio.timeout(max(BETWEEN_PARTIALS, 1.5 * (clock() - since))):
                    await self._lull.wait()

    async def final(self, hints: Hints) -> str:
        text: str | ModelError = ""
        if self._settings.early_final and self._partial and self._partial_is_whole:
            partial, self._partial = self._partial, None
            text = await partial
        self._drop_partial()
        # A partial gives up where a final would try again, and may not have known that it held a value.
        if not (text and isinstance(text, str)) or self._style_used != self._style_for(hints):
            text = await self._text(hints)
        is_short = len(self._open) <= LONGEST_CHECKED * LISTENING_RATE
        if text and self._checker and is_short and self._style_for(hints) in ("letters", "mixed", "email"):
            await asyncio.sleep(BEFORE_CHECKING)
            with suppress(ModelError):
                text = await self._text(hints, self._checker) or text
        return text

    def _style_for(self, hints: Hints) -> Style:
        return self._style if self._style == "explained" else hints.style or self._style

    def close(self) -> None:
        self._drop_partial()
        for task in self._settled:
            task.cancel()

    @property
    def _partial_is_whole(self) -> bool:
        return self._partial_began - self._last_sound >= LULL - 1e-6

    def _drop_partial(self) -> None:
        if self._partial:
            self._partial.cancel()
        self._partial = None

    async def _text(self, hints: Hints, checker: Recogniser | None = None) -> str:
        settled, audio, words = list(self._settled), self._open, []
        hints = replace(hints, draft=self._draft, style=self._style_for(hints))
        self._style_used = hints.style
        for task in settled:
            if isinstance(stretch := await asyncio.shield(task), ModelError):
                raise stretch
            words.append(stretch)
        words.append(await _pass(checker or self._asr, audio, hints))
        if self._settings.asr_draft and len(settled) == len(self._settled):
            self._draft = words[-1]
        if text := " ".join(filter(None, words)):
            self._style = (
                "explained" if hints.style == "explained" else style_of(text, load_lexicon(hints.language))
            )
        return text


async def _pass(asr: Recogniser, audio: Audio, hints: Hints) -> str:
    count(asr, seconds=len(audio) / LISTENING_RATE)
    return await asr.transcribe(audio, hints)


def _kept(words: Coroutine[Any, Any, str]) -> asyncio.Task[str | ModelError]:
    """A failure is kept for whoever wants the words, since nobody may."""

    async def run() -> str | ModelError:
        try:
            return await words
        except ModelError as error:
            return error

    task = asyncio.create_task(run())
    task.add_done_callback(lambda _: words.close())  # it may be cancelled before it has begun
    return task


async def transcribe(asr: Recogniser | StreamingRecogniser, audio: Audio, hints: Hints) -> str:
    """One whole clip, by either kind."""
    if not isinstance(asr, StreamingRecogniser):
        return await asr.transcribe(audio, hints)
    async with asr.open(hints) as recognition:
        with closing(recognition.begin()) as utterance:
            utterance.push(audio)
            return await utterance.final(hints)
