"""Tool calling for a small local model, which cannot be trusted with a free hand.

It gets one narrow job at a time: write the one call that a request needs, under a grammar, or put one
result into words. What it would invent is caught by rule: an argument that nobody said is asked for,
and a failure is left to the fixed lines.
"""

import json
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from num2words import num2words

from antiphon.events import new_id
from antiphon.models.protocols import Delta, LanguageModel, Message, Request, ToolCall, ToolSpec
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.inbox import RUNTIME, Batch, Entry
from antiphon.reasoning.routing import claims_too_much, purpose
from antiphon.reasoning.script import without_markers
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tool_reasoner import Outcome
from antiphon.reasoning.tools import DAY_EXAMPLES
from antiphon.reasoning.untold import is_sentence
from antiphon.voice.lexicon import split_words

NO_TOOL = "other"
MOST_MESSAGES = 24
LONGEST_RESULT = 600  # characters; the model reads about 150 of them a second

VALUES = r"""
text ::= "\"" [^"\\\n]+ "\""
number ::= "-"? [0-9]{1,12} ("." [0-9]{1,6})?
flag ::= "true" | "false"
list ::= "[" ((text | number) (", " (text | number)){0,9})? "]"
"""

EXAMPLES = (
    Message("user", "Caller: A cab to the airport for Mia Wong"),
    Message("assistant", 'call_cab(place="the airport", time=null, name="Mia Wong")'),
    Message("user", "Agent: Could you tell me the time?\nCaller: Six thirty"),
    Message("assistant", 'call_cab(place="the airport", time="six thirty", name="Mia Wong")'),
    Message("user", "Caller: Okay, but make it the station"),
    Message("assistant", 'call_cab(place="the station", time="six thirty", name="Mia Wong")'),
    Message("user", "Caller: Do you like music?"),
    Message("assistant", f"{NO_TOOL}()"),
)


