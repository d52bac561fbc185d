"""Makes agents ready from the served one: that made for a call, and any that the call is switched to."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from difflib import get_close_matches
from typing import Self

from antiphon.agent import Agent
from antiphon.errors import AntiphonError, first_line
from antiphon.models.registry import Models
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.mcp_tools import open_tools
from antiphon.reasoning.tools import CallInfo, Tool, call_users_function
from antiphon.settings import Settings

HOOK_TIMEOUT = 30
MOST_INDEXES = 16
PER_CALL_SETTINGS = ("language", "timezone", "backchannels", "check_in_after", "hang_up_after")


class Preparer:
    """Make one with `serving`."""

    served: PreparedAgent

    def __init__(self, agent: Agent, settings: Settings, models: Models) -> None:
        self._agent, self._settings, self._models = agent, settings, models
        self._indexes: dict[tuple[str, ...], Index] = {}
        self.calls = 0  # that it is in use by

    @classmethod
    @asynccontextmanager
    async def serving(
        cls, agent: Agent, settings: Settings, models: Models, earlier: Index | None = None
    ) -> AsyncIterator[Self]:
        preparer = cls(agent, settings, models)
        async with AsyncExitStack() as exits:
            tools, knowledge = await preparer._tools(agent, exits), await preparer._index(agent, earlier)
            preparer.served = PreparedAgent(agent, settings, models, tools, knowledge)
            yield preparer

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.calls += 1
        try:
            yield
        finally:
            self.calls -= 1

    async def for_call(self, call: CallInfo, exits: AsyncExitStack) -> PreparedAgent:
        if not self._agent.for_call:
            return self.served
        try:
            return await self._derived(await _made_for(call, self._agent), exits)
        except Exception as error:
            raise AntiphonError(f"The agent for this call could not be made: {first_line(error)}") from error

    async def switched_to(self, agent: Agent, call: CallInfo, exits: AsyncExitStack) -> PreparedAgent:
        """Unlike the one for a call, it may have a voice of its own."""
        prepared = await self._derived(agent := await _made_for(call, agent), exits)
        settings = prepared.settings.model_copy(
            update={"tts": agent.tts} if isinstance(agent.tts, str) else {}
        )
        own = None if isinstance(agent.tts, str) else agent.tts
        keeps_object = not agent.tts and not isinstance(self._agent.tts, str | None)
        is_same = (settings.tts, settings.language) == (self._settings.tts, self._settings.language)
        if self._models.text_only or keeps_object or (own is self._agent.tts if own else is_same):
            return prepared
        if settings.voice.partition(":")[0] != self._settings.voice.partition(":")[0]:
            settings = settings.model_copy(update={"tts_url": None, "tts_key": None, "tts_options": {}})
        settings = settings.model_copy(update={"tts_options": agent.tts_options or settings.tts_options})
        return replace(
            prepared, models=replace(self._models, voice=await self._models.late.voice(settings, own))
        )

    async def _derived(self, agent: Agent, exits: AsyncExitStack) -> PreparedAgent:
        own = {name: getattr(agent, name) for name in PER_CALL_SETTINGS if getattr(agent, name) is not None}
        settings = Settings.model_validate(dict(self._settings) | own)
        tools = self.served.tools if agent.tools == self._agent.tools else await self._tools(agent, exits)
        return replace(
            self.served, agent=agent, settings=settings, tools=tools, knowledge=await self._index(agent)
        )

    async def _tools(self, agent: Agent, exits: AsyncExitStack) -> list[Tool]:
        tools, stand_ins = await exits.enter_async_context(open_tools(agent.tools)), self._agent.stand_ins
        names = {tool.name for tool in tools}
        for unknown in stand_ins.keys() - names:  # it may be another agent's
            if meant := get_close_matches(unknown, names - stand_ins.keys(), 1, 0.8):
                raise AntiphonError(
                    f"There is no tool named {unknown!r} to replace: did you mean {meant[0]!r}?"
                )
        return [tool.replaced_by(stand_ins[tool.name]) if tool.name in stand_ins else tool for tool in tools]

    async def _index(self, agent: Agent, earlier: Index | None = None) -> Index | None:
        """Files are read once, however many calls' agents name them."""
        if not (key := tuple(map(str, agent.knowledge))):
            return None
        if self._models.upstream:
            raise AntiphonError("A speech-to-speech model cannot be given knowledge: offer it as a tool")
        embedder = self._models.embedder or await self._models.late.embedder(self._settings)
        known = self._indexes.pop(key, None)
        self._indexes[key] = known or await Index.of(key, embedder, earlier)
        if len(self._indexes) > MOST_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return self._indexes[key]


async def _made_for(call: CallInfo, agent: Agent) -> Agent:
    if not agent.for_call:
        return agent
    async with asyncio.timeout(HOOK_TIMEOUT):
        made = await call_users_function(agent.for_call, call)
    if not isinstance(made, Agent):
        raise AntiphonError(f"it returned {type(made).__name__}, not an Agent")
    return made
