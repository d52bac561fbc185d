"""Brings a second person into a call. They are briefed on a line of their own, and joined on a yes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import numpy as np

from antiphon.audio.samples import FRAME, Audio, silence
from antiphon.errors import AntiphonError
from antiphon.events import Event, Failed, Joining, TurnCommitted
from antiphon.language.lexicon import load_lexicon
from antiphon.phone.asking import Exchange, asked
from antiphon.phone.destinations import destination
from antiphon.phone.errand_call import ErrandCall
from antiphon.pipeline.call import Call
from antiphon.reasoning.judge import SURE, Test
from antiphon.records.placed import Conflict
from antiphon.transport.line import Line

WANTS_THE_OWNER = Test(
    "An assistant has phoned an office for its client, and a clerk says this. Does the clerk insist on "
    "speaking to the client in person? Answer yes or no. Asking for a fact about the client is a no.",
    (
        ("I can only discuss this with the account holder.", True),
        ("What is the account holder's date of birth?", False),
        ("Who am I speaking to?", False),
        ("Is she there? I need to hear it from her directly.", True),
        ("Let me put you through to my colleague.", False),
        ("We can't take that from a third party. Put him on, please.", True),
        ("He will get a letter next week.", False),
    ),
)


class ThreeWay:
    """One call's. It brings in one person at a time."""

    def __init__(self, exchange: Exchange, call: Call, line: Line | None) -> None:
        self._exchange, self._call, self._line = exchange, call, line
        self._is_joining = self._was_demanded = False

    async def bring_in(self, errand: ErrandCall | None, why: str) -> str:
        return await (await self._joining(errand, None, why))

    async def join(self, errand: ErrandCall, to: str | None, why: str = "", *, by_hand: bool = False) -> None:
        """It returns once they are being rung."""
        joining = await self._joining(errand, to, f"{errand.goal} {why}".strip(), by_hand=by_hand)

        async def see_through() -> None:
            errand.say(self._lines["getting_them"])
            try:
                errand.say(await joining)
            except AntiphonError as error:
                self._call.publish(Failed(self._call.clock(), f"Nobody could be brought in: {error}"))
                errand.say(self._lines["failed"])

        self._call.tasks.create_task(see_through())

    def join_on_demand(self, errand: ErrandCall, event: Event) -> None:
        """Brings the owner into an errand when the other side insists, once."""

        async def weigh(words: str) -> None:
            if await errand.odds(WANTS_THE_OWNER, words) >= SURE and not self._was_demanded:
                self._was_demanded = True
                with suppress(AntiphonError):
                    errand.check_with_a_person()
                    await self.join(errand, None, self._lines["they_said"].format(words=words))

        is_free = not (self._was_demanded or self._is_joining)
        if isinstance(event, TurnCommitted) and errand.is_with_a_person and self._call.is_live and is_free:
            self._call.tasks.create_task(weigh(event.text))

    async def _joining(
        self, errand: ErrandCall | None, to: str | None, why: str, *, by_hand: bool = False
    ) -> Awaitable[str]:
        """Raises at once if it cannot be tried. The rest gives what to say afterwards."""
        call, settings = self._call, self._exchange.switchboard.settings
        if not (number := to or settings.owner_number or settings.transfer_to):
            raise AntiphonError("Name a number to bring in, or set owner_number")
        target = await asyncio.to_thread(destination, number, settings, by_hand=by_hand, is_owners=not to)
        if self._is_joining:
            raise Conflict("Someone is already being brought in")
        if settings.mode != "cascade" and not errand:
            raise Conflict("Only the cascade can")
        self._is_joining, who = True, self._line.remote if self._line else self._lines["someone"]

        async def joining() -> str:
            try:
                if await _brief_and_join(self._exchange, call, target, who, why):
                    return self._lines["back_on_the_line"]
            finally:
                self._is_joining = False
            assert call.info.between_calls
            await call.info.between_calls.tell_owner(
                self._lines["call_them_back"].format(who=who, why=why), call.id
            )
            return self._lines["will_call_back" if self._line else "left_a_message"]

        return joining()

    @property
    def _lines(self) -> Mapping[str, str]:
        return load_lexicon(self._call.secrets.language).lines


async def _brief_and_join(exchange: Exchange, call: Call, target: str, who: str, why: str) -> bool:
    """Returns when they have left, or have not come. Meanwhile the agent neither hears nor speaks."""
    call.publish(Joining(call.clock(), "ringing"))
    async with asked(exchange, target, "join_call", at_once=True, who=who, why=why) as answer:
        if is_joined := answer.is_yes and not answer.call.ended.is_set():
            await answer.call.stop_mode()
            answer.call.playout.stop()
            answer.line.on_audio = _in_frames(call.pass_on)
            call.divert(_in_frames(answer.line.play))
            call.publish(Joining(call.clock(), "joined"))
            try:
                await answer.call.ended.wait()
            finally:
                answer.line.on_audio = lambda _: None
                call.divert(None)
        call.publish(Joining(call.clock(), "left" if is_joined else "not_joined"))
    return is_joined


def _in_frames(play: Callable[[Audio], None]) -> Callable[[Audio], None]:
    rest = silence(0)

    def take(audio: Audio) -> None:
        nonlocal rest
        rest = np.concatenate([rest, audio])
        while len(rest) >= FRAME:
            play(rest[:FRAME])
            rest = rest[FRAME:]

    return take
