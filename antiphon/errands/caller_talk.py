"""The talker on an errand, where it is the caller and the other side is the one who helps."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from antiphon.errands.brief import ErrandBrief
from antiphon.language.digits import digit_runs
from antiphon.language.sentences import sentences
from antiphon.models.protocols import Message, Request
from antiphon.models.registry import Models
from antiphon.reasoning.answers import Answer
from antiphon.reasoning.history import History, Item
from antiphon.reasoning.script import Script
from antiphon.reasoning.talker import Talker

ROLE = """\
You are an AI assistant who has phoned a business to run an errand for a client. You are the caller: \
the other side helps you. Reply to them in one of five ways.
say: one short sentence that gives what they ask for, from the errand and its facts. It is all in your \
client's name.
ask: alone, when they want a fact or a decision that you were not given. Your client will be asked.
code: alone, when they want a secret code, such as one that they have sent to your client.
wait: alone, when they leave the line for a while and want nothing from you.
done: alone, once they have done the errand or cannot do it. You will hang up."""
# One whole errand. It comes before the real one, so that every call shares the model's cache of it.
EXAMPLE = (
    "Errand: Book a car service on Monday\nClient: Mia Wong\nFacts: The car is a blue Honda. Late is best.",
    "say: I'm calling to book a car service on Monday.",
    "Sure. May I ask who it is for?",
    "say: It's Mia Wong.",
    "Is it a Ford or a Honda?",
    "say: It is a Honda.",
    "And what is the mileage?",
    "ask",
    "I have an early slot or a late one. Which suits?",
    "say: Late is best, please.",
    "Okay that's booked for Monday.",
    "done",
)
LABEL = re.compile(r"\s*(?:say:|(ask|code|wait|done)(?::|\W*$))", re.IGNORECASE)


class CallerTalker(Talker):
    def __init__(
        self, models: Models, history: History, call_id: str, brief: ErrandBrief, style: str
    ) -> None:
        super().__init__(models, history, call_id, None)
        self.resting = True
        self.instructions = f"{ROLE}\n{style}".strip()
        self.machines_items: set[str] = set()  # it is shown only what people said
        self._brief = brief

    def opening(self) -> Request:
        """As much of the prompt as is the same on every errand."""
        request = self.request("")
        return replace(request, messages=(*request.messages[: 1 + len(EXAMPLE)], Message("user", "")))

    def request(self, words: str | None = None) -> Request:
        request, brief = super().request(words), self._brief
        errand = (
            f"Errand: {brief.errand.goal}\nClient: {brief.owner}\nFacts: {brief.errand.context or 'None.'}"
        )
        if brief.errand.fields:
            errand += f"\nFind out: {'; '.join(text or name for name, text in brief.errand.fields.items())}"
        example = (Message("assistant" if index % 2 else "user", text) for index, text in enumerate(EXAMPLE))
        system, *dialogue = request.messages
        return replace(request, messages=(system, *example, Message("user", errand), *dialogue))

    def _message(self, item: Item) -> Message | None:
        if item.id in self.machines_items:
            return None
        if item.author == "status":
            return Message("user", f"(A note that only you can see: {item.text})")
        message = super()._message(item)
        if message and message.role == "assistant":
            return replace(message, content=item.label or f"say: {message.content.lstrip()}")
        return message


class Quoted(Script):
    """The owner's own words, in place of a move."""


class CallersAnswer(Answer):
    """The talker's words, checked a sentence at a time, or the move that its label stands for."""

    def __init__(
        self,
        talker: Talker,
        request: Request,
        label_for: Callable[[str], str],
        move: Callable[[str], Awaitable[Script]],
    ) -> None:
        """`label_for` names the move that takes a sentence's place, if one does."""
        super().__init__(talker, request)
        self._label_for, self._move_for = label_for, move
        self._move: Script | None = None
        self._committed = False

    def commit(self) -> None:
        self._committed = True
        if self._move:
            self._move.commit()

    async def _tokens(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._sentences()) as written:
            async for sentence in written:
                label = None if self.pieces else LABEL.match(sentence)  # a hosted model may forget it
                words = sentence[label.end() :] if label else sentence
                if move_name := (label and label[1]) or self._label_for(words):
                    self._move = move = await self._move_for(move_name.lower())
                    self.label = "" if isinstance(move, Quoted) else move_name.lower()
                    self.line, self.hangs_up = move.line, move.hangs_up
                    if self._committed:
                        move.commit()
                    return
                yield words

    async def _sentences(self) -> AsyncGenerator[str, None]:
        held = ""
        async with aclosing(super()._tokens()) as tokens:
            async for token in tokens:
                *whole, held = sentences(held + token) or [""]
                for sentence in whole:
                    yield sentence
        yield held


def invents_a_number(text: str, known: str, language: str) -> bool:
    digits = " ".join(run.digits for run in digit_runs(known, language))
    in_words = [run.digits for run in digit_runs(re.sub(r"\d+", "x", text), language) if len(run.digits) > 1]
    return any(number.lstrip("0") not in digits for number in [*re.findall(r"\d+", text), *in_words])


def invents_a_name(text: str, known: str) -> bool:
    """Whether a capitalised word in mid-sentence has no source."""
    names = re.findall(r"(?<=[\w,] )(?!I\b|AI\b)[^\W\d]{2,}", text)
    return any(name[0].isupper() and name.lower().removesuffix("s") not in known.lower() for name in names)
