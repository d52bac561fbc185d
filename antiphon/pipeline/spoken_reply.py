"""A script in a voice. It is one task, so cancelling it stops the LLM and the voice together."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from antiphon.audio.samples import FRAME_SECONDS, RATE, Audio, silence
from antiphon.errors import first_line
from antiphon.events import (
    DraftReady,
    Failed,
    StageEnded,
)
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.scheduler import on_job_start
from antiphon.pipeline.call import Call
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.reply import Reply
from antiphon.reasoning.reply_options import ReplyOptions
from antiphon.reasoning.script import Played, Script
from antiphon.usage import Meter, current_meter
from antiphon.voice.speech import Clip, Word
from antiphon.voice.word_timer import WordTimer

LONGEST_OWN_SPEECH = 300  # seconds
SPACE = Clip(silence(0.1), (Word(" ", 0),))  # between a fixed line and other words


class SpokenReply(Reply):
    def __init__(
        self, number: int, script: Script, call: Call, prepared: PreparedAgent, options: ReplyOptions
    ) -> None:
        super().__init__(number, script, call, options)
        self._prepared, self._lines = prepared, prepared.lexicon.lines
        self._stages: set[str] = set()
        self._ready = False
        self._meter = Meter(call.meter)
        self._tasks = [call.tasks.create_task(self._produce())]

    def commit(self, *, drafted: bool = False) -> None:
        super().commit(drafted=drafted)
        self._report_failure()
        self._tasks.append(self._call.tasks.create_task(self._hold_the_line()))

    def end(self, *, whole: bool) -> Played:
        for task in self._tasks:
            task.cancel()
        if not self.committed:
            self._meter.waste()
        return super().end(whole=whole)

    async def _produce(self) -> None:
        current_meter.set(self._meter)
        try:
            async with aclosing(self._text()) as text:
                await (self._relay(text) if self.script.voiced else self._speak(text))
            if self.script.line:
                await self._say(self.script.line)
            said = self._ready and (self.track.heard + self.track.unheard).strip()
            if not (said or self.script.calls):
                raise ModelError("The reply held nothing to say")
        except Exception as error:  # a model may be the user's own object
            self.failure, self._script_to = error, len(self.track.heard + self.track.unheard)
            self._report_failure()
            with suppress(Exception):
                await self._say(self._lines["apology"])
        self._add()
        self.track.finish()

    async def _speak(self, text: AsyncIterator[str]) -> None:
        speech = self._prepared.speaker.speak(
            text if self.options.speed == 1 else _led_by(f"[SPEED:{self.options.speed:.2f}]", text),
            slack=lambda: self.track.slack,
            on_phrase=lambda: self._reached("first_phrase"),
        )
        async with aclosing(speech):
            async for clip in speech:
                self._add(clip)

    async def _relay(self, text: AsyncIterator[str]) -> None:
        """Plays the model's own voice, or uses ours if it has sent only text."""
        timer, seconds = WordTimer(), 0.0

        def add(audio: Audio) -> None:
            nonlocal seconds
            start, seconds = seconds, seconds + len(audio) / RATE
            if seconds > LONGEST_OWN_SPEECH:
                raise ModelError(f"The model's reply went on for more than {LONGEST_OWN_SPEECH} s")
            self._add(Clip(audio, timer.due(start, seconds)))

        self.script.on_sound = add
        async for piece in text:
            timer.waiting += piece
        if self.script.line:  # it was stopped, and the rest of its text has no sound
            return
        if seconds:
            self._add(Clip(silence(FRAME_SECONDS), timer.rest()))
        else:
            await self._speak(_led_by("".join(self.script.pieces)))

    async def _text(self) -> AsyncGenerator[str, None]:
        on_job_start.set(lambda: self._reached("queue"))
        async with aclosing(self.script.text()) as pieces:
            async for piece in pieces:
                self._reached("first_token")
                yield piece

    async def _hold_the_line(self) -> None:
        await asyncio.sleep(self._prepared.settings.holding_after)
        if self._ready:
            return
        with suppress(ModelError):
            clips = await self._prepared.speaker.line(self._lines["holding"])
            if not self._ready:
                for clip in (*clips, SPACE):
                    self.track.add(clip)
                self._script_from = len(self.track.heard + self.track.unheard)

    async def _say(self, line: str) -> None:
        clips = await self._prepared.speaker.line(line)
        self._add(*((SPACE, *clips) if self._ready else clips))

    def _add(self, *clips: Clip) -> None:
        for clip in clips:
            self.track.add(clip)
        if not self._ready:
            self._ready = True
            self._call.publish(DraftReady(self._call.clock(), self.number))

    def _reached(self, stage: str) -> None:
        if stage not in self._stages and not self._ready:
            self._stages.add(stage)
            self._call.publish(StageEnded(self._call.clock(), stage))

    def _report_failure(self) -> None:
        if self.committed and self.failure:
            self._call.publish(Failed(self._call.clock(), first_line(self.failure)))


async def _led_by(opening: str, rest: AsyncIterator[str] | None = None) -> AsyncIterator[str]:
    yield opening
    if rest:
        async for piece in rest:
            yield piece
