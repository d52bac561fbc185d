"""The set of live calls, and the warm models that they share."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from antiphon.agent import Agent
from antiphon.models.registry import Models
from antiphon.pipeline.call import Call
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.lookahead import local_view
from antiphon.pipeline.speaker import Speaker
from antiphon.reasoning.conversation import Conversation
from antiphon.settings import Settings
from antiphon.voice.lexicon import load_lexicon

WARM_UP = "warm-up"


class Switchboard:
    def __init__(self, agent: Agent, settings: Settings, on_call: Callable[[Call], None]) -> None:
        self.agent, self.settings = agent, settings
        self.calls: dict[str, Call] = {}
        self.models: Models | None = None  # set once they are warm
        self._on_call = on_call

    async def warm(self, models: Models) -> None:
        """Caches the fixed lines and the system prompt, so that the first turn is as fast as any."""
        agent, settings = self.agent, self.settings
        lines = load_lexicon(settings.language).lines | dict(agent.lines)
        speaker = Speaker(models.voice, language=settings.language, pronunciations=agent.pronunciations)
        for line in filter(None, (agent.greeting, lines["holding"], lines["apology"])):
            await speaker.line(line)
        if models.prefilled:
            style = f"{speaker.marker_prompt} {lines['language']}"
            request = Conversation(WARM_UP, models, agent.instructions, style).talker.request("")
            await models.prefilled.prefill(local_view(request, models), piece=256)
            models.prefilled.release(WARM_UP)
        self.models = models

    @asynccontextmanager
    async def answer(self, call: Call) -> AsyncIterator[None]:
        """Runs the agent on a call for the length of the block."""
        models = self.models
        assert models
        self.calls[call.id] = call
        self._on_call(call)
        try:
            async with call.live(lambda call: Cascade(call, self.agent, self.settings, models)):
                yield
        finally:
            del self.calls[call.id]
