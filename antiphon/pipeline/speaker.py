"""From a reply's text to its audio: decides when each phrase goes to the voice."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from antiphon.audio.samples import FRAME_SECONDS, RATE, silence
from antiphon.language.spoken import SpokenForm
from antiphon.models.tts.fallback import FallbackVoice
from antiphon.models.tts.protocol import Voice
from antiphon.usage import count
from antiphon.voice.joins import AUDIBLE
from antiphon.voice.markers import Pause, marker_prompt
from antiphon.voice.phrases import Phrase, Phraser
from antiphon.voice.speech import Clip, Word

FURTHEST_AHEAD = 4.0  # seconds; audio beyond this is likely to be lost to a barge-in
MARGIN = 0.05  # a phrase should be ready this long before the audio runs out
SECONDS_PER_WORD = 0.015  # what each word adds to a voice's delay
SHORTEST_LIMIT, LONGEST_LIMIT = 12, 40  # words in a phrase, with no slack and with plenty
MOST_WORDS_WAITING = 200
CACHED_LINES, LONGEST_CACHED_LINE = 64, 20.0

_lines: WeakKeyDictionary[Voice, OrderedDict[object, tuple[Clip, ...]]] = WeakKeyDictionary()


class Speaker:
    """One call's way of speaking."""

    def __init__(
        self,
        voice: Voice,
        *,
        language: str = "en",
        pronunciations: Mapping[str, str] | None = None,
        early_phrase: bool = True,
    ) -> None:
        self._voice, self._early_phrase = voice, early_phrase
        self._spoken_form = SpokenForm(language, pronunciations)
        self._reading = (language, frozenset((pronunciations or {}).items()))
        self.marker_prompt = marker_prompt(voice.markers)

    def speak(
        self, text: AsyncIterator[str], *, slack: Callable[[], float], on_phrase: Callable[[], None]
    ) -> AsyncGenerator[Clip, None]:
        """The audio of a token stream. `slack` is the seconds of that audio not yet played."""
        return self._speak(
            text, _Feed(Phraser(self._spoken_form, early=self._early_phrase), slack, on_phrase)
        )

    async def line(self, text: str) -> tuple[Clip, ...]:
        """A fixed line such as the greeting, synthesised once for all calls with this voice."""
        cache, key = _lines.setdefault(self._voice, OrderedDict()), (text, self._reading)
        if key in cache:
            cache.move_to_end(key)
            return cache[key]

        async def whole() -> AsyncIterator[str]:
            yield text

        feed = _Feed(Phraser(self._spoken_form, early=False), lambda: FURTHEST_AHEAD, lambda: None)
        clips = tuple([clip async for clip in self._speak(whole(), feed)])
        if sum(clip.seconds for clip in clips) <= LONGEST_CACHED_LINE:
            cache[key] = clips
            if len(cache) > CACHED_LINES:
                cache.popitem(last=False)
        return clips

    async def _speak(self, text: AsyncIterator[str], feed: "_Feed") -> AsyncGenerator[Clip, None]:
        reader = asyncio.create_task(feed.read(text))
        feed.voice = None if isinstance(self._voice, FallbackVoice) else self._voice  # that counts by member
        try:
            quiet = 0.0  # the silence that the audio so far ends with, which counts towards a pause
            while not feed.finished:
                async with contextlib.aclosing(self._voice.speak(feed)) as clips:
                    async for clip in clips:
                        feed.audio_arrived()
                        sound = np.flatnonzero(np.abs(clip.audio) > AUDIBLE)
                        quiet = clip.seconds - sound[-1] / RATE if len(sound) else quiet + clip.seconds
                        yield clip
                if interlude := feed.take_interlude(quiet):
                    quiet = 0.0
                    yield interlude
            await reader
        finally:
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)


class _Feed:
    """One reply's phrases, each cut as late as the slack allows. It stops at every pause."""

    def __init__(self, phraser: Phraser, slack: Callable[[], float], on_phrase: Callable[[], None]) -> None:
        self._phraser, self._slack, self._on_phrase = phraser, slack, on_phrase
        self._text_arrived, self._room = asyncio.Event(), asyncio.Event()
        self._interlude: Pause | Phrase | None = None
        self._asked_at: float | None = None
        self._voice_delay = 0.0
        self._spoke = False
        self.finished = False
        self.voice: Voice | None = None

    async def read(self, text: AsyncIterator[str]) -> None:
        try:
            async for token in text:
                self._phraser.feed(token)
                self._text_arrived.set()
                while self._phraser.waiting > MOST_WORDS_WAITING:
                    self._room.clear()
                    await self._room.wait()
            self._phraser.feed("", last=True)
        finally:
            self._phraser.break_off()
            self._text_arrived.set()

    def audio_arrived(self) -> None:
        if self._asked_at is not None:
            self._voice_delay = asyncio.get_running_loop().time() - self._asked_at
            self._asked_at = None

    def take_interlude(self, quiet: float) -> Clip | None:
        """What needs no voice: a pause, or words with no sound, which only the caption shows."""
        interlude, self._interlude = self._interlude, None
        if isinstance(interlude, Pause) and interlude.seconds > quiet:
            return Clip(silence(interlude.seconds - quiet))
        if isinstance(interlude, Phrase) and self._spoke:
            return Clip(silence(FRAME_SECONDS), tuple(Word(term.written, 0) for term in interlude.terms))
        return None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Phrase:
        item = None if self._interlude else await self._next_item()
        if isinstance(item, Phrase) and (item.text or item.sounds):
            self._asked_at, self._spoke = asyncio.get_running_loop().time(), True
            self._on_phrase()
            if self.voice:
                count(self.voice, characters=len(item.text))
            return item
        self._interlude = self._interlude or item
        raise StopAsyncIteration

    async def _next_item(self) -> Phrase | Pause | None:
        while True:
            while (excess := self._slack() - FURTHEST_AHEAD) > 0:  # noqa: ASYNC110
                await asyncio.sleep(excess + FRAME_SECONDS)
            slack = self._slack()
            spare = slack - self._voice_delay - SECONDS_PER_WORD * self._phraser.waiting - MARGIN
            # A long phrase takes long to synthesise, so its length is also bound by the slack.
            limit = min(SHORTEST_LIMIT + int(slack * 10), LONGEST_LIMIT)
            item = self._phraser.take(hurry=spare <= 0, limit=limit if self._phraser.early else LONGEST_LIMIT)
            self._room.set()
            if item or self._phraser.ended:
                self.finished = item is None
                return item
            self._text_arrived.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(max(spare, FRAME_SECONDS) if spare > 0 else None):
                    await self._text_arrived.wait()
