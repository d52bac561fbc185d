"""A small model names all its actions first, and then only fills each in.

Asked at every step what comes next, it seldom stops before it has used every tool.
"""

import json
from dataclasses import replace

from antiphon.language.days import Calendar
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.next_step import calling, grammar_for

ASK = (
    "Say in a few words what kind of event this is. Then list only the actions that your instructions "
    "give for that kind, with any check or lookup first, or none."
)
GRAMMAR = r"""root ::= "Kind: " [^\n]{3,60} "\nActions: " ("none" | name (", " name){0,3})"""
MOST_TOKENS = 300


class Plan:
    def __init__(self, model: LanguageModel, calendar: Calendar) -> None:
        self._model, self._calendar = model, calendar
        self._messages: list[Message] = []
        self._left: list[str] = []
        self._results = ""  # that the model has not yet been shown

    async def next_step(self, request: Request) -> Message:
        specs = {spec.name: spec for spec in request.tools}
        if self._messages:
            self._results += f"Result: {request.messages[-1].content}\n"
        elif specs:
            system, goal = request.messages
            listed = "\n".join(f"{name}: {spec.description}" for name, spec in specs.items())
            self._messages = [replace(system, content=f"Actions:\n{listed}\n\n{system.content}")]
            grammar = f"{GRAMMAR}\nname ::= {' | '.join(map(json.dumps, specs))}"
            written = await self._ask(request, f"{goal.content}\n\n{ASK}", grammar)
            names = written.partition("\nActions: ")[2].split(", ")
            self._left = [name for name in dict.fromkeys(names) if name in specs]
        if not self._left:
            return Message("assistant", "")
        spec, values = specs[self._left.pop(0)], {}
        if notation.fields_of(spec):
            grammar = await grammar_for([spec], request.messages[1:], self._calendar)
            question, self._results = f"{self._results}Now write: {notation.described(spec)}", ""
            values = notation.parsed(await self._ask(request, question, grammar))[1]
        return calling(spec.name, values)

    async def _ask(self, request: Request, question: str, grammar: str) -> str:
        self._messages.append(Message("user", question))
        asked = replace(
            request, messages=tuple(self._messages), tools=(), grammar=grammar, max_tokens=MOST_TOKENS
        )
        self._messages.append(Message("assistant", await complete(self._model, asked)))
        return self._messages[-1].content
