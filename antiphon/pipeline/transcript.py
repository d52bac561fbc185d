"""One turn's audio and words, of any length."""

import asyncio

import numpy as np

from antiphon.models.protocols import Hints, ModelError, Recogniser
from antiphon.pipeline.voice_gate import VAD_SECONDS
from antiphon.voice.audio import Audio

# Each pass reads the whole open stretch again, so a long one is settled at its quietest moment.
LONGEST_STRETCH, EARLIEST_CUT, LATEST_CUT = (round(seconds / VAD_SECONDS) for seconds in (13, 7, 11.5))


class Transcript:
    def __init__(self, asr: Recogniser, hints: Hints, tasks: asyncio.TaskGroup) -> None:
        self._asr, self._hints, self._tasks = asr, hints, tasks
        self._frames: list[Audio] = []
        self._settled: list[asyncio.Task[str | ModelError]] = []

    @property
    def audio(self) -> Audio:
        return np.concatenate([np.zeros(0, np.float32), *self._frames])

    def add(self, *frames: Audio) -> None:
        self._frames += frames
        if len(self._frames) > LONGEST_STRETCH:
            energy = np.convolve(np.square(self._frames).sum(axis=1), np.ones(5), "same")
            cut = EARLIEST_CUT + int(np.argmin(energy[EARLIEST_CUT:LATEST_CUT]))
            head, self._frames = np.concatenate(self._frames[:cut]), self._frames[cut:]
            self._settled.append(self._tasks.create_task(self._settle(head)))

    async def text(self, hints: Hints) -> str:
        settled, audio = list(self._settled), self.audio
        words = []
        for task in settled:
            if isinstance(stretch := await asyncio.shield(task), ModelError):
                raise stretch
            words.append(stretch)
        words.append(await self._asr.transcribe(audio, hints))
        return " ".join(filter(None, words))

    def close(self) -> None:
        for task in self._settled:
            task.cancel()

    async def _settle(self, audio: Audio) -> str | ModelError:
        try:
            return await self._asr.transcribe(audio, self._hints)
        except ModelError as error:
            return error  # for whoever wants the text: raised here, it would end the call
