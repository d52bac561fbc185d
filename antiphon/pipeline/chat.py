"""A conversation in text alone. It is a call like any other, with no audio model loaded."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.voice.playout import NoOutput

SETTLED = 0.02  # seconds with nobody speaking and nothing owed


@dataclass(frozen=True)
class Exchange:
    """What came of one of the caller's messages."""

    text: str
    tool_calls: list[events.TaskChanged]  # each as it last stood


class Chat:
    def __init__(self, call: Call) -> None:
        self.call = call
        self._said: list[str] = []
        self._tasks: dict[str, events.TaskChanged] = {}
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
        exchange = Exchange(" ".join(self._said), [*self._tasks.values()])
        self._said, self._tasks = [], {}
        return exchange

    def _read(self, event: events.Event) -> None:
        self._changed.set()
        match event:
            case events.FloorChanged(_, holder):
                self._speaking = holder != "nobody"
            case events.AgendaChanged():
                self._owed, self._busy = event.owed, event.busy
            case events.ReplyEnded(heard=heard) if heard.strip():
                self._said.append(heard.strip())
            case events.TaskChanged():
                self._tasks[event.task_id] = event


@asynccontextmanager
async def chat_at(switchboard: Switchboard, call: Call | None = None) -> AsyncIterator[Chat]:
    """The switchboard must have been opened with `text_only`."""
    chat = Chat(call or Call(NoOutput(), "chat"))
    async with switchboard.answer(chat.call):
        await asyncio.sleep(0)  # the mode starts, and asks for its greeting
        yield chat
