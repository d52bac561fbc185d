"""What a test can replace: the model, the tools and the clock."""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import Any

from pydantic_core import to_json

from antiphon.agent import Agent
from antiphon.events import new_id
from antiphon.language.lexicon import split_words
from antiphon.models.protocols import Delta, ModelError, Request, ToolCall
from antiphon.reasoning.inbox import Batch
from antiphon.reasoning.routing import UNKNOWN
from antiphon.reasoning.tool_reasoner import ToolResult
from antiphon.reasoning.tools import CallInfo

Step = str | ToolCall


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A step for a `ScriptedModel`. Days and times may be in the caller's words."""
    return ToolCall("", tool, to_json(arguments).decode())


def has_phrase(text: str, phrase: str) -> bool:
    """As whole words, whatever their case, accents and punctuation."""
    return "".join(f" {word}" for word in split_words(phrase)) + " " in f" {' '.join(split_words(text))} "


class ScriptedModel:
    """A talker and reasoner in one. A turn gets the steps of the first phrase that it holds.

    It repeats each tool's result. It judges nothing to be a yes, which leaves consent to the word list.
    `jobs` are the same for a goal that is carried out, or an event: one step at a time, and text to end.
    """

    def __init__(
        self,
        script: Mapping[str, Step | Sequence[Step]],
        *,
        jobs: Mapping[str, Sequence[Step]] | None = None,
        extracted: Mapping[str, Any] | None = None,
    ) -> None:
        self.script, self._jobs, self._extracted = script, jobs or {}, extracted or {}

    def __str__(self) -> str:
        return "scripted"

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        for step in self._respond(request):
            yield step if isinstance(step, str) else replace(step, id=new_id("call"))

    def _respond(self, request: Request) -> Sequence[Step]:
        if request.conversation.endswith("/judge"):
            return ["no"]
        if request.conversation.endswith("/summary"):
            return [call(spec.name, **self._extracted) for spec in request.tools] or ["A scripted call."]
        if request.conversation.endswith("/steps"):
            taken = sum(message.role == "assistant" for message in request.messages)
            return (self._steps(request.messages[1].content, self._jobs) or ())[taken : taken + 1]
        if request.role == "reasoner":
            return [*self._reason(request)]
        if (steps := self._steps(turn := request.messages[-1].content, self.script)) is None:
            raise ModelError(f"its script has no phrase for {turn!r}")
        return steps if all(isinstance(step, str) for step in steps) else [UNKNOWN]

    def _reason(self, request: Request) -> Iterator[Step]:
        results = takewhile(lambda message: isinstance(message, ToolResult), reversed(request.messages))
        entries = last.entries if isinstance(last := request.messages[-1], Batch) else ()
        for news in (*reversed([*results]), *entries):
            if task := getattr(news, "task", None):
                yield from [f"{task.message} "] * (task.status == "done")
            elif isinstance(news, ToolResult):
                yield from news.problems.values() or [news.content]
        for entry in entries:
            for step in (self._steps(entry.notice.content, self.script) or ()) if entry.item_id else ():
                if isinstance(step, ToolCall) and all(step.name != spec.name for spec in request.tools):
                    raise ModelError(f"the agent has no tool named {json.dumps(step.name)}")
                yield step

    def _steps(self, turn: str, script: Mapping[str, Step | Sequence[Step]]) -> Sequence[Step] | None:
        steps = next((steps for phrase, steps in script.items() if has_phrase(turn, phrase)), None)
        return [steps] if isinstance(steps, Step) else steps


def replace_tools(agent: Agent, /, **stand_ins: object) -> Agent:
    """Each tool keeps its checks and consent, in agents that the call is switched to as well.

    A function is given the arguments that it names. Anything else is the result.
    """
    return replace(agent, stand_ins={**agent.stand_ins, **stand_ins})


@contextmanager
def fixed_clock(now: datetime | str | None) -> Iterator[None]:
    """For every call in this process. A time with no zone is in the agent's."""
    before = CallInfo.fixed_time
    CallInfo.fixed_time = datetime.fromisoformat(now) if isinstance(now, str) else now
    try:
        yield
    finally:
        CallInfo.fixed_time = before
