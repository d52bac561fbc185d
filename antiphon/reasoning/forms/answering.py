"""Answers a question from what is known: the latest results, the documents, or the instructions."""

from collections.abc import AsyncGenerator, Sequence

from antiphon.language.sentences import sentences
from antiphon.models.protocols import LanguageModel, Request
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.results import is_outcome, outcome_text
from antiphon.reasoning.forms.wording import Wording
from antiphon.reasoning.judge import SURE, UNSURE, Judge, Test
from antiphon.reasoning.routing import read_aloud

MOST_RESULTS, MOST_QUOTED = 2, 4
COVERED = 0.2  # odds, which are near 0 where notes are silent, and often under a half where they are not
SURELY = 0.95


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
        if results and await self._covers("\n".join(results), question):
            return self._wording.answer(question)
        earlier = "".join([item.text for item in history.items if item.author == "caller"][-2:-1])
        passages = await recall.nearest(question, earlier) if recall else []
        if sum((odds := await self._odds_of(passages, question, earlier)).values()) > UNSURE:
            return self._quoted(odds, question, earlier)
        if not await self._covers(instructions, question):
            return None
        # Told only that it is a bike shop, it takes any question about bikes for covered.
        odds = await self._odds_of(sentences(instructions), question, earlier)
        return self._wording.answer(question) if sum(odds.values()) > UNSURE else None

    async def _covers(self, notes: str, question: str) -> bool:
        return await self._judge.odds(IS_COVERED, _notes(notes, question)) > COVERED

    async def _odds_of(self, passages: list[str], question: str, earlier: str) -> dict[str, float]:
        """That each is the answer."""
        if not passages:
            return {}
        labels = await self._judge.labels(WHICH_PASSAGE, _numbered(passages, question, earlier))
        return {passage: labels[str(number)] for number, passage in enumerate(passages, 1)}

    async def _quoted(self, odds: dict[str, float], question: str, earlier: str) -> AsyncGenerator[str, None]:
        """Others are looked for while the first is spoken. Spread odds suggest that there are some."""
        bar = min(max(SURE, *odds.values()), SURELY)
        for count in range(1, MOST_QUOTED + 1):
            best, *rest = sorted(odds, key=odds.__getitem__, reverse=True)
            yield f"{read_aloud(best)} "
            odds = await self._odds_of(rest, question, earlier) if count < MOST_QUOTED else {}
            if sum(odds.values()) <= bar:
                return
