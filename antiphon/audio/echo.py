"""Keeps the agent's own voice out of what it hears.

WebRTC's echo canceller (AEC3) removes echo well, but it also chews the first syllables of a caller
who speaks over the agent, even when there is no echo at all. It also costs more than the rest of a call
together, and most clients cancel their own. So it starts only once the agent's voice has been found
in the microphone, and first catches up on what it has missed.
"""

from collections import deque

import numpy as np
from pywebrtc_audio import EchoCanceller

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, Resampler, level_db

BLOCK = LISTENING_RATE // 100  # the canceller takes 10 ms at a time
PROBE = 2048  # the latest 128 ms of the microphone are looked for…
MEMORY = 12288  # …in the latest 768 ms of the agent's voice
ECHO_CORRELATION = 0.7
AUDIBLE_DB = -60


class EchoGuard:
    """Takes the agent's audio at 24 kHz and the microphone's at 16 kHz."""

    def __init__(self, expect_echo: bool = False) -> None:
        self.echoing = expect_echo
        self._canceller = EchoCanceller(LISTENING_RATE)
        self._resampler = Resampler(LISTENING_RATE)
        self._has_played = False
        self._frames: deque[Audio] = deque(maxlen=MEMORY // (2 * BLOCK))  # played, and not yet resampled
        self._unmatched: Audio = np.zeros(0, np.float32)  # played, but the microphone has not caught up
        self._leftover: Audio = np.zeros(0, np.float32)
        self._played: Audio = np.zeros(MEMORY, np.float32)
        self._heard: Audio = np.zeros(MEMORY, np.float32)

    def played(self, frame: Audio) -> None:
        self._has_played = True
        self._frames.append(frame)

    def clean(self, audio: Audio) -> Audio:
        if not self._has_played:
            return audio
        audio = np.concatenate([self._leftover, audio])
        size = len(audio) // BLOCK * BLOCK
        near, self._leftover = audio[:size], audio[size:]
        if not size:
            return near
        if len(self._unmatched) < size and self._frames:  # in one go, since each go is dear
            more = self._resampler.feed(np.concatenate(self._frames), RATE)
            self._unmatched = np.concatenate([self._unmatched, more])[-MEMORY:]
            self._frames.clear()
        far, self._unmatched = self._unmatched[:size], self._unmatched[size:]
        far = np.concatenate([far, np.zeros(size - len(far), np.float32)])
        self._played = np.concatenate([self._played, far])[-MEMORY:]
        self._heard = np.concatenate([self._heard, near])[-MEMORY:]
        cancelled = self._canceller.process(near, far) if self.echoing else near
        if level_db(self._played) < AUDIBLE_DB - 20:
            return near
        if (
            level_db(near) > AUDIBLE_DB
            and _resemblance(self._heard[-PROBE:], self._played) > ECHO_CORRELATION
        ):
            if not self.echoing:
                self.echoing = True
                self._canceller.process(self._heard[MEMORY % BLOCK :], self._played[MEMORY % BLOCK :])
            return np.zeros_like(near)  # it is nearly all echo, and the canceller may not have converged
        return cancelled


def _resemblance(probe: Audio, memory: Audio) -> float:
    """The best normalised correlation at any delay, with the lows taken out: any two vowels share those."""
    probe, memory = np.diff(probe), np.diff(memory)
    delays = len(memory) - len(probe) + 1
    spectrum = np.fft.rfft(memory, MEMORY) * np.fft.rfft(probe, MEMORY).conj()
    correlation = np.fft.irfft(spectrum)[:delays]
    total = np.concatenate([[0], np.cumsum(memory.astype(np.float64) ** 2)])
    energy = total[len(probe) :] - total[:delays]
    # The floor keeps stretches of near silence from matching anything.
    return float(np.max(np.abs(correlation) / np.sqrt((energy + 1e-4) * (probe @ probe + 1e-9))))
