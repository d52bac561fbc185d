"""What its owner, or one of its tools, can do to a live call."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.phone.destinations import destination
from antiphon.phone.errand_call import ErrandCall
from antiphon.phone.lines import LAST_WORD
from antiphon.phone.progress import Progress
from antiphon.phone.three_way import ThreeWay
from antiphon.pipeline.call import Call
from antiphon.reasoning.tools import ToolContext
from antiphon.records.placed import Conflict
from antiphon.settings import Settings
from antiphon.transport.line import Line

TO_FINISH_SPEAKING = 20


@dataclass
class CallControl:
    """It is the call's `telephone`."""

    call: Call
    settings: Settings
    call_out: Callable[[str, str, str, ToolContext], Awaitable[str]]
    call_later: Callable[[str, str, str, datetime, str], Awaitable[None]]
    three_way: ThreeWay
    progress: Progress
    line: Line | None = None
    errand: ErrandCall | None = None
    _quiet: asyncio.Event = field(default_factory=asyncio.Event)  # neither side is speaking, or about to

    def show_incoming(self) -> None:
        """Shows a call that came in, by any transport, until it ends."""
        self._quiet.set()
        self.progress.line_moved("connected")
        if line := self.line:
            line.watchers.append(lambda state: None if line.end else self.progress.line_moved(state))
        self.call.subscribe(self._read)

    @contextmanager
    def as_errand(self) -> Iterator[ErrandCall]:
        if not self.errand:
            raise Conflict(f"{self.call.id} was not placed with a goal, so it has no owner to hear from")
        with _as_conflict():
            yield self.errand

    async def transfer(self, to: str | None = None, *, by_hand: bool = False) -> None:
        """Raises AntiphonError if it fails, and then the call goes on."""
        if not self.line:
            raise Conflict("Only a telephone call can be transferred")
        if not (number := to or self.settings.transfer_to):
            raise AntiphonError("Name a number to transfer to, or set transfer_to")
        target = await asyncio.to_thread(destination, number, self.settings, by_hand=by_hand or not to)
        with _as_conflict():
            if self.errand:
                return await self.errand.transfer(target)
            with suppress(TimeoutError):
                async with asyncio.timeout(TO_FINISH_SPEAKING):
                    while await self._quiet.wait():
                        await asyncio.sleep(LAST_WORD)
                        if self._quiet.is_set():
                            break
            await self.line.transfer(target)

    async def bring_in(self, why: str) -> str:
        return await self.three_way.bring_in(self.errand, why)

    async def join(self, to: str | None, *, by_hand: bool) -> None:
        with self.as_errand() as errand:
            errand.check_with_a_person()
        await self.three_way.join(errand, to, by_hand=by_hand)

    def _read(self, event: events.Event) -> None:
        self.progress.read(event)
        match event:
            case events.FloorChanged(_, holder):
                self._quiet.set() if holder == "nobody" else self._quiet.clear()
            case events.CallEnded(_, reason):
                self.progress.close({"type": "ended", "reason": reason})


@contextmanager
def _as_conflict() -> Iterator[None]:
    try:
        yield
    except AntiphonError as error:
        raise Conflict(str(error)) from None
