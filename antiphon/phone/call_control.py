"""What its owner, or one of its tools, can do to a live call."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.language.lexicon import load_lexicon
from antiphon.phone.asking import Exchange
from antiphon.phone.destinations import destination
from antiphon.phone.errand_call import ErrandCall
from antiphon.phone.lines import LAST_WORD
from antiphon.phone.progress import Progress
from antiphon.phone.three_way import WANTS_THE_OWNER, bring_in
from antiphon.pipeline.call import Call
from antiphon.reasoning.agreement import SURE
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
    exchange: Exchange
    progress: Progress
    line: Line | None = None
    errand: ErrandCall | None = None
    _quiet: asyncio.Event = field(default_factory=asyncio.Event)  # neither side is speaking, or about to

    _is_joining: bool = False
    _was_demanded: bool = False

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
        return await (await self._joining(None, why))

    async def join(self, to: str | None = None, why: str = "", *, by_hand: bool = False) -> None:
        """For an errand. It returns once they are being rung."""
        with self.as_errand() as errand:
            errand.check_connected()
            if not errand.is_with_a_person:
                raise AntiphonError("No person is on the line yet")
        joining = await self._joining(to, f"{errand.goal} {why}".strip(), by_hand=by_hand)

        async def see_through() -> None:
            errand.say(self._lines["getting_them"])
            try:
                errand.say(await joining)
            except AntiphonError as error:
                self.call.publish(events.Failed(self.call.clock(), f"Nobody could be brought in: {error}"))
                errand.say(self._lines["failed"])

        self.call.tasks.create_task(see_through())

    async def _joining(self, to: str | None, why: str, *, by_hand: bool = False) -> Awaitable[str]:
        """Raises at once if it cannot be tried. The rest gives what to say afterwards."""
        call, settings = self.call, self.settings
        if not (number := to or settings.owner_number or settings.transfer_to):
            raise AntiphonError("Name a number to bring in, or set owner_number")
        target = await asyncio.to_thread(destination, number, settings, by_hand=by_hand, is_owners=not to)
        if self._is_joining or (settings.mode != "cascade" and not self.errand):
            raise Conflict(
                "Someone is already being brought in" if self._is_joining else "Only the cascade can"
            )
        self._is_joining, who = True, self.line.remote if self.line else self._lines["someone"]

        async def joining() -> str:
            try:
                if await bring_in(self.exchange, call, target, who, why):
                    return self._lines["back_on_the_line"]
            finally:
                self._is_joining = False
            assert call.info.between_calls
            await call.info.between_calls.tell_owner(
                self._lines["call_them_back"].format(who=who, why=why), call.id
            )
            return self._lines["will_call_back" if self.line else "left_a_message"]

        return joining()

    def join_on_demand(self, event: events.Event) -> None:
        """Brings the owner into an errand when the other side insists, once."""

        async def weigh(errand: ErrandCall, words: str) -> None:
            if await errand.odds(WANTS_THE_OWNER, words) >= SURE and not self._was_demanded:
                self._was_demanded = True
                with suppress(AntiphonError):
                    await self.join(why=self._lines["they_said"].format(words=words))

        if isinstance(event, events.TurnCommitted) and self.errand and self.errand.is_with_a_person:  # noqa: SIM102
            if self.call.is_live and not (self._was_demanded or self._is_joining):
                self.call.tasks.create_task(weigh(self.errand, event.text))

    @property
    def _lines(self) -> Mapping[str, str]:
        return load_lexicon(self.call.secrets.language).lines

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
