"""Rings someone with one question, whose answer is under the same rules as any consent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Protocol

from antiphon import events
from antiphon.agent import Agent
from antiphon.phone.lines import call_on, check_can_dial, hang_up_when_over
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.dispatcher import SAID_NO
from antiphon.reasoning.remote_reasoner import APPROVAL
from antiphon.transport.line import Carrier, Line
from antiphon.voice.markers import without_markers

FOR_A_HELLO, TO_ANSWER, TO_TAKE_LEAVE = 1.0, 120, 5


class Exchange(Protocol):
    switchboard: Switchboard

    @property
    def carrier(self) -> Carrier: ...


class Answer:
    def __init__(self, line: Line, call: Call, *, at_once: bool) -> None:
        self.line, self.call, self._at_once = line, call, at_once
        self.is_yes = self.is_no = False
        self._voice_began = 0.0

    def mode(self, call: Call, prepared: PreparedAgent) -> Mode:
        models = prepared.models
        models = replace(
            models, reasoner=models.reasoner or models.talker, reasoner_was_chosen=True, remote_agents=None
        )
        agent = Agent(
            instructions="You have phoned someone with one question. Be brief.", lines=prepared.agent.lines
        )
        prepared = replace(prepared, agent=agent, models=models, tools=[], knowledge=None)
        conversation = prepared.conversation(call)[0]
        self._work = conversation.work
        call.subscribe(self._read)
        return Cascade(call, prepared, conversation)

    async def get(self, line: str, parts: dict[str, str]) -> None:
        work = self._work
        while not self.line.answered:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await asyncio.sleep(FOR_A_HELLO)
        work.awaited.add(task := work.tasks.add(APPROVAL, {}))
        work.consent.ask(task, without_markers(work.lines[line].format(**parts)))
        await task.finished.wait()
        self.is_yes, self.is_no = task.status == "done", task.message == SAID_NO

    def _read(self, event: events.Event) -> None:
        """Being put through can be undone, so a plain yes to it need not be followed by quiet."""
        if isinstance(event, events.VoiceStarted):
            self._voice_began = event.at
        elif self._at_once and isinstance(event, events.Heard) and (question := self._work.consent.question):
            follows = question.played_at is not None and question.played_at <= self._voice_began
            if follows and not event.faint and self._work.lexicon.is_yes(event.text):
                self._work.tasks.start(question.task)


@asynccontextmanager
async def asked(
    exchange: Exchange, target: str, question: str, *, at_once: bool = False, **parts: str
) -> AsyncIterator[Answer]:
    """`question` names a fixed line. Their line stays open for the length of the block."""
    switchboard, settings = exchange.switchboard, exchange.switchboard.settings
    check_can_dial(settings)
    failure = None
    with switchboard.admit():
        line = await exchange.carrier.dial(target, ring_for=settings.ring_for)
        answer = Answer(line, call := call_on(line, {"to": target}), at_once=at_once)
        try:
            async with switchboard.answer(call, answer.mode, line.hang_up):
                waits = [
                    call.tasks.create_task(wait) for wait in (answer.get(question, parts), call.ended.wait())
                ]
                await asyncio.wait(
                    waits, timeout=settings.ring_for + TO_ANSWER, return_when=asyncio.FIRST_COMPLETED
                )
                try:
                    yield answer
                except BaseException as error:  # the call would take it for its own failure
                    failure = error
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(call.ended.wait(), TO_TAKE_LEAVE * (not at_once))
                    call.end("agent_hung_up")
                    await hang_up_when_over(call, line)
        finally:
            await line.hang_up()
    if failure:
        raise failure
