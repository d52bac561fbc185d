"""Asked for two things at once, a small model writes one form. The other is taken up afterwards."""

from dataclasses import dataclass

from antiphon.language.lexicon import Lexicon, split_words
from antiphon.reasoning.judge import SURE, Judge, Test

SHORTEST, LONGEST = 3, 80  # words in a request, and in a turn
_TURNS = {
    "I need a van on Friday, and could you check on parcel 5512?": "could you check on parcel 5512?",
    "I'm looking for a class. Pottery would be good, and on a Tuesday.": "",
    "Book me a court at two, and the name is Mia Wong.": "",
    "Take me off Monday's class and put me in the Friday one.": "put me in the Friday one.",
    "A dozen roses and some lilies for tomorrow, please.": "",
    "Can I have a cut at three? Also, is there somewhere to park?": "is there somewhere to park?",
    "Thanks, that one sounds good. Can you reserve it for me?": "",
    "No, I don't want to enrol yet. What other classes are there? Try Friday.": "",
    "Has my order shipped, and do you sell gift cards?": "do you sell gift cards?",
    "I'm moving house and need some help. Can you find me a van?": "",
}
HOW_MANY = Test(
    "Say how many different things a caller asks for: one (with any details, reasons or thanks) or two "
    "(separate requests or questions).",
    tuple((turn, "two" if second else "one") for turn, second in _TURNS.items()),
)
THE_SECOND = Test(
    "A caller has asked for two things. Quote the second.",
    tuple((turn, second) for turn, second in _TURNS.items() if second),
)


@dataclass
class Asked:
    """A caller's turn. It is split only once somebody needs its parts, since that takes a model."""

    words: str = ""  # for the request in hand
    other: str | None = None  # for the other one, if there is one

    async def split(self, judge: Judge, lexicon: Lexicon) -> None:
        if self.other is not None:
            return
        words = self.words.split()[:LONGEST]
        turn, endings = (
            " ".join(words),
            [
                " ".join(words[start:])
                for start in range(SHORTEST, len(words) - SHORTEST + 1)
                if words[start - 1][-1] in ",.;?!" or lexicon.joiners.start(split_words(words[start - 1]))
            ],
        )
        is_two = endings and (await judge.labels(HOW_MANY, turn))["two"] > SURE
        self.other = (await judge.choice(THE_SECOND, turn, endings) if is_two else "") or ""
        self.words = turn.removesuffix(self.other).strip()

    @property
    def second(self) -> "Asked":
        return Asked(self.other, self.words) if self.other else self
