"""Turns the PCM stream of a remote voice into clips. Words are placed by its times, or else by estimate."""

import asyncio
import io
import re
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from antiphon.audio.samples import (
    FRAME_SECONDS,
    RATE,
    Audio,
    Resampler,
    decode_audio,
    from_pcm16,
    silence,
    to_pcm16,
)
from antiphon.voice.joins import AUDIBLE
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip, Word

CHARACTERS_PER_SECOND = 15
LONGEST_SILENCE = round(0.25 * RATE)
# No voice is so much faster than the estimate: less audio than this share means that it broke off.
_LEAST_SHARE = 0.4
LARGEST_WAV = 32 * 2**20

_MAGIC_BYTES = 12
_WAV = rb"(?:RIFF|RIFX|RF64)....WAVE"
_ANY_FILE = re.compile(_WAV + rb"|OggS|fLaC|ID3[\2-\4]\0|FORM|caff|\.snd|\x1aE\xdf\xa3|....ftyp", re.DOTALL)


async def unwrapped(chunks: AsyncIterator[bytes], rate: int) -> AsyncGenerator[bytes, None]:
    """PCM as it comes. A WAV file, which some servers send whatever is asked for, as PCM once it is whole."""
    held = bytearray()
    async for chunk in chunks:
        held += chunk
        if len(held) > LARGEST_WAV:
            raise ValueError(f"it sent over {LARGEST_WAV >> 20} MB for one phrase")
        if len(held) >= _MAGIC_BYTES and not re.match(_WAV, held, re.DOTALL):
            yield bytes(held)
            async for chunk in chunks:
                yield chunk
            return
    # A server that streams may send a file for each piece.
    for wav in filter(None, re.split(b"(?=%b)" % _WAV, held, flags=re.DOTALL)):
        try:
            yield to_pcm16(await asyncio.to_thread(decode_audio, io.BytesIO(wav), rate, "wav"))
        except ValueError as error:
            raise ValueError(f"its WAV file cannot be read: {error}") from None


@dataclass
class _Expected:
    text: str
    letters_before: int  # in all that the voice has been sent
    estimate: float  # seconds into our audio
    time: float | None = None  # seconds into the voice's, before its silences are shortened


class ArrivingSpeech:
    def __init__(self, rate: int) -> None:
        self._rate, self._resampler = rate, Resampler(RATE)
        self._held, self._begun = b"", False
        self._quiet = LONGEST_SILENCE  # samples since the last sound; so no leading silence passes
        self._words: deque[_Expected] = deque()
        self._seconds = self._expected_end = self._owed = 0.0
        self.received = self._timed_until = 0.0  # seconds of the voice's audio
        self._letters_sent = self._letters_timed = 0

    @property
    def answered(self) -> bool:
        """Enough audio has come for the last phrase that it may be whole."""
        return self._owed <= 0

    def expect(self, phrase: Phrase, lead: str = "") -> None:
        """`lead` is spoken before the phrase, and is none of its words."""
        seconds = len(phrase.text) / CHARACTERS_PER_SECOND / phrase.manner.speed
        start = max(self._expected_end, self._seconds)
        self._letters_sent += _letters(lead)
        for term, word in zip(phrase.terms, phrase.estimate_words(seconds), strict=True):
            self._words.append(_Expected(word.text, self._letters_sent, start + word.start))
            self._letters_sent += _letters(term.spoken)
        self._expected_end, self._owed = start + seconds, seconds * _LEAST_SHARE

    def timed(self, text: str, start: float, end: float) -> None:
        """The voice's own times for its next letter or word. Counting letters suits both."""
        self._letters_timed += _letters(text)
        self._timed_until = end
        for word in takewhile(lambda word: word.letters_before < self._letters_timed, self._words):
            word.time = start if word.time is None else word.time

    def add(self, pcm: bytes) -> Clip | None:
        """Raises ValueError for a stream that turns out to be a file, which would play as noise."""
        pcm = self._held + pcm
        if not self._begun and _ANY_FILE.match(pcm):
            raise ValueError("it sent a sound file where PCM was asked for")
        self._begun |= len(pcm) >= _MAGIC_BYTES
        whole = len(pcm) - len(pcm) % 2 if self._begun else 0
        self._held = pcm[whole:]
        self._owed -= whole / 2 / self._rate
        audio = from_pcm16(pcm[:whole])
        audio = audio if self._rate == RATE else self._resampler.feed(audio, self._rate)
        began, self.received = self.received, self.received + len(audio) / RATE
        if not (kept := self._without_long_silences(audio)).any():
            return None
        start, self._seconds = self._seconds, self._seconds + int(kept.sum()) / RATE
        words = []
        while self._words and self._has_begun(word := self._words[0]):
            if word.time is not None:
                at = start + int(kept[: max(round((word.time - began) * RATE), 0)].sum()) / RATE
                error = at - word.estimate
                for later in self._words:
                    later.estimate += error
            words.append(Word(word.text, max(self._words.popleft().estimate - start, 0)))
        return Clip(audio[kept], tuple(words))

    def settle(self, gap: float = 0.0) -> Clip | None:
        """The audio has stopped: the words that were put later, and silence to make up `gap`."""
        words = tuple(Word(word.text, 0) for word in self._words)
        self._words.clear()
        self._expected_end = self._seconds
        missing = gap - self._quiet / RATE
        return Clip(silence(max(missing, FRAME_SECONDS)), words) if words or missing > 0 else None

    def _has_begun(self, word: _Expected) -> bool:
        if word.time is not None:
            return word.time < self.received - 1 / RATE
        return word.estimate < self._seconds and self._timed_until < self.received - FRAME_SECONDS

    def _without_long_silences(self, audio: Audio) -> NDArray[np.bool_]:
        """Which samples are kept."""
        positions = np.arange(len(audio))
        last_sound = np.maximum.accumulate(np.where(np.abs(audio) > AUDIBLE, positions, -1 - self._quiet))
        quiet = positions - last_sound
        self._quiet = int(quiet[-1]) if len(audio) else self._quiet
        return quiet <= LONGEST_SILENCE


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