class SmallReasoner:
    """A `LanguageModel` with tools, made from one that only takes a grammar."""

    def __init__(self, model: LanguageModel, backstage: Backstage) -> None:
        self._model, self._backstage = model, backstage
        self._specs = {tool.name: tool.spec for tool in backstage.tools}

    def opening(self, request: Request) -> Request:
        """The prompt that every other begins with."""
        functions = [
            f"{name}({', '.join(_properties(s))})  # {purpose(s)}" for name, s in self._specs.items()
        ]
        system = "\n".join(
            [
                "Turn the caller's last request into one function call. Copy each value from what was said. "
                "Write null for a value that nobody has said.",
                "call_cab(place, time, name)  # order a cab",
                *functions,
                f"{NO_TOOL}()  # anything else",
            ]
        )
        return replace(request, messages=(Message("system", system), *EXAMPLES), tools=(), max_tokens=120)

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        last_turn = max(i for i, message in enumerate(request.messages) if not isinstance(message, Outcome))
        for message in request.messages[last_turn + 1 :]:
            assert isinstance(message, Outcome)
            if message.bad_arguments:
                yield self._ask_for(message.bad_arguments[0])
                return
            if message.task:
                yield await self._status(message.task, request)
        batch = request.messages[-1]
        if not isinstance(batch, Batch):
            return
        for index, entry in enumerate(batch.entries):
            if entry.item_id:
                so_far = replace(batch, entries=batch.entries[: index + 1])
                yield await self._decide(replace(request, messages=(*request.messages[:-1], so_far)), entry)
            elif entry.task and entry.task.status in ("done", "running"):
                yield await self._tell(entry.task, entry.notice.content, request) + " "
            elif not entry.task and entry.notice.source != RUNTIME:
                yield self._backstage.read_out(entry.notice) + " "

    def _ask_for(self, parameter: str) -> str:
        return self._backstage.lines["ask"].format(thing=parameter.replace("_", " "))

    async def _status(self, task: Task, request: Request) -> str:
        if task.status == "running":
            return self._backstage.lines["started" if task.tool.background else "working"]
        return await self._tell(task, task.message, request) if task.status == "done" else ""

    async def _tell(self, task: Task, result: str, request: Request) -> str:
        """A result that is already a sentence is spoken as it is: that is faster, and cannot go wrong."""
        if not result or is_sentence(result):
            return without_markers(result) or self._backstage.lines["done"]
        if result in ("[]", "{}"):
            return self._backstage.lines["nothing"]
        outcome = f"{task.tool.name} succeeded: {result[:LONGEST_RESULT]}"
        return await self._say(request, f"{outcome}\nSay that to the caller in one short sentence.")

    async def _say(self, request: Request, ask: str) -> str:
        prompt = self._prompt(request)
        messages = (*prompt.messages, Message("user", f"{ask} {self._backstage.lines['language']}".strip()))
        return await self._complete(replace(prompt, messages=messages, grammar=r"root ::= [A-Z¿¡] [^\n(_]+"))

    async def _decide(self, request: Request, entry: Entry) -> Delta:
        label, turn = entry.label, entry.notice.content
        backstage, prompt = self._backstage, self._prompt(request)
        # The talker is better at telling which tool is meant than this prompt is.
        choices = [self._specs[label]] if label in self._specs else list(self._specs.values())
        written = await self._complete(replace(prompt, grammar=_grammar(choices)))
        name, _, rest = written.partition("(")
        if name not in self._specs:
            facts = request.messages[0].content.partition("\n\nYou work behind")[0]
            answer = await self._say(request, f"{facts}\nAnswer the caller in one plain sentence.")
            done = backstage.tasks.on_record()
            unfounded = claims_too_much(answer, backstage.tools, done, backstage.lexicon)
            return backstage.lines["cannot"] if unfounded else answer
        said = [item.text for item in backstage.history.items if item.author in ("caller", "reasoner")]
        properties = _properties(self._specs[name])
        known = {parameter: value for parameter, value in _known(request).items() if parameter in properties}
        arguments = known | {
            parameter: value
            for parameter, value in _parse(rest).items()
            if value is not None and ("enum" in properties[parameter] or _was_said(value, " ".join(said)))
        }
        days = [
            parameter for parameter, schema in properties.items() if schema.get("examples") == DAY_EXAMPLES
        ]
        if len(days) == 1:
            with suppress(ValueError):  # a day that the caller has just named beats the model's choice
                arguments[days[0]] = str(backstage.calendar.resolve(turn))
        return ToolCall(new_id("call"), name, json.dumps(arguments))

    def _prompt(self, request: Request) -> Request:
        """The transcript as a dialogue, with the model's earlier calls as its own turns."""
        messages: list[Message] = []
        lines: list[str] = []
        # It would copy a read-back's values in place of the caller's correction.
        read_backs = {item.text for item in self._backstage.history.items if item.author == "line"}
        for message in request.messages[1:]:
            if isinstance(message, Batch):
                lines += [f"Caller: {entry.notice.content}" for entry in message.entries if entry.item_id]
            elif message.role != "tool" and message.content.strip() not in {"", *read_backs}:
                lines.append(f"{'Caller' if message.role == 'user' else 'Agent'}: {message.content.strip()}")
            for call in message.tool_calls:
                messages += [Message("user", "\n".join(lines)), Message("assistant", self._written(call))]
                lines = []
        messages += [Message("user", "\n".join(lines[-MOST_MESSAGES:]))] if lines else []
        # The window moves in large steps, as each step costs the cached prompt.
        first = max(0, len(messages) - MOST_MESSAGES // 2) // MOST_MESSAGES * MOST_MESSAGES
        opening = self.opening(request)
        return replace(opening, messages=(*opening.messages, *messages[first:]))

    def _written(self, call: ToolCall) -> str:
        arguments = json.loads(call.arguments)
        values = [f"{name}={json.dumps(arguments.get(name))}" for name in _properties(self._specs[call.name])]
        return f"{call.name}({', '.join(values)})"

    async def _complete(self, request: Request) -> str:
        async with aclosing(self._model.stream(request)) as deltas:
            return "".join([delta async for delta in deltas if isinstance(delta, str)]).strip()


def _known(request: Request) -> dict[str, Any]:
    """The good arguments of the calls since the last write. The model forgets them as it asks for more."""
    known: dict[str, Any] = {}
    for message in request.messages:
        for call in message.tool_calls:
            known |= json.loads(call.arguments)
        if isinstance(message, Outcome):
            finished = message.task and message.task.is_write and message.task.status == "done"
            known = {} if finished else {k: v for k, v in known.items() if k not in message.bad_arguments}
    return known


def _properties(spec: ToolSpec) -> dict[str, dict[str, Any]]:
    """Each parameter's schema, with an optional or a referenced one opened up."""

    def opened(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0]
        return dict(spec.parameters.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema))

    return {name: opened(schema) for name, schema in spec.parameters.get("properties", {}).items()}


def _grammar(specs: Sequence[ToolSpec]) -> str:
    def value(schema: dict[str, Any]) -> str:
        if "enum" in schema:
            return " | ".join(_literal(json.dumps(choice, ensure_ascii=False)) for choice in schema["enum"])
        kinds = {"integer": "number", "number": "number", "boolean": "flag", "array": "list"}
        return kinds.get(str(schema.get("type")), "text")

    calls = [_literal(f"{NO_TOOL}()")]
    for spec in specs:
        values = [f'{_literal(f"{name}=")} ({value(s)} | "null")' for name, s in _properties(spec).items()]
        calls.append(" ".join([_literal(f"{spec.name}("), ' ", " '.join(values), '")"']))
    return f"root ::= {' | '.join(calls)}{VALUES}"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _parse(text: str) -> dict[str, Any]:
    """`a="x", b=2)` as a dictionary."""
    arguments = {}
    with suppress(ValueError):
        while name := re.match(r"(?:, )?([^=,)]+)=", text):
            arguments[name[1]], end = json.JSONDecoder().raw_decode(text, name.end())
            text = text[end:]
    return arguments


def _was_said(value: object, said: str) -> bool:
    """Whether a text value begins with something that the caller was heard to say, or was told."""

    def words(text: str) -> list[str]:
        return split_words(re.sub(r"\d{1,6}", lambda number: f" {num2words(int(number[0]))} ", text))

    heard = words(said)
    return not isinstance(value, str) or any(word in heard for word in words(value)[:1])
