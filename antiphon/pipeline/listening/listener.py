"""The listener: the caller's audio in; voice events, partial and final transcripts out."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from antiphon import events
from antiphon.audio.echo import EchoGuard
from antiphon.audio.incoming import IncomingAudio
from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, Resampler, silence
from antiphon.language.lexicon import load_lexicon
from antiphon.language.values import Style
from antiphon.models.asr.clips import streaming
from antiphon.models.asr.protocol import Hints, Recognition, Utterance
from antiphon.models.protocols import ModelError, VoiceDetector
from antiphon.models.registry import Models
from antiphon.pipeline.call import Call
from antiphon.pipeline.commands import TurnRules
from antiphon.pipeline.listening.turn_sound import TurnSound
from antiphon.pipeline.listening.voice_gate import ONSET, VAD_FRAME, VAD_SECONDS, VoiceGate
from antiphon.reasoning.history import Turn
from antiphon.settings import Settings

PAUSE = 0.08  # the final pass starts after this much silence, long before the turn is judged over
PRE_ROLL = 12  # frames kept from before the voice was noticed; longer pauses shrink to this too
RESET_VAD_AFTER = 5.0  # its state drifts on long stretches without speech
LONGEST_PLAIN_TURN = 180.0
BATCH = RATE // 10
LAST_PASS = 5.0


@dataclass(frozen=True)
class SilenceLasted(events.Event):
    """For as long as `Listener.silence`, counted in the audio itself."""


class Listener:
    def __init__(
        self, call: Call, models: Models, hints: Hints, settings: Settings, clean: IncomingAudio | None = None
    ) -> None:
        """It reads the call's audio, or else `clean`, from which the echo has been removed."""
        self._call, self._models, self.hints, self._settings = call, models, hints, settings
        self._incoming, self._echo = (clean, EchoGuard()) if clean else (call.incoming, call.echo)
        # With a plain timer and no drafts, ASR waits for the timer too, to the nearest frame.
        timer = None if settings.drafts else settings.fixed_silence
        self.gate = VoiceGate(timer - VAD_SECONDS / 2 if timer else PAUSE)
        self.style: Style = ""  # of the value that is expected
        self.turn = TurnSound()
        self.began: float | None = None  # when this turn's first sound came
        self.silence = math.inf
        self.failed = False  # in the latest final pass
        self._rules = TurnRules()
        self._recognition: asyncio.Future[Recognition] = asyncio.Future()
        self._pending = silence(0)  # less than a frame, or frames that the VAD has in hand
        self._time = self._invented = self._began_time = self._paused_time = self._vad_fresh_at = 0.0
        self._pre_roll: deque[Audio] = deque(maxlen=PRE_ROLL)
        self._transcribing: asyncio.Task[str] | None = None

    @cached_property
    def _vad(self) -> VoiceDetector:
        return self._models.detector()  # a call in text has none, and never asks

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        recogniser = streaming(self._models.asr, self._settings, self._models.checker)
        async with recogniser.open(self.hints) as recognition:
            self._recognition.set_result(recognition)
            running = self._call.tasks.create_task(self._run())
            try:
                yield
            finally:
                running.cancel()
                self.forget(was_caller=False)

    async def _run(self) -> None:
        resampler = Resampler(LISTENING_RATE)
        while True:
            audio, ends_at = await self._next_audio()
            clean = self._echo.clean(resampler.feed(audio, RATE))
            self._pending = pending = np.concatenate([self._pending, clean])
            ends_at -= len(pending) / LISTENING_RATE
            if not (whole := len(pending) // VAD_FRAME * VAD_FRAME):
                continue
            frames = pending[:whole].reshape(-1, VAD_FRAME)
            chances = await self._vad.probabilities(frames)
            if self._pending is not pending:  # it has been taken
                continue
            self._pending = pending[whole:]
            if self._rules.ended_by == "silence":
                chances = np.interp(chances, (0, self._rules.threshold, 1.001), (0, ONSET, 1)).tolist()
            for frame, chance in zip(frames, chances, strict=True):
                ends_at += VAD_SECONDS
                self._step(frame, chance, ends_at)

    async def _next_audio(self) -> tuple[Audio, float]:
        """And when it ended. A muted client sends nothing, and the clock must end its turn all the same."""
        incoming = self._incoming
        for_a_frame = max((VAD_FRAME - len(self._pending)) * RATE // LISTENING_RATE, 1)
        while incoming.unread < for_a_frame or self._rules.ended_by == "client":
            incoming.arrived.clear()
            limit = min(0.25 + 1.5 * incoming.last_piece_seconds, 1.0)
            in_a_turn = self._rules.ended_by != "client" and (self.gate.speaking or self.silence < math.inf)
            try:
                await asyncio.wait_for(incoming.arrived.wait(), limit if in_a_turn else None)
            except TimeoutError:
                self._invented += limit
                return np.concatenate([incoming.take(BATCH), silence(limit)]), self._call.clock()
        return incoming.take(BATCH), incoming.last_arrived_at - incoming.unread / RATE

    def _step(self, frame: Audio, chance: float, arrived: float) -> None:
        # The gate counts in audio time, which runs ahead when a client sends a recording all at once.
        self._time += VAD_SECONDS
        publish, lag, was_speaking = self._call.publish, arrived - self._time, self.gate.speaking
        change = self.gate.step(frame, chance, self._time)
        if was_speaking:
            self.turn.add(frame, self._time - self.gate.last_sound)
        else:
            self._pre_roll.append(frame)
        match change:
            case events.SoundStarted(at):
                publish(events.SoundStarted(at + lag))
            case events.VoiceStarted(at):
                utterance = self.turn.utterance = self.turn.utterance or self._recognition.result().begin()
                self.turn.add(np.concatenate(self._pre_roll))
                self._pre_roll.clear()
                self._transcribe(self._follow_partials(utterance) if self._settings.partials else None)
                if self.began is None:
                    self.began, self._began_time = at + lag, at
                publish(events.VoiceStarted(at + lag, at - self._invented))
            case events.VoicePaused(at):
                may_wait = not (self.gate.agent_speaking or self._rules.plain or self._settings.fixed_silence)
                self._transcribe(
                    self._final(self.turn, replace(self._hints_now(urgent=True), may_wait=may_wait))
                )
                self._paused_time = at
                publish(events.VoicePaused(at + lag, at - self._invented))
        paused_for = 0 if self.gate.speaking else self._time - self._paused_time
        too_long = self._time - self._began_time > LONGEST_PLAIN_TURN
        if self.silence < math.inf and (too_long or (paused_for >= self.silence and not self.gate.speaking)):
            publish(SilenceLasted(self._call.clock()))
        if chance > 0.15:
            self._vad_fresh_at = self._time
        elif self._time - self._vad_fresh_at > RESET_VAD_AFTER:
            self._vad_fresh_at = self._time
            self._vad.reset()

    def _transcribe(self, work: Coroutine[Any, Any, str] | None) -> None:
        if self._transcribing:
            self._transcribing.cancel()
        self._transcribing = self._call.tasks.create_task(work) if work else None

    def _hints_now(self, *, urgent: bool) -> Hints:
        hints = replace(self.hints, voiced=self.gate.voiced, urgent=urgent, style=self.style)
        if not self.gate.agent_speaking:
            return hints
        # Whisper reads a lone "uh-huh" as almost anything, unless warned. These words decide whether the
        # agent must stop, so they cannot wait for it.
        expected = load_lexicon(hints.language).heard_over_the_agent
        return replace(hints, vocabulary=(*hints.vocabulary, *expected), urgent=True)

    async def _follow_partials(self, utterance: Utterance) -> str:
        with suppress(ModelError):  # the final pass will report it
            async for text, seconds in utterance.partials(lambda: self._hints_now(urgent=False)):
                now = self._call.clock()
                self._call.publish(events.WorkedAhead(now, "partial", now - seconds))
                self._call.publish(events.Partial(now, text))
        return ""

    async def _final(self, turn: TurnSound, hints: Hints) -> str:
        publish, clock, text = self._call.publish, self._call.clock, ""
        publish(events.StageEnded(clock(), "end_of_turn"))
        try:
            text = await turn.utterance.final(hints) if turn.utterance and turn.pieces else ""
            self.failed = False
        except ModelError as error:
            publish(events.Failed(clock(), f"Speech recognition failed: {error}"))
            self.failed = True
        publish(events.StageEnded(clock(), "asr"))
        if turn is self.turn:
            finished = turn.utterance.finished if turn.utterance else 0.5
            publish(events.Heard(clock(), text, self.gate.faint, self.gate.fade_db, finished))
        return text

    def forget(self, was_caller: bool) -> None:
        """The turn is over: what comes next starts a new one."""
        self._transcribe(None)
        self.turn.close()
        self._start_turn(was_caller)

    def _start_turn(self, was_caller: bool) -> None:
        self.turn, self.began, self.silence = TurnSound(), None, math.inf
        self.gate.forget(was_caller)

    async def last_turn(self) -> Turn | None:
        """What the caller had finished saying when the call ended, if no turn was made of it."""
        utterance, began = self.turn.utterance, self.began
        if not utterance or began is None or self.gate.speaking or self._incoming.unread > BATCH:
            return None
        with suppress(ModelError, TimeoutError):
            if text := await asyncio.wait_for(utterance.final(self._hints_now(urgent=True)), LAST_PASS):
                return Turn(text, began, self._call.clock(), faint=self.gate.faint)
        return None

    # The rest is for turns that a length of silence or the client ends.

    def follow(self, rules: TurnRules) -> None:
        self._rules = rules
        self.silence = self.silence if rules.plain else math.inf
        padding = round(rules.padding / VAD_SECONDS) + 2  # a voice is noticed in its second frame
        self._pre_roll = deque(self._pre_roll, padding if rules.ended_by == "silence" else PRE_ROLL)
        self._incoming.arrived.set()

    def detach(self) -> tuple[TurnSound, asyncio.Task[str]]:
        """Ends the turn, and leaves its final pass running."""
        if self.gate.speaking:
            self._transcribe(self._final(self.turn, self._hints_now(urgent=True)))
        assert self._transcribing
        detached, self._transcribing = (self.turn, self._transcribing), None
        self._start_turn(was_caller=True)
        return detached

    def take(self, until: int) -> tuple[Audio, Audio]:
        """Ends the turn at that sample, and gives up what has been heard, at 16 kHz, and what has not."""
        heard = np.concatenate([self.turn.audio, *self._pre_roll, self._pending])
        unread = self._incoming.take(self._incoming.unread - (self._incoming.received - until))
        self._time += len(unread) / RATE + len(self._pending) / LISTENING_RATE
        self._pending = silence(0)
        self._pre_roll.clear()
        self.forget(was_caller=False)
        return heard, unread

    def read_recording(self, heard: Audio, unread: Audio) -> tuple[TurnSound, asyncio.Task[str]]:
        async def read() -> str:
            turn.utterance = (await asyncio.shield(self._recognition)).begin()
            voiced = await turn.add_recording(self._models.detector(), heard, unread)
            return await self._final(turn, replace(self.hints, voiced=voiced))

        turn = TurnSound()
        return turn, self._call.tasks.create_task(read())
