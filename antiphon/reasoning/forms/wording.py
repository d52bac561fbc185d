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
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.results import is_outcome, outcome_text, readable, untold_rows
from antiphon.reasoning.history import spoken
from antiphon.reasoning.judge import UNSURE, Judge, Test
from antiphon.reasoning.read_back import listed
from antiphon.reasoning.routing import FACTS, quotation_of
from antiphon.reasoning.tasks import Task, is_sentence
from antiphon.reasoning.tools import words_of
from antiphon.reasoning.truth import Truth
from antiphon.voice.markers import without_markers

TELL = (
    "Tell the caller what was found, in one or two short sentences. If there are several, name the first two."
)
TELL_OTHERS = "Tell the caller of these alone, in one or two short sentences."
TELL_OUTCOME = "Tell the caller in one short sentence that this has been done, or how it went."
ANSWER = 'Answer "{words}" in one short sentence, from what is written above alone. Do not guess.'
MOST_NOTES = 2  # the latest results
SPEECH = r'root ::= " " [A-Z0-9¿¡$] [^\n_{(]+'
ASKS = ("ask", "ask_again", "ask_last")
MOST_CHOICES = 5
WORTH_QUOTING = 0.15  # odds. They are low where the answer is a no, and a quotation cannot be false


def _case(notes: str, question: str) -> str:
    return f'Notes: {notes}\nDo the notes say enough to reply to "{question}", one way or the other?'


IS_COVERED = Test(
    "Say whether some notes cover a question. Do not answer the question itself. Answer yes or no. "
    "Notes that are only related are a no.",
    (
        (_case("Towels are provided.", "Do you have a sauna?"), False),
        (_case("We do not rent skis.", "Can I hire skis?"), True),
        (_case("Students pay half price.", "Is there a discount for seniors?"), False),
        (_case("The loaf is soft, with rye and seeds.", "Is the loaf crusty?"), True),
        (_case("The loaf is soft, with rye and seeds.", "Is the loaf organic?"), False),
        (_case("Open weekdays, 9 to 5.", "Are you open on Sunday?"), True),
        (_case("Result of send(parcel=4): sent, price: 12", "How long will it take?"), False),
        (
            _case("Result of find(town=Ely): name: Bell, phone: 5512, garden: False", "Have they a garden?"),
            True,
        ),
    ),
)


class Wording:
    def __init__(
        self, work: CallWork, model: LanguageModel, truth: Truth, prompt: Callable[[str], Request]
    ) -> None:
        """`prompt` gives the talker's, with a note at its end."""
        self.asks: Counter[tuple[str, str]] = Counter()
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
            note = TELL_OUTCOME if task.is_write else TELL
            if result != task.message or not task.finished.is_set():  # so it is not in the history
                note = f"{task.tool.name} reports: {readable(result)}\n{TELL}"
            elif (rows := await self._others(task)) is not None:
                if not rows:
                    yield f"{self._lines['nothing_else']} "
                else:
                    note = (
                        f"These have not been mentioned yet:\n{readable(json.dumps(rows[:2]))}\n{TELL_OTHERS}"
                    )
            async for piece in self._write(note, self._truth.about(task)):
                yield piece

    async def _others(self, task: Task) -> list[dict[str, Any]] | None:
        """Where a list has been found a second time, the rows that the caller has yet to hear of."""
        items, found = self._work.history.all, f":\n{readable(task.message)}"
        same = [i for i, item in enumerate(items) if is_outcome(item) and outcome_text(item).endswith(found)]
        if task.is_write or len(same) < 2:
            return None
        told = " ".join(text for who, text in spoken(items[same[0] :]) if who == "agent")
        return await asyncio.to_thread(untold_rows, task.message, told, self._work.lexicon.language)

    async def answer(self, words: str, instructions: str) -> AsyncGenerator[str, None] | None:
        """To a question, if what is known already covers it."""
        work, judge = self._work, Judge(self._model, f"{self._work.call.id}/notes")
        turn = next((item.text for item in reversed(work.history.items) if item.author == "caller"), words)
        passages = work.recall.found_for(turn) if work.recall else []
        results = [outcome_text(item) for item in work.history.all if is_outcome(item)][-MOST_NOTES:]
        note = ANSWER.format(words=words)
        if passages and await judge.odds(IS_COVERED, _case("\n".join(passages), words)) > WORTH_QUOTING:
            return self._write(note, self._truth, f"root ::= {quotation_of(passages)}")
        if await judge.odds(IS_COVERED, _case("\n".join([instructions, *results]), words)) > UNSURE:
            return self._write(note, self._truth)
        return None

    def _request(self, note: str) -> Request:
        conversation = f"{self._work.call.id}/wording"
        return replace(
            self._prompt(note), role="reasoner", conversation=conversation, grammar=None, max_tokens=200
        )

    async def _write(self, note: str, truth: Truth, grammar: str = SPEECH) -> AsyncGenerator[str, None]:
        request, label = self._request(f"{note} {self._lines['language']}".strip()), f"{FACTS}:"
        begun = replace(request, messages=(*request.messages, Message("assistant", label)), grammar=grammar)
        async with aclosing(truth.mended(self._text(begun), self._model, request, label)) as pieces:
            async for piece in pieces:
                yield piece

    async def _text(self, request: Request) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta
