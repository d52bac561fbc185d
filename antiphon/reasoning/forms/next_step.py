"""A model that cannot call tools chooses its next step by filling in a form, after a line of thought."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from antiphon.events import new_id
from antiphon.language.days import Calendar
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request, ToolCall, ToolSpec
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.sources import Sources
from antiphon.reasoning.history import Item

WORDS = {"type": "object", "properties": {"report": {"type": "string"}}, "required": ["report"]}
FINISH = ToolSpec("finish", "Nothing is left to do. Report what was found or done, in a sentence.", WORDS)
# Unless it must first say whether the goal is met, it goes on to whatever is offered next.
FORMAT = (
    "Each time, write:\nAll of the goal done: yes or no\nThought: if not, one short sentence on what comes "
    "next.\nAction: name(field=value)"
)
NOT_MET = r'"no\nThought: " [^\n]{5,160} "\nAction: " form'
MET = r'"yes\nAction: finish(report=" report ")"'
MOST_TOKENS = 300


async def next_step(
    model: LanguageModel, request: Request, calendar: Calendar, quotes: Sequence[str] | None
) -> Message:
    """As a model that does call tools would answer. The actions come last, since they may change."""
    may_finish = bool(quotes is None or quotes or not request.tools)
    quoting = replace(FINISH, parameters=WORDS | {"properties": {"report": {"enum": [*(quotes or ())]}}})
    system, *rest = request.messages
    messages = [replace(system, content=f"{system.content}\n{FORMAT}")]
    for message in rest:
        text = f"Result: {message.content}" if message.role == "tool" else message.content
        if message.role != "assistant" and messages[-1].role == "user":
            text = f"{messages.pop().content}\n\n{text}"
        messages.append(Message("assistant" if message.role == "assistant" else "user", text))
    shown = [message for message in messages if message.role == "user"]
    specs = [*request.tools, *[quoting if quotes else FINISH] * may_finish]
    grammar = [
        f"""root ::= "All of the goal done: " ({" | ".join([NOT_MET, *[MET] * may_finish])})""",
        f"report ::= {' | '.join(map(notation.literal, quotes or ())) or 'text'}",
        (await grammar_for(specs, shown, calendar)).partition("\n")[2],
    ]
    actions = "\n".join(map(notation.described, [*request.tools, *[FINISH] * may_finish]))
    messages[-1] = replace(messages[-1], content=f"{messages[-1].content}\n\nActions:\n{actions}")
    asked = replace(
        request, messages=tuple(messages), tools=(), grammar="\n".join(grammar), max_tokens=MOST_TOKENS
    )
    written = await complete(model, asked)
    name, values = notation.parsed(written.partition("\nAction: ")[2])
    if name == FINISH.name:
        report = str(values.get("report", "")).strip()
        return Message("assistant", report + "." * report[-1:].isalnum())  # a sentence is spoken as it is
    return calling(name, values, written)


async def grammar_for(specs: list[ToolSpec], shown: Sequence[Message], calendar: Calendar) -> str:
    """One action, with only the days and times that the model has been shown."""
    items = [Item("caller", message.content) for message in shown]
    mentioned = (await asyncio.to_thread(Sources.of, items, calendar)).mentioned
    return notation.grammar_of(specs, mentioned, optional=False, nulls=False)


def calling(name: str, values: dict[str, Any], words: str = "") -> Message:
    given = {field: value for field, value in values.items() if value is not None}
    return Message("assistant", words, (ToolCall(new_id("call"), name, json.dumps(given)),))
