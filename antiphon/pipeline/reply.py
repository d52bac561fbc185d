"""A reply: one task that turns a script into a track. Cancelling it stops the LLM and the voice together."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Literal

from antiphon.errors import first_line
from antiphon.events import DraftReady, Failed, ReplyEnded, ReplyStarted, StageEnded, new_id
from antiphon.models.protocols import ModelError
from antiphon.models.scheduler import on_job_start
from antiphon.pipeline.call import Call
from antiphon.pipeline.speaker import Speaker
from antiphon.reasoning.script import Script
from antiphon.voice.audio import silence
from antiphon.voice.playout import Track
from antiphon.voice.speech import Clip, Word

SPACE = Clip(silence(0.1), (Word(" ", 0),))  # between a fixed line and other words


class Reply:
    """It begins as a draft, which nobody can hear and which changes nothing, until `commit`."""

    def __init__(
        self, number: int, script: Script, call: Call, speaker: Speaker, lines: Mapping[str, str]
    ) -> None:
        self.number, self.script = number, script
        self.item_id = new_id("item")
        self.track = Track(number)
        self.committed = False
        self.failure: Exception | None = None
        self._call, self._speaker, self._lines = call, speaker, lines
        self._stages: set[str] = set()
        self._ready = self._held = False
        self._tasks = [call.tasks.create_task(self._produce())]

    @property
    def is_as_written(self) -> bool:
        """Whether the track holds the script and nothing else."""
        return not (self.failure or self._held)

    def commit(self, *, drafted: bool, holding_after: float) -> None:
        self.committed = True
        self._call.publish(ReplyStarted(self._call.clock(), self.number, self.item_id, drafted))
        self._report_failure()
        self._call.playout.play(self.track)
        self._tasks.append(self._call.tasks.create_task(self._hold_the_line(holding_after)))

    def end(self, *, whole: bool) -> None:
        for task in self._tasks:
            task.cancel()
        if self.committed:
            status: Literal["completed", "cancelled", "failed"] = (
                "cancelled" if not whole else "failed" if self.failure else "completed"
            )
            heard, unheard = self.track.heard, self.track.unheard
            self._call.publish(
                ReplyEnded(self._call.clock(), self.number, self.item_id, status, heard, unheard)
            )

    async def _produce(self) -> None:
        try:
            speech = self._speaker.speak(
                self._text(), slack=lambda: self.track.slack, on_phrase=lambda: self._reached("first_phrase")
            )
            async with aclosing(speech):
                async for clip in speech:
                    self._add(clip)
            if self.script.line:
                self._add(*await self._line(self.script.line))
            if not (self.track.heard + self.track.unheard).strip() or not self._ready:
                raise ModelError("The reply held nothing to say")
        except Exception as error:  # a model may be the user's own object
            self.failure = error
            self._report_failure()
            with suppress(Exception):
                self._add(*await self._line(self._lines["apology"]))
        self._add()
        self.track.finish()

    async def _text(self) -> AsyncGenerator[str, None]:
        on_job_start.set(lambda: self._reached("queue"))
        async with aclosing(self.script.text()) as pieces:
            async for piece in pieces:
                self._reached("first_token")
                yield piece

    async def _hold_the_line(self, delay: float) -> None:
        await asyncio.sleep(delay)
        if self._ready:
            return
        with suppress(ModelError):
            clips = await self._speaker.line(self._lines["holding"])
            if not self._ready:
                self._held = True
                for clip in (*clips, SPACE):
                    self.track.add(clip)

    async def _line(self, text: str) -> tuple[Clip, ...]:
        clips = await self._speaker.line(text)
        return (SPACE, *clips) if self._ready else clips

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
