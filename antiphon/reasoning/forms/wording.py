"""What a small reasoner says. It goes on from the talker's prompt, which the model has read already."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from antiphon.images import IN_WORDS
from antiphon.models.protocols import LanguageModel, Message, Request
from antiphon.reasoning.agreement import has_question
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.results import is_outcome, outcome_text, readable, rows_of, untold_rows
from antiphon.reasoning.forms.second_request import Asked
from antiphon.reasoning.history import Item, spoken
from antiphon.reasoning.judge import Judge
from antiphon.reasoning.read_back import listed
from antiphon.reasoning.routing import FACTS
from antiphon.reasoning.tasks import Task, is_sentence
from antiphon.reasoning.tools import words_of
from antiphon.reasoning.truth import Truth
from antiphon.voice.markers import without_markers

TELL = "Answer the caller from what was found, in one or two short sentences."
ASKED = ' They asked "{words}"'
HOW_MANY = {1: " Only one was found.", 2: " Two were found."}
SEVERAL = " Say that there are {count}, and name only the first two."
TELL_OTHERS = "Tell the caller of these alone, in one or two short sentences."
TELL_OUTCOME = "Tell the caller in one short sentence that this has been done, or how it went."
ANSWER = 'Answer "{words}" in one short sentence, from what is written above alone. Do not guess.'
SPEECH = r'root ::= " " [A-ZÁÉÍÓÚ¿¡] [^\n_{{({unseen}]+'
CURRENCIES = "$€£¥₹"
ASKS = ("ask", "ask_again", "ask_last")
MOST_CHOICES = 5


def _narrows(search: Item, earlier: Item) -> bool:
    """Another day may have the very same rows, and then they are news."""
    now, before = (json.loads(item.call.arguments if item.call else "{}") for item in (search, earlier))
    return all(str(now.get(name, value)).lower() == str(value).lower() for name, value in before.items())


class Wording:
    def __init__(
        self, work: CallWork, model: LanguageModel, truth: Truth, prompt: Callable[[str], Request]
    ) -> None:
        """`prompt` gives the talker's, with a note at its end."""
        self.asks: Counter[tuple[str, str]] = Counter()
        self.request = Asked()  # for what is being done
        self._work, self._lines, self._model, self._truth, self._prompt = (
            work,
            work.lines,
            model,
            truth,
            prompt,
        )

    def question_for(self, form: Form, problems: dict[str, str]) -> str | None:
        """In other words each time. None: it has been asked often enough."""
        name, problem = next(iter(problems.items()), None) or (form.missing[0], "")
        if (count := self.asks[form.spec.name, name]) == len(ASKS):
            del self.asks[form.spec.name, name]
            return None
        self.asks[form.spec.name, name] += 1
        [shape, *_] = notation.shapes(notation.fields_of(form.spec)[name], form.spec.parameters)
        line = "ask_whether" if notation.kind_of(shape) == "boolean" and not count else ASKS[count]
        question = self._lines[line].format(thing=" ".join(words_of(name)))
        if (
            notation.kind_of(shape) == "choice"
            and 1 < len(choices := notation.choices_of(shape)) <= MOST_CHOICES
        ):
            question += (
                f" {listed([str(choice).replace('_', ' ') for choice in choices], self._lines['either'])}?"
            )
        if format := form.spec.formats.get(name):
            self._work.dictation.failures[name] = max(self._work.dictation.failures[name], count)
            question = self._work.dictation.ask(name, format, question)
        reason = without_markers(problem.removeprefix("Value error, ")).rstrip(".")[:200]
        return f"{self._lines['invalid'].format(reason=reason)} {question}" if reason else question

    async def result(self, task: Task, result: str) -> AsyncGenerator[str, None]:
        """One that is already a sentence is spoken as it is: that is faster, and cannot go wrong."""
        if task.images and result == task.message:
            words = result.removesuffix(IN_WORDS).strip()
            yield f"{without_markers(words) * is_sentence(words)} {self._lines['cannot_see']}".strip()
        elif is_sentence(result):
            yield without_markers(result)
        elif result in ("", "[]", "{}"):
            yield self._lines["done" if task.is_write or not task.tool.has_result else "nothing"]
        else:
            if has_question((asked := self.request).words, self._work.lexicon):
                await asked.split(Judge(self._model, self._work.call.id), self._work.lexicon)
            self.request = asked.second  # for the next result, where both were looked up at once
            note = TELL_OUTCOME if task.is_write else self._telling(result, asked.words)
            if result != task.message or not task.finished.is_set():  # so it is not in the history
                note = f"{task.tool.name} reports: {readable(result)}\n{self._telling(result, asked.words)}"
            elif (rows := await self._others(task)) is not None:
                if not rows:
                    yield f"{self._lines['nothing_else']} "
                else:
                    note = (
                        f"These have not been mentioned yet:\n{readable(json.dumps(rows[:2]))}\n{TELL_OTHERS}"
                    )
            async for piece in self._write(note, self._truth.about(task), hidden=asked.other or ""):
                yield piece

    def _telling(self, result: str, words: str) -> str:
        """Left to itself, the model finds as many rows as were asked for, and reads a record from the top."""
        if count := len(rows_of(result)):
            return TELL + HOW_MANY.get(count, SEVERAL.format(count=count))
        return TELL + ASKED.format(words=words) * has_question(words, self._work.lexicon)

    async def _others(self, task: Task) -> list[dict[str, Any]] | None:
        """Where a list has been found a second time, the rows that the caller has yet to hear of."""
        items, found = self._work.history.all, f":\n{readable(task.message)}"
        same = [i for i, item in enumerate(items) if is_outcome(item) and outcome_text(item).endswith(found)]
        if task.is_write or len(same) < 2 or not _narrows(items[same[-1]], items[same[-2]]):
            return None
        told = " ".join(text for who, text in spoken(items[same[0] :]) if who == "agent")
        return await asyncio.to_thread(untold_rows, task.message, told, self._work.lexicon.language)

    def answer(self, question: str) -> AsyncGenerator[str, None]:
        return self._write(ANSWER.format(words=question), self._truth)

    def _request(self, note: str) -> Request:
        conversation = f"{self._work.call.id}/wording"
        return replace(
            self._prompt(note), role="reasoner", conversation=conversation, grammar=None, max_tokens=200
        )

    async def _write(self, note: str, truth: Truth, hidden: str = "") -> AsyncGenerator[str, None]:
        """`hidden` is a request that this is not about, and to which the model would make up an answer."""
        request, label = self._request(f"{note} {self._lines['language']}".strip()), f"{FACTS}:"
        messages = (replace(it, content=it.content.replace(hidden, "")) for it in request.messages)
        request = replace(request, messages=tuple(messages))
        shown = "".join(message.content for message in request.messages)
        # Given a bare price, it picks a currency.
        grammar = SPEECH.format(unseen="".join(sign for sign in CURRENCIES if sign not in shown))
        begun = replace(request, messages=(*request.messages, Message("assistant", label)), grammar=grammar)
        async with aclosing(truth.mended(self._text(begun), self._model, request, label)) as pieces:
            async for piece in pieces:
                yield piece

    async def _text(self, request: Request) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta
