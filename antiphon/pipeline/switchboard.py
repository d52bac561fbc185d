"""The set of live calls, and the warm models that they share."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.events import CallEnded, Failed
from antiphon.models.registry import Models, open_models
from antiphon.pipeline.after_call import after_call
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.goodbye import LONGEST_GOODBYE, time_kept
from antiphon.pipeline.modes import make_mode
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.preparing import Preparer
from antiphon.reasoning.history import Item
from antiphon.reasoning.tools import CallInfo, Tool
from antiphon.reasoning.unfinished import Unfinished
from antiphon.settings import Settings

RESUMABLE_CALLS = 32
AFTER_A_HANG_UP = 0.5  # seconds in which a `for_call` may still finish, and so be followed by `on_end`
TOKEN_ID = "token_id"  # the parameter that names the token a call came with, which its holder cannot change


class Unavailable(AntiphonError):
    """No call can be taken here just now. Another worker may have room."""


class Switchboard:
    def __init__(self, agent: Agent, settings: Settings, on_call: Callable[[Call], None]) -> None:
        # Whoever stores calls replaces this, since a deleted call must not come back.
        self.is_kept: Callable[[str], Awaitable[bool]] = lambda _: asyncio.sleep(0, True)
        self.agent, self.settings = agent, settings
        self.calls: dict[str, Call] = {}
        self._ended: deque[tuple[CallInfo, Unfinished]] = deque(maxlen=RESUMABLE_CALLS)
        self._on_call = on_call
        self.before_answering: Callable[[Call], Awaitable[None]] = lambda _: asyncio.sleep(0)
        self.preparer: Preparer | None = None  # of the agent that the next call gets
        self.admitted = 0  # live calls, and those that are still ringing or shaking hands
        self.draining = False
        self._empty, self._closing = asyncio.Event(), asyncio.Event()

    @property
    def ready(self) -> bool:
        return self.preparer is not None and not self.draining

    @property
    def is_full(self) -> bool:
        return self.admitted >= self.settings.max_calls

    @property
    def tools(self) -> list[Tool]:
        return self.preparer.served.tools if self.preparer else []

    def check_ready(self) -> None:
        if not self.ready:
            raise Unavailable(
                "The server is shutting down" if self.draining else "The models are still warming up"
            )

    def admit(self) -> ExitStack:
        """Takes a place for a call, until the result is closed or its block left. Raises Unavailable."""
        self.check_ready()
        if self.is_full:
            raise Unavailable(f"The server is busy: it holds {self.admitted} calls, which is its limit")
        self.admitted += 1
        self._empty.clear()
        place = ExitStack()
        place.callback(self._leave)
        return place

    def listing(self, call: Call) -> ExitStack:
        """Has a call among `calls` for the length of a block, unless an outer block already has."""
        listed = ExitStack()
        if call.id not in self.calls:
            self.calls[call.id] = call
            listed.callback(self.calls.pop, call.id)
        return listed

    def _leave(self) -> None:
        self.admitted -= 1
        if not self.admitted:
            self._empty.set()

    async def drain(self) -> None:
        """Takes no more calls, and waits for the live ones. At the deadline they are told goodbye."""
        self.draining = True
        await self._wait_until_empty(self.settings.drain_seconds)
        self._closing.set()
        await self._wait_until_empty(LONGEST_GOODBYE + 5)

    async def _wait_until_empty(self, timeout: float) -> None:
        if self.admitted:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._empty.wait(), timeout)

    @asynccontextmanager
    async def open(self, models: Models | None = None, *, text_only: bool = False) -> AsyncIterator[None]:
        """Starts and warms the models and the tools, for the length of the block."""
        async with AsyncExitStack() as exits:
            models = models or await exits.enter_async_context(
                open_models(self.settings, self.agent, text_only=text_only)
            )
            preparer = await exits.enter_async_context(Preparer.serving(self.agent, self.settings, models))
            await preparer.served.warm()
            self.preparer = preparer
            yield

    @asynccontextmanager
    async def answer(
        self,
        call: Call,
        make: Callable[[Call, PreparedAgent], Mode] | None = None,
        when_over: Callable[[], Awaitable[None]] | None = None,
    ) -> AsyncIterator[None]:
        """Runs the agent on a call for the length of the block. Raises AntiphonError if it cannot."""
        preparer = self.preparer
        assert preparer
        async with AsyncExitStack() as exits:
            listed = exits.enter_context(self.listing(call))
            exits.enter_context(preparer.in_use())
            opened = await exits.enter_async_context(AsyncExitStack())  # what its agents need

            def switch(agent: Agent) -> Awaitable[PreparedAgent]:
                return preparer.switched_to(agent, call.info, opened)

            self._on_call(call)
            try:
                call.info.timezone = preparer.served.settings.timezone
                async with _unless_hung_up(call):
                    await self._carry_over(call)
                    await self.before_answering(call)
                    first = await preparer.for_call(call.info, opened)
                    prepared = await switch(call.unfinished.agent) if call.unfinished.agent else first
            except BaseException as error:  # or those who follow the call would hold it live for ever
                if isinstance(error, AntiphonError) and not call.ended.is_set():
                    call.publish(Failed(call.clock(), str(error)))
                call.end("error" if isinstance(error, Exception) else "caller_left")
                call.publish(CallEnded(call.clock(), call.info.end_reason))
                raise
            call.instructions, call.info.timezone = prepared.agent.instructions, first.settings.timezone
            call.unfinished.call_ids.append(call.id)
            call.secrets.language = prepared.settings.language
            exits.push_async_callback(after_call, call, first, preparer.served.agent, when_over)
            exits.enter_context(listed.pop_all())  # it leaves the list before `on_end`
            exits.callback(self._ended.append, (call.info, call.unfinished))
            async with (
                call.live(lambda call: make(call, prepared) if make else make_mode(call, prepared, switch)),
                time_kept(call, prepared, self._closing),
            ):
                yield

    async def _carry_over(self, call: Call) -> None:
        """WebRTC here cannot restart ICE, so a client whose network changed calls again with `resume`."""
        if not (earlier_id := call.info.parameters.get("resume")):
            return
        known = [*self._ended, *((live.info, live.unfinished) for live in self.calls.values())]
        known = [(info, left) for info, left in known if left.call_ids]  # the others are not yet answered
        if token_id := call.info.parameters.get(TOKEN_ID):
            known = [(info, left) for info, left in known if info.parameters.get(TOKEN_ID) == token_id]
        unfinished = next((left for info, left in known if info.id == earlier_id), None)
        if not unfinished or not all([await self.is_kept(call_id) for call_id in unfinished.call_ids]):
            raise AntiphonError(f"There is no recent call {earlier_id!r} to resume")
        for live in self.calls.values():
            if live.unfinished is unfinished:
                live.end("resumed")
        async with unfinished.in_hand:  # once the earlier call has let go
            latest = next((info for info, _ in known if info.id == unfinished.call_ids[-1]), None)
            said = latest.transcript if latest else []
            call.history.items += [Item("caller" if who == "caller" else "line", text) for who, text in said]
            call.unfinished, call.info.states = unfinished, latest.states if latest else {}


@asynccontextmanager
async def _unless_hung_up(call: Call) -> AsyncIterator[None]:
    """Breaks the block off with an AntiphonError if the call ends."""

    async def watch() -> None:
        await call.ended.wait()
        limit.reschedule(asyncio.get_running_loop().time() + AFTER_A_HANG_UP)

    limit, watching = asyncio.timeout(None), asyncio.create_task(watch())
    try:
        async with limit:
            yield
    except TimeoutError:
        if limit.expired():
            raise AntiphonError("The call ended before its agent was ready") from None
        raise
    finally:
        watching.cancel()
