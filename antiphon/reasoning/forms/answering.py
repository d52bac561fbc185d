"""Answers a question from what is known: the latest results, the documents, or the instructions."""

from collections.abc import AsyncGenerator, Sequence

from antiphon.models.protocols import LanguageModel, Request
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.results import is_outcome, outcome_text
from antiphon.reasoning.forms.wording import Wording
from antiphon.reasoning.judge import UNSURE, Judge, Test
from antiphon.reasoning.routing import MOST_QUOTED, read_aloud

MOST_RESULTS = 2
IN_RESULTS = (
    0.2  # odds, which are near 0 for a field that a result lacks, and often under a half for one that it has
)
ALSO_ANSWERS = 0.95  # odds, for a passage after the first


def _notes(notes: str, question: str) -> str:
    return f'Notes: {notes}\nDo the notes say enough to reply to "{question}", one way or the other?'


IS_COVERED = Test(
    "Say whether some notes cover a question. Do not answer the question itself. Answer yes or no. "
    "Notes that are only related are a no.",
    (
        (_notes("Towels are provided.", "Do you have a sauna?"), False),
        (_notes("We do not rent skis.", "Can I hire skis?"), True),
        (_notes("Students pay half price.", "Is there a discount for seniors?"), False),
        (_notes("The loaf is soft, with rye and seeds.", "Is the loaf crusty?"), True),
        (_notes("The loaf is soft, with rye and seeds.", "Is the loaf organic?"), False),
        (_notes("You answer the phone at Stride, a shoe shop.", "Do you mend shoes too?"), False),
        (_notes("Open weekdays, 9 to 5.", "Are you open on Sunday?"), True),
        (_notes("Result of send(parcel=4): sent, price: 12", "How long will it take?"), False),
        (
            _notes("Result of find(town=Ely): name: Bell, phone: 5512, garden: False", "Have they a garden?"),
            True,
        ),
    ),
)


def _numbered(passages: Sequence[str], question: str, earlier: str = "") -> str:
    lines = [f"{number}. {passage}" for number, passage in enumerate(passages, 1)]
    lines += [f"Earlier: {earlier}"] * bool(earlier) + [f"Question: {question}"]
    return "\n".join(" ".join(line.split()) for line in lines)


_GYM = "Towels are provided.", "We do not rent skis.", "Students pay half price.", "Open weekdays, 9 to 5."
_BAKERY = (
    "Rye loaf, $4. Soft, with seeds and no milk.",
    "Baguette, $3. Crusty.",
    "Scone, $2. It has milk and egg.",
)
# Asked only whether passages cover a question, it says no where the answer is a no.
WHICH_PASSAGE = Test(
    "A caller has asked a question. Give the number of the note that answers it, be the answer yes or no. "
    "Say none if the notes are only related, or are silent on it.",
    (
        (_numbered(_GYM, "Can I hire skis?"), "2"),
        (_numbered(_GYM, "Is there a discount for seniors?"), "none"),
        (_numbered(_BAKERY, "Is it dairy free?", "A scone, please."), "3"),
        (_numbered(_BAKERY, "Is the baguette organic?"), "none"),
        (_numbered(_BAKERY, "Is there milk in the rye?"), "1"),
        (_numbered(_GYM, "Could I come on Sunday?", "I want to join."), "4"),
        (_numbered(_GYM, "Do you have a sauna?"), "none"),
    ),
)


class Answering:
    def __init__(self, work: CallWork, model: LanguageModel, wording: Wording) -> None:
        self._work, self._wording, self._judge = work, wording, Judge(model, f"{work.call.id}/notes")

    def openings(self) -> list[Request]:
        return [IS_COVERED.request(), *[WHICH_PASSAGE.request()] * bool(self._work.recall)]

    async def answer(self, question: str, instructions: str) -> AsyncGenerator[str, None] | None:
        """None: nothing that is known covers it."""
        history, recall = self._work.history, self._work.recall
        results = [outcome_text(item) for item in history.all if is_outcome(item)][-MOST_RESULTS:]
        if results and await self._odds_covered("\n".join(results), question) > IN_RESULTS:
            return self._wording.answer(question)
        if recall:
            turns = [item.text for item in history.items if item.author == "caller"]
            passages = await recall.nearest(question, earlier := "".join(turns[-2:-1]))
            if first := await self._chosen(passages, question, earlier, UNSURE):
                return self._quoted(first, passages, question, earlier)
        is_covered = await self._odds_covered(instructions, question) > UNSURE
        return self._wording.answer(question) if is_covered else None

    async def _odds_covered(self, notes: str, question: str) -> float:
        return await self._judge.odds(IS_COVERED, _notes(notes, question))

    async def _chosen(self, passages: list[str], question: str, earlier: str, bar: float) -> str | None:
        if not passages:
            return None
        labels = await self._judge.labels(WHICH_PASSAGE, _numbered(passages, question, earlier))
        odds = [labels[str(number)] for number in range(1, len(passages) + 1)]
        return passages[odds.index(max(odds))] if sum(odds) > bar else None

    async def _quoted(
        self, first: str, passages: list[str], question: str, earlier: str
    ) -> AsyncGenerator[str, None]:
        """The others are looked for while the first is spoken."""
        quoted = [first]
        yield f"{read_aloud(first)} "
        while len(quoted) < MOST_QUOTED:
            rest = [passage for passage in passages if passage not in quoted]
            if not (another := await self._chosen(rest, question, earlier, ALSO_ANSWERS)):
                return
            quoted.append(another)
            yield f"{read_aloud(another)} "
