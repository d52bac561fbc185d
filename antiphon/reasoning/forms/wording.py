"""What a small reasoner says. It goes on from the talker's prompt, which the model has read already."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from antiphon.models.protocols import LanguageModel, Message, Request
from antiphon.reasoning.agreement import apart
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.filler import Form
from antiphon.reasoning.forms.results import readable
from antiphon.reasoning.judge import odds_of_yes
from antiphon.reasoning.read_back import listed
from antiphon.reasoning.routing import FACTS
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tools import words_of
from antiphon.reasoning.truth import Truth
from antiphon.reasoning.unspoken_results import is_sentence
from antiphon.voice.markers import without_markers

TELL = (
    "Tell the caller what was found, in one or two short sentences. If there are several, name the first two."
)
TELL_OUTCOME = "Tell the caller in one short sentence that this has been done, or how it went."
ANSWER = 'Answer "{words}" in one short sentence, from what is written above alone. Do not guess.'
REPLY = "nothing has been done about that. Reply to the caller in one short sentence."
IS_STATED = 'the caller said "{words}". Is the answer to that written above? Reply yes or no.'
STATED = 0.18  # odds. They are low even for what is written: it leans to no
SPEECH = r'root ::= " " [A-Z0-9¿¡$] [^\n_{(]+'
ASKS = ("ask", "ask_again", "ask_last")
MOST_CHOICES = 5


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
        question = self._lines[ASKS[count]].format(thing=" ".join(words_of(name)))
        [shape, *_] = notation.shapes(notation.fields_of(form.spec)[name], form.spec.parameters)
        if (
            notation.kind_of(shape) == "choice"
            and 1 < len(choices := notation.choices_of(shape)) <= MOST_CHOICES
        ):
            question += (
                f" {listed([str(choice).replace('_', ' ') for choice in choices], self._lines['either'])}?"
            )
        reason = without_markers(problem.removeprefix("Value error, ")).rstrip(".")[:200]
        return f"{self._lines['invalid'].format(reason=reason)} {question}" if reason else question

    async def result(self, task: Task, result: str) -> AsyncGenerator[str, None]:
        """One that is already a sentence is spoken as it is: that is faster, and cannot go wrong."""
        if is_sentence(result):
            yield without_markers(result)
        elif result in ("", "[]", "{}"):
            yield self._lines["done" if task.is_write or not task.tool.has_result else "nothing"]
        else:
            note = TELL_OUTCOME if task.is_write else TELL
            if result != task.message or not task.finished.is_set():  # so it is not in the history
                note = f"{task.tool.name} reports: {readable(result)}\n{TELL}"
            async for piece in self._write(note, self._truth.about(task)):
                yield piece

    async def answer(self, words: str) -> AsyncGenerator[str, None]:
        """To a turn that needs no tool."""
        asks = self.asks_something(words)
        if asks and await odds_of_yes(self._model, self._request(IS_STATED.format(words=words))) < STATED:
            yield self._lines["unknown"]
        else:
            async for piece in self._write(ANSWER.format(words=words) if asks else REPLY, self._truth):
                yield piece

    def asks_something(self, words: str) -> bool:
        return bool(apart(words, self._work.lexicon)[1])

    def _request(self, note: str) -> Request:
        conversation = f"{self._work.call.id}/wording"
        return replace(
            self._prompt(note), role="reasoner", conversation=conversation, grammar=None, max_tokens=100
        )

    async def _write(self, note: str, truth: Truth) -> AsyncGenerator[str, None]:
        request, label = self._request(f"{note} {self._lines['language']}".strip()), f"{FACTS}:"
        begun = replace(request, messages=(*request.messages, Message("assistant", label)), grammar=SPEECH)
        async with aclosing(truth.mended(self._text(begun), self._model, request, label)) as pieces:
            async for piece in pieces:
                yield piece

    async def _text(self, request: Request) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta
