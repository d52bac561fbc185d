"""`antiphon.chat`: a typed conversation with an agent, in this process."""

import atexit
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.models.protocols import LanguageModel
from antiphon.models.registry import Models, needs, open_models
from antiphon.pipeline.call import Call
from antiphon.pipeline.chat import Chat, Exchange, chat_at
from antiphon.pipeline.switchboard import Switchboard
from antiphon.settings import load_settings
from antiphon.voice.playout import NoOutput


class AsyncConversation:
    def __init__(self, chat: Chat, greeting: str) -> None:
        self._chat, self.call, self.greeting = chat, chat.call.info, greeting

    async def say(self, text: str) -> Exchange:
        """Returns once it is the caller's turn again. Raises if a model fails."""
        if (exchange := await self._chat.send(text)).problems:
            raise AntiphonError(" ".join(exchange.problems))
        return exchange


class Conversation:
    def __init__(self, inner: AsyncConversation, portal: BlockingPortal) -> None:
        self._inner, self._portal, self.call, self.greeting = inner, portal, inner.call, inner.greeting

    def say(self, text: str) -> Exchange:
        return self._portal.call(self._inner.say, text)


class chat:
    """Use it in `with`, which keeps the models warm for the next, or in `async with`, which loads its own.

    `model` is the talker and the reasoner, as a name or an object. Nothing is recorded.
    """

    def __init__(
        self,
        agent: Agent,
        model: str | LanguageModel | None = None,
        *,
        user: str | None = None,
        parameters: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(model, str):
            settings["talker"] = model
        self._agent = with_model(agent, model)
        self._settings = load_settings({"mode": "cascade", "check_in_after": 0} | settings, self._agent)
        self._user, self._parameters = user, parameters

    async def __aenter__(self) -> AsyncConversation:
        self._opened = self._open(None)
        return await self._opened.__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await self._opened.__aexit__(None, None, None)

    def __enter__(self) -> Conversation:
        background = _background()
        models = background.models(
            needs(self._settings, self._agent, text_only=True),
            open_models(self._settings, self._agent, text_only=True),
        )
        self._exits = ExitStack()
        inner = self._exits.enter_context(background.portal.wrap_async_context_manager(self._open(models)))
        return Conversation(inner, background.portal)

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @asynccontextmanager
    async def _open(self, models: Models | None) -> AsyncIterator[AsyncConversation]:
        switchboard = Switchboard(self._agent, self._settings, lambda call: None)
        call = Call(NoOutput(), "chat", self._parameters)
        call.info.user = self._user
        async with switchboard.open(models, text_only=True), chat_at(switchboard, call) as typed:
            yield AsyncConversation(typed, (await typed.listen()).text)


def with_model(agent: Agent, model: str | LanguageModel | None) -> Agent:
    return replace(agent, talker=model, reasoner=None) if model else agent


class _Background:
    """An event loop on a thread of its own, and the models that have been loaded on it."""

    def __init__(self) -> None:
        self._exits = ExitStack()
        self.portal = self._exits.enter_context(start_blocking_portal())
        self._loaded: list[tuple[object, Models]] = []
        atexit.register(self._exits.close)

    def models(self, needed: object, opening: AbstractAsyncContextManager[Models]) -> Models:
        if not (models := next((models for key, models in self._loaded if key == needed), None)):
            models = self._exits.enter_context(self.portal.wrap_async_context_manager(opening))
            self._loaded.append((needed, models))
        return models


_background = cache(_Background)
