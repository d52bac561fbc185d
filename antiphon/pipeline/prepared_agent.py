"""An agent made ready for calls: its settings, models, tools, words and voice."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from antiphon.agent import Agent
from antiphon.language.lexicon import Lexicon, load_lexicon
from antiphon.models.asr.protocol import Hints
from antiphon.models.registry import Models
from antiphon.models.speech_to_speech.protocol import check_tools
from antiphon.pipeline.call import Call
from antiphon.pipeline.listening.lookahead import cached_view
from antiphon.pipeline.speaker import Speaker
from antiphon.reasoning.agent_policy import AgentPolicy
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.tools import Tool
from antiphon.reasoning.vocabulary import MOST_CHARACTERS, choices_in, expected_words, within
from antiphon.settings import Settings
from antiphon.voice.playout import NoOutput


@dataclass(frozen=True)
class PreparedAgent:
    agent: Agent
    settings: Settings
    models: Models
    tools: list[Tool]
    knowledge: Index | None = None

    def __post_init__(self) -> None:
        check_tools(self.models.upstream, self.tools)  # an agent made for one call may bring its own

    @cached_property
    def lexicon(self) -> Lexicon:
        lexicon = load_lexicon(self.settings.language)
        region = (
            self.settings.region.upper() if "region" in self.settings.model_fields_set else lexicon.region
        )
        return replace(lexicon, lines=lexicon.lines | dict(self.agent.lines), region=region)

    @cached_property
    def _terms(self) -> list[str]:
        terms = [
            *["Stop"] * any(tool.halts for tool in self.tools),  # alone, it is easily misheard
            *choices_in(tool.spec for tool in self.tools),
            *(self.knowledge.terms if self.knowledge else ()),
        ]
        return within(terms, MOST_CHARACTERS)

    def hints(self, recent: Iterable[str] = ()) -> Hints:
        """`recent` are the agent's last words and results, whose names the caller may repeat."""
        return Hints(self.settings.language, expected_words(self.agent.vocabulary, self._terms, recent))

    @cached_property
    def speaker(self) -> Speaker:
        return Speaker(
            self.models.voice,
            language=self.settings.language,
            pronunciations=self.agent.pronunciations,
            early_phrase=self.settings.early_phrase,
        )

    def policy(self, work: CallWork) -> AgentPolicy:
        wanted = self.settings.markers
        markers = (
            self.speaker.marker_prompt
            if wanted or (wanted is None and not self.models.talker_can.small)
            else ""
        )
        style = f"{markers} {self.lexicon.lines['language']}".strip()
        return AgentPolicy(work, self.models, self.agent.instructions, style, self.knowledge)

    def conversation(self, call: Call) -> tuple[Conversation, AgentPolicy]:
        work = CallWork(call, self.tools, self.lexicon)
        return Conversation(work, self.models, policy := self.policy(work)), policy

    async def warm(self) -> None:
        """Caches the fixed lines and each role's prompt, so that the first turn is as fast as any."""
        lines, models = self.lexicon.lines, self.models
        conversation, policy = self.conversation(Call(NoOutput(), "warm-up"))
        acknowledgement = lines["acknowledge"] if policy.talker.routes else None
        notice = lines["recorded"] if self.settings.keep == "audio" else None
        fixed = (self.agent.greeting, lines["holding"], lines["apology"], acknowledgement, notice)
        for line in () if models.text_only else filter(None, fixed):
            await self.speaker.line(line)
        if models.turn_cache:
            await models.turn_cache.prefill(cached_view(policy.talker.request(""), models), at_once=True)
        if cache := (models.reasoner_can if models.reasoner else models.talker_can).cache:
            for opening in policy.openings():
                await cache.prefill(opening, at_once=True)
        await conversation.close()
