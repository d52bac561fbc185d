"""The set of live calls, and the warm models that they share."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import replace

from antiphon.agent import Agent
from antiphon.errors import AntiphonError, first_line
from antiphon.events import CallEnded, Failed
from antiphon.models.registry import Models, open_models
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.goodbye import LONGEST_GOODBYE, time_kept
from antiphon.pipeline.modes import make_mode
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.reasoning.history import Item
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.mcp_tools import open_tools
from antiphon.reasoning.tools import CallInfo, Tool, call_users_function
from antiphon.reasoning.unfinished import Unfinished
from antiphon.settings import Settings

log = logging.getLogger(__name__)

HOOK_TIMEOUT = 30
RESUMABLE_CALLS = 32
MOST_INDEXES = 16
PER_CALL_SETTINGS = ("language", "timezone", "backchannels", "check_in_after", "hang_up_after")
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
        self._indexes: dict[tuple[str, ...], Index] = {}
        self._prepared: PreparedAgent | None = None
        self.admitted = 0  # live calls, and those that are still ringing or shaking hands
        self.draining = False
        self._empty, self._closing = asyncio.Event(), asyncio.Event()

    @property
    def ready(self) -> bool:
        return self._prepared is not None and not self.draining

    @property
    def tools(self) -> list[Tool]:
        return self._prepared.tools if self._prepared else []

    def check_ready(self) -> None:
        if not self.ready:
            raise Unavailable(
                "The server is shutting down" if self.draining else "The models are still warming up"
            )

    def admit(self) -> ExitStack:
        """Takes a place for a call, until the result is closed or its block left. Raises Unavailable."""
        self.check_ready()
        if self.admitted >= self.settings.max_calls:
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
            tools = await exits.enter_async_context(open_tools(self.agent.tools))
            models = models or await exits.enter_async_context(
                open_models(self.settings, self.agent, text_only=text_only)
            )
            prepared = PreparedAgent(
                self.agent, self.settings, models, tools, await self._index(self.agent, models)
            )
            await prepared.warm()
            self._prepared = prepared
            yield

    @asynccontextmanager
    async def answer(
        self, call: Call, make: Callable[[Call, PreparedAgent], Mode] = make_mode
    ) -> AsyncIterator[None]:
        """Runs the agent on a call for the length of the block. Raises AntiphonError if it cannot."""
        async with AsyncExitStack() as exits:
            listed = exits.enter_context(self.listing(call))
            self._on_call(call)
            try:
                await self._carry_over(call)
                prepared = await self._prepared_for(call, exits)
            except AntiphonError as error:
                call.publish(Failed(call.clock(), str(error)))
                call.publish(CallEnded(call.clock(), "error"))
                raise
            except asyncio.CancelledError:  # or those who follow the call would hold it live for ever
                call.end("caller_left")
                call.publish(CallEnded(call.clock(), call.info.end_reason))
                raise
            call.instructions, call.info.timezone = prepared.agent.instructions, prepared.settings.timezone
            call.unfinished.call_ids.append(call.id)
            call.secrets.language = prepared.settings.language
            exits.push_async_callback(self._after, call, prepared.agent.on_end or self.agent.on_end)
            exits.enter_context(listed.pop_all())  # it leaves the list before `on_end`
            exits.callback(self._ended.append, (call.info, call.unfinished))
            async with call.live(lambda call: make(call, prepared)), time_kept(call, prepared, self._closing):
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
            call.unfinished = unfinished

    async def _prepared_for(self, call: Call, exits: AsyncExitStack) -> PreparedAgent:
        assert self._prepared
        if not self.agent.for_call:
            return self._prepared
        try:
            call.info.timezone = self.settings.timezone
            async with asyncio.timeout(HOOK_TIMEOUT):
                agent = await call_users_function(self.agent.for_call, call.info)
            if not isinstance(agent, Agent):
                raise AntiphonError(f"it returned {type(agent).__name__}, not an Agent")
            own = {
                name: getattr(agent, name) for name in PER_CALL_SETTINGS if getattr(agent, name) is not None
            }
            settings = Settings.model_validate(dict(self.settings) | own)
            same_tools = agent.tools == self.agent.tools
            tools = (
                self._prepared.tools
                if same_tools
                else await exits.enter_async_context(open_tools(agent.tools))
            )
            knowledge = await self._index(agent, self._prepared.models)
        except Exception as error:
            raise AntiphonError(f"The agent for this call could not be made: {first_line(error)}") from error
        return replace(self._prepared, agent=agent, settings=settings, tools=tools, knowledge=knowledge)

    async def _index(self, agent: Agent, models: Models) -> Index | None:
        """Files are read once, however many calls' agents name them."""
        if not (key := tuple(map(str, agent.knowledge))):
            return None
        if not models.embedder or models.upstream:
            raise AntiphonError("A speech-to-speech model cannot be given knowledge: offer it as a tool")
        known = self._indexes.pop(key, None)
        self._indexes[key] = known or await Index.of(key, models.embedder)
        if len(self._indexes) > MOST_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return self._indexes[key]

    async def _after(self, call: Call, hook: Callable[..., object] | None) -> None:
        if hook:
            try:
                async with asyncio.timeout(HOOK_TIMEOUT):
                    await call_users_function(hook, call.info)
            except Exception:
                log.exception("The agent's on_end failed for %s", call.id)
