"""The listener: the caller's audio in; voice events, partial and final transcripts out."""

import asyncio
from collections import deque

import numpy as np

from antiphon.errors import AntiphonError
from antiphon.events import (
    Clock,
    Failed,
    Heard,
    Partial,
    Publish,
    SoundStarted,
    StageEnded,
    VoicePaused,
    VoiceStarted,
    WorkedAhead,
)
from antiphon.models.protocols import Hints, ModelError, Recogniser, VoiceDetector
from antiphon.pipeline.patience import trailing_digits
from antiphon.pipeline.transcript import Transcript
from antiphon.pipeline.voice_gate import VAD_FRAME, VAD_SECONDS, VoiceGate
from antiphon.settings import Settings
from antiphon.voice.audio import LISTENING_RATE, RATE, Audio, Resampler, silence
from antiphon.voice.echo import EchoGuard
from antiphon.voice.lexicon import load_lexicon

PAUSE = 0.08  # the final pass starts after this much silence, long before the turn is judged over
PRE_ROLL = 12  # frames kept from before the voice was noticed; longer pauses shrink to this too
FIRST_PARTIAL, BETWEEN_PARTIALS = 0.75, 0.3  # the rest leaves the processor to the LLM's prefill
RESET_VAD_AFTER = 5.0  # its state drifts on long stretches without speech
LONGEST_BACKLOG = 330 * RATE  # the Realtime API's largest append
BATCH = RATE // 10


class Listener:
    def __init__(
        self,
        vad: VoiceDetector,
        asr: Recogniser,
        hints: Hints,
        settings: Settings,
        echo: EchoGuard,
        clock: Clock,
        publish: Publish,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._vad, self._asr, self._hints, self._echo = vad, asr, hints, echo
        self._clock, self._publish, self._tasks = clock, publish, tasks
        self._partials = settings.partials
        self._lexicon, self._dictating = load_lexicon(settings.language), False
        # With a plain timer and no drafts, ASR waits for the timer too, to the nearest frame.
        timer = None if settings.drafts else settings.fixed_silence
        self.gate = VoiceGate(timer - VAD_SECONDS / 2 if timer else PAUSE)
        self.transcript = Transcript(asr, hints, tasks)
        self._backlog: Audio = silence(0)
        self._arrived = asyncio.Event()
        self._arrived_at = self._time = self._vad_fresh_at = self._piece_seconds = 0.0
        self._pre_roll: deque[Audio] = deque(maxlen=PRE_ROLL)
        self._transcribing: asyncio.Task[None] | None = None

    def hear(self, audio: Audio) -> None:
        if len(self._backlog) + len(audio) > LONGEST_BACKLOG:
            raise AntiphonError("Audio is arriving much faster than it can be heard; this piece was dropped")
        self._backlog = np.concatenate([self._backlog, audio])
        self._arrived_at, self._piece_seconds = self._clock(), len(audio) / RATE
        self._arrived.set()

    def forget(self, was_caller: bool) -> None:
        """The turn is over: what comes next starts a new one."""
        self._stop_transcribing()
        self._dictating = False
        self.gate.forget(was_caller)
        self.transcript.close()
        self.transcript = Transcript(self._asr, self._hints, self._tasks)

    async def run(self) -> None:
        resampler, pending = Resampler(LISTENING_RATE), silence(0)
        while True:
            await self._wait_for_audio()
            audio, self._backlog = self._backlog[:BATCH], self._backlog[BATCH:]
            ends_at = self._arrived_at - len(self._backlog) / RATE
            pending = np.concatenate([pending, self._echo.clean(resampler.feed(audio, RATE))])
            whole = len(pending) // VAD_FRAME * VAD_FRAME
            frames, pending = pending[:whole].reshape(-1, VAD_FRAME), pending[whole:]
            if not whole:
                continue
            ends_at -= len(pending) / LISTENING_RATE + len(frames) * VAD_SECONDS
            for frame, chance in zip(frames, await self._vad.probabilities(frames), strict=True):
                ends_at += VAD_SECONDS
                self._step(frame, chance, ends_at)

    async def _wait_for_audio(self) -> None:
        """A muted or broken client sends nothing, and the clock must end its turn all the same."""
        while not len(self._backlog):
            self._arrived.clear()
            limit = min(0.25 + 1.5 * self._piece_seconds, 1.0)
            try:
                async with asyncio.timeout(limit if self.gate.speaking else None):
                    await self._arrived.wait()
            except TimeoutError:
                self.hear(silence(limit))

    def _step(self, frame: Audio, chance: float, arrived: float) -> None:
        # The gate counts in audio time, which runs ahead when a client sends a recording all at once.
        self._time += VAD_SECONDS
        if self.gate.speaking:
            self.transcript.add(frame)
        else:
            self._pre_roll.append(frame)
        match self.gate.step(frame, chance, self._time):
            case SoundStarted(at):
                self._publish(SoundStarted(arrived + at - self._time))
            case VoiceStarted(at):
                self.transcript.add(*self._pre_roll)
                self._pre_roll.clear()
                self._stop_transcribing()
                if self._partials:
                    self._transcribing = self._tasks.create_task(self._transcribe_partials())
                self._publish(VoiceStarted(arrived + at - self._time))
            case VoicePaused(at):
                self._stop_transcribing()
                self._transcribing = self._tasks.create_task(self._transcribe_final())
                self._publish(VoicePaused(arrived + at - self._time))
        if chance > 0.15:
            self._vad_fresh_at = self._time
        elif self._time - self._vad_fresh_at > RESET_VAD_AFTER:
            self._vad_fresh_at = self._time
            self._vad.reset()

    def _stop_transcribing(self) -> None:
        if self._transcribing:
            self._transcribing.cancel()

    async def _text(self, *, urgent: bool) -> str:
        vocabulary = self._hints.vocabulary
        if self.gate.agent_speaking:  # Whisper reads a lone "uh-huh" as almost anything, unless warned
            vocabulary += tuple(self._lexicon.heard_over_the_agent)
        hints = Hints(self._hints.language, vocabulary, self.gate.voiced, urgent, self._dictating)
        text = await self.transcript.text(hints)
        self._dictating = trailing_digits(text, self._lexicon) >= 3 if text else self._dictating
        return text

    async def _transcribe_partials(self) -> None:
        await asyncio.sleep(
            BETWEEN_PARTIALS if len(self.transcript.audio) > LISTENING_RATE else FIRST_PARTIAL
        )
        while True:
            since = self._clock()
            try:
                # Over the agent, the words decide whether it must stop, so they cannot wait for it.
                text = await self._text(urgent=self.gate.agent_speaking)
            except ModelError:
                return  # the final pass will report it
            self._publish(WorkedAhead(self._clock(), "partial", since))
            self._publish(Partial(self._clock(), text))
            await asyncio.sleep(max(BETWEEN_PARTIALS, self._clock() - since))

    async def _transcribe_final(self) -> None:
        self._publish(StageEnded(self._clock(), "end_of_turn"))
        try:
            text = await self._text(urgent=True)
        except ModelError as error:
            self._publish(Failed(self._clock(), f"Speech recognition failed: {error}"))
            text = ""
        self._publish(StageEnded(self._clock(), "asr"))
        self._publish(Heard(self._clock(), text, self.gate.faint, self.gate.fade_db))
