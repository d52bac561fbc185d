"""The talker on an errand, where it is the caller and the other side is the one who helps."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from antiphon.models.protocols import Message, Request
from antiphon.models.registry import Models
from antiphon.phone.brief import Brief
from antiphon.reasoning.history import History, Item
from antiphon.reasoning.script import Script
from antiphon.reasoning.talker import Answer, Talker
from antiphon.voice.digits import digit_runs

ROLE = """\
You are an AI assistant who has phoned a business to run an errand for a client. You are the caller: \
the other side helps you. Reply to them in one of three ways.
say: one short sentence, using only the errand and its facts.
ask: alone, when they want a fact or a decision that you were not given. Your client will be asked.
done: alone, once they have done the errand or cannot do it. You will hang up."""
# One whole errand. It comes before the real one, so that every call shares the model's cache of it.
EXAMPLE = (
    "Errand: Book a car service on Monday morning\nClient: Mia Wong\nFacts: The car is a blue Honda.",
    "say: I'm calling to book a car service on Monday morning.",
    "Sure. What name is it under?",
    "say: Mia Wong.",
    "And what is the mileage?",
    "ask",
    "I have Monday at 9 or Tuesday at 2",
    "say: Monday at 9, please.",
    "Okay, you're booked for Monday at 9",
    "done",
)
LABEL = re.compile(r"\s*(?:say:|(ask|done)(?::|\W*$))", re.IGNORECASE)


class CallerTalker(Talker):
    def __init__(self, models: Models, history: History, call_id: str, brief: Brief, style: str) -> None:
        super().__init__(models, history, call_id, None)
        self.resting = True
        self.instructions = f"{ROLE}\n{style}".strip()
        self.machines_items: set[str] = set()  # it is shown only what people said
        self._brief = brief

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


class CallersAnswer(Answer):
    """The talker's words, or the move that its label stands for. It cannot say a number of its own."""

    def __init__(
        self, talker: Talker, request: Request, known: str, language: str, move: Callable[[str], Script]
    ) -> None:
        super().__init__(talker.model, request)
        self._known, self._language, self._move_for = known, language, move
        self._move: Script | None = None
        self._committed = False

    def commit(self) -> None:
        self._committed = True
        if self._move:
            self._move.commit()

    async def _tokens(self) -> AsyncGenerator[str, None]:
        held, opened = "", False
        async with aclosing(super()._tokens()) as tokens:
            async for token in tokens:
                held += token
                if not opened:
                    label = LABEL.match(held) if ":" in held else None
                    if label and label[1]:
                        break
                    if not label and len(held) < len(" done. "):
                        continue
                    held, opened = held[label.end() :] if label else held, True  # a model may forget it
                if not digit_runs(held, self._language):  # from a number on, the rest waits to be checked
                    yield held
                    held = ""
        if not opened and (label := LABEL.match(held)) and label[1]:
            self._make_move(label[1].lower())
        elif self._invents(held):
            self._make_move("ask")
        else:
            yield held

    def _invents(self, text: str) -> bool:
        known = " ".join(run.digits for run in digit_runs(self._known, self._language))
        in_words = [run.digits for run in digit_runs(re.sub(r"\d+", "x", text), self._language)]
        in_figures = [figures.lstrip("0") for figures in re.findall(r"\d+", text)]
        return any(number not in known for number in in_figures + [n for n in in_words if len(n) > 1])

    def _make_move(self, label: str) -> None:
        self._move = move = self._move_for(label)
        self.line, self.hangs_up, self.label = move.line, move.hangs_up, label
        if self._committed:
            move.commit()
