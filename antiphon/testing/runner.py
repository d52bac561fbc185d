"""Runs scenarios against an agent, with its models loaded once."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any, Self

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.models.protocols import LanguageModel
from antiphon.models.registry import UNLOADED, Models, open_models
from antiphon.pipeline.call import Call
from antiphon.pipeline.chat import Chat, Exchange, chat_at
from antiphon.pipeline.speaker import Speaker
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.tools import ToolError
from antiphon.settings import Settings
from antiphon.testing.callers import Microphone, next_words
from antiphon.testing.conversation import with_model
from antiphon.testing.scenarios import Scenario, Turn, described
from antiphon.testing.stand_ins import ScriptedModel, Step, call, fixed_clock, replace_tools
from antiphon.voice.playout import NoOutput

ELSEWHERE = dict.fromkeys(("talker_url", "talker_key", "tts_url", "tts_key", "reasoner", "voice_library"))


@dataclass
class Attempt:
    lines: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def note(self, exchange: Exchange) -> None:
        self.lines += [f"Tool:   {described(use)}" for use in exchange.tool_calls]
        self.lines += [f"Agent:  {exchange.text}"] * bool(exchange.text)
        self.faults += exchange.problems


@dataclass(frozen=True)
class Outcome:
    scenario: Scenario
    attempts: list[Attempt]  # none if it was skipped
    seconds: float

    @property
    def passes(self) -> int:
        return sum(not attempt.faults for attempt in self.attempts)

    @property
    def failed(self) -> bool:
        return self.passes < round(self.scenario.pass_rate * len(self.attempts), 1)


@dataclass
class Runner:
    agent: Agent
    settings: Settings
    models: Models
    caller: LanguageModel
    script: ScriptedModel | None

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        agent: Agent,
        settings: Settings,
        scenarios: Sequence[Scenario],
        caller: str | None,
        scripted: bool,
    ) -> AsyncIterator[Self]:
        if script := ScriptedModel({}) if scripted else None:
            settings = settings.model_copy(
                update={"mode": "cascade", "reasoner": None, "turn_scorer": "none"}
            )
        agent = with_model(agent, script)
        text_only = settings.mode == "cascade" and not any(scenario.spoken for scenario in scenarios)
        async with AsyncExitStack() as exits:
            models = playing = await exits.enter_async_context(
                open_models(settings, agent, text_only=text_only)
            )
            if caller and not script:
                own = settings.model_copy(update=ELSEWHERE | {"talker": caller, "talker_options": {}})
                playing = await exits.enter_async_context(open_models(own, Agent(), text_only=True))
            yield cls(agent, settings, models, playing.reasoner or playing.talker, script)

    async def run(self, scenario: Scenario) -> Outcome:
        began, count = time.monotonic(), 0 if self.script and scenario.goal else scenario.repeat
        with fixed_clock(scenario.now):
            attempts = [await self._attempt(scenario) for _ in range(count)]
        return Outcome(scenario, attempts, time.monotonic() - began)

    async def _attempt(self, scenario: Scenario) -> Attempt:
        attempt, models = Attempt(), self.models
        if not scenario.spoken and self.settings.mode == "cascade":
            models = replace(models, asr=UNLOADED, voice=UNLOADED, scorer=None)
        agent = replace_tools(self.agent, **dict(_stand_ins(scenario)))
        switchboard = Switchboard(agent, self.settings, lambda call: None)
        line = Call(NoOutput(), "test", scenario.parameters)
        line.info.user = scenario.user
        speaker = await self._speaker(scenario) if scenario.spoken else None
        try:
            async with switchboard.open(models), chat_at(switchboard, line) as chat:
                send = Microphone(chat, speaker, scenario.spoken or "").send if speaker else chat.send
                attempt.note(await chat.listen())
                await self._converse(scenario, chat, send, attempt)
        except AntiphonError as error:
            attempt.faults.append(str(error))
        said = " ".join(text for who, text in line.info.transcript if who == "agent")
        attempt.faults += scenario.faults(said, line.info.tool_calls)
        return attempt

    async def _converse(
        self, scenario: Scenario, chat: Chat, send: Callable[[str], Awaitable[Exchange]], attempt: Attempt
    ) -> None:
        async def say(text: str) -> Exchange:
            info, before = chat.call.info, len(chat.call.info.transcript)
            if chat.call.ended.is_set():
                raise AntiphonError(f"the call had ended ({info.end_reason}) before {text!r}")
            attempt.lines.append(f"Caller: {text}")
            exchange = await send(text)
            if scenario.spoken:
                attempt.lines.append(
                    f"Heard:  {' '.join(t for who, t in info.transcript[before:] if who == 'caller')}"
                )
            attempt.note(exchange)
            return exchange

        for number, turn in enumerate(scenario.turns, 1):
            if self.script:
                self.script.script = {"": _played(turn)}
            exchange = await say(turn.caller)
            attempt.faults += [
                f"turn {number} {fault}" for fault in turn.faults(exchange.text, exchange.tool_calls)
            ]
        for _ in range(scenario.max_turns if scenario.goal else 0):
            if chat.call.ended.is_set():
                break
            if not (words := await next_words(self.caller, scenario.goal or "", chat.call.info.transcript)):
                break
            await say(words)

    async def _speaker(self, scenario: Scenario) -> Speaker:
        settings = self.settings.model_copy(update=ELSEWHERE | {"tts": scenario.voice, "tts_options": {}})
        return Speaker(await self.models.late.voice(settings, None), language=settings.language)


def _played(turn: Turn) -> list[Step]:
    """What a model would have to do to pass."""
    calls: list[Step] = [call(expected.tool, **expected.arguments) for expected in turn.calls]
    return calls or [f"{', '.join(phrase.partition('|')[0] for phrase in turn.says) or 'Okay'}."]


def _stand_ins(scenario: Scenario) -> Iterator[tuple[str, Callable[[], Any]]]:
    def giving(results: Any) -> Callable[[], Any]:
        in_turn = results["in_turn"] if isinstance(results, dict) and results.get("in_turn") else [results]
        coming = chain(in_turn, repeat(in_turn[-1]))
        return lambda: next(coming)

    def failing(message: str) -> Callable[[], Any]:
        def fail() -> None:
            raise ToolError(message)

        return fail

    yield from ((name, giving(results)) for name, results in scenario.results.items())
    yield from ((name, failing(message)) for name, message in scenario.errors.items())
