"""A conversation in text alone. It is a call like any other, with no audio model loaded."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.tools import ToolUse
from antiphon.voice.playout import NoOutput

SETTLED = 0.02  # seconds with nobody speaking and nothing owed


@dataclass(frozen=True)
class Exchange:
    """What came of one of the caller's messages."""

    text: str
    tool_calls: list[ToolUse]  # each as it last stood
    read_back: str | None  # the question that awaits their yes
    problems: list[str]  # with the models


class Chat:
    def __init__(self, call: Call) -> None:
        self.call = call
        self._said: list[str] = []
        self._problems: list[str] = []
        self._tasks: dict[str, ToolUse] = {}
        self._last_reply = ""
        self._speaking = self._owed = self._busy = False
        self._changed = asyncio.Event()
        call.subscribe(self._read)

    async def send(self, text: str) -> Exchange:
        self.type(text)
        return await self.listen()

    def type(self, text: str) -> None:
        if self.call.ended.is_set():
            raise AntiphonError(f"The conversation is over: {self.call.info.end_reason}")
        self.call.publish(events.Typed(self.call.clock(), events.new_id("item"), text))
        self.call.publish(events.ReplyRequested(self.call.clock()))

    async def listen(self, *, through_work: bool = True) -> Exchange:
        """Waits until it is the caller's turn, and returns all that has happened since the last time."""
        while not self.call.ended.is_set():
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), SETTLED)
            except TimeoutError:
                if not (self._speaking or self._owed or (self._busy and through_work)):
                    break
        asks = any(use.status == "awaiting_consent" for use in self.call.info.tool_calls)
        read_back = self._last_reply if asks else None
        exchange = Exchange(" ".join(self._said), [*self._tasks.values()], read_back, self._problems)
        self._said, self._tasks, self._problems = [], {}, []
        return exchange

    def _read(self, event: events.Event) -> None:
        self._changed.set()
        match event:
            case events.FloorChanged(_, holder):
                self._speaking = holder != "nobody"
            case events.AgendaChanged():
                self._owed, self._busy = event.owed, event.busy
            case events.ReplyEnded(heard=heard) if heard.strip():
                self._last_reply = heard.strip()
                self._said.append(self._last_reply)
            case events.TaskChanged(_, task_id, tool, status, _, message, arguments):
                self._tasks[task_id] = ToolUse(tool, arguments, status, message)
            case events.Failed(_, message):
                self._problems.append(message)


@asynccontextmanager
async def chat_at(switchboard: Switchboard, call: Call | None = None) -> AsyncIterator[Chat]:
    chat, failure = Chat(call or Call(NoOutput(), "chat")), None
    async with switchboard.answer(chat.call):
        await asyncio.sleep(0)  # the mode starts, and asks for its greeting
        try:
            yield chat
        except BaseException as error:  # the call would take it for its own failure, and only log it
            failure = error
    if failure:
        raise failure
