"""Turns the PCM stream of a remote voice, which tells no word times, into clips."""

from collections import deque

import numpy as np

from antiphon.voice.audio import FRAME_SECONDS, RATE, Audio, Resampler, from_pcm16, silence
from antiphon.voice.joins import AUDIBLE
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip, Word

CHARACTERS_PER_SECOND = 15
LONGEST_SILENCE = round(0.25 * RATE)
# No voice is so much faster than the estimate: less audio than this share means that it broke off.
_LEAST_SHARE = 0.4


class ArrivingSpeech:
    def __init__(self, rate: int) -> None:
        self._rate, self._resampler = rate, Resampler(RATE)
        self._odd_byte = b""
        self._quiet = LONGEST_SILENCE  # samples since the last sound; so no leading silence passes
        self._words: deque[Word] = deque()  # timed from the start of the stream
        self._seconds = self._expected_end = self._owed = 0.0

    @property
    def answered(self) -> bool:
        """Enough audio has come for the last phrase that it may be whole."""
        return self._owed <= 0

    def expect(self, phrase: Phrase) -> None:
        seconds = len(phrase.text) / CHARACTERS_PER_SECOND / phrase.manner.speed
        start = max(self._expected_end, self._seconds)
        self._words.extend(Word(word.text, start + word.start) for word in phrase.estimate_words(seconds))
        self._expected_end, self._owed = start + seconds, seconds * _LEAST_SHARE

    def add(self, pcm: bytes) -> Clip | None:
        pcm = self._odd_byte + pcm
        whole = len(pcm) - len(pcm) % 2
        self._odd_byte = pcm[whole:]
        self._owed -= whole / 2 / self._rate
        audio = self._shorten_silences(self._resampler.feed(from_pcm16(pcm[:whole]), self._rate))
        if not len(audio):
            return None
        start, self._seconds = self._seconds, self._seconds + len(audio) / RATE
        words = []
        while self._words and self._words[0].start < self._seconds:
            word = self._words.popleft()
            words.append(Word(word.text, max(word.start - start, 0)))
        return Clip(audio, tuple(words))

    def settle(self, gap: float = 0.0) -> Clip | None:
        """The audio has stopped: the words that the estimate put later, and silence to make up `gap`."""
        words = tuple(Word(word.text, 0) for word in self._words)
        self._words.clear()
        self._expected_end = self._seconds
        missing = gap - self._quiet / RATE
        return Clip(silence(max(missing, FRAME_SECONDS)), words) if words or missing > 0 else None

    def _shorten_silences(self, audio: Audio) -> Audio:
        positions = np.arange(len(audio))
        last_sound = np.maximum.accumulate(np.where(np.abs(audio) > AUDIBLE, positions, -1 - self._quiet))
        quiet = positions - last_sound
        self._quiet = int(quiet[-1]) if len(audio) else self._quiet
        return audio[quiet <= LONGEST_SILENCE]
