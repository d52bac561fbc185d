"""A model that cannot call tools chooses its next step by filling in a form, after a line of thought."""

import asyncio
import json
from dataclasses import replace

from antiphon.events import new_id
from antiphon.language.days import Calendar
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request, ToolCall, ToolSpec
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.sources import Sources
from antiphon.reasoning.history import Item

WORDS = {"type": "object", "properties": {"report": {"type": "string"}}, "required": ["report"]}
FINISH = ToolSpec("finish", "Nothing is left to do. Report what was found or done, in a sentence.", WORDS)
FORMAT = (
    "Each time, write two lines:\nThought: one short sentence on what comes next.\nAction: name(field=value)"
)
THOUGHT = r"""root ::= "Thought: " [^\n]{5,160} "\nAction: " form"""
MOST_TOKENS = 300


async def next_step(model: LanguageModel, request: Request, calendar: Calendar) -> Message:
    """As a model that does call tools would answer. The actions come last, since they may change."""
    specs = [*request.tools, FINISH]
    system, *rest = request.messages
    messages = [replace(system, content=f"{system.content}\n{FORMAT}")]
    for message in rest:
        text = f"Result: {message.content}" if message.role == "tool" else message.content
        if message.role != "assistant" and messages[-1].role == "user":
            text = f"{messages.pop().content}\n\n{text}"
        messages.append(Message("assistant" if message.role == "assistant" else "user", text))
    shown = [Item("caller", message.content) for message in messages if message.role == "user"]
    mentioned = (await asyncio.to_thread(Sources.of, shown, calendar)).mentioned
    actions = "\n".join(map(notation.described, specs))
    messages[-1] = replace(messages[-1], content=f"{messages[-1].content}\n\nActions:\n{actions}")
    rules = notation.grammar_of(specs, mentioned, optional=False, nulls=False).partition("\n")[2]
    asked = replace(
        request, messages=tuple(messages), tools=(), grammar=f"{THOUGHT}\n{rules}", max_tokens=MOST_TOKENS
    )
    written = await complete(model, asked)
    name, values = notation.parsed(written.partition("\nAction: ")[2])
    if name == FINISH.name:
        return Message("assistant", str(values.get("report", "")))
    given = {field: value for field, value in values.items() if value is not None}
    return Message("assistant", written, (ToolCall(new_id("call"), name, json.dumps(given)),))
