"""Whether an answer to a read-back is a yes, where the word list cannot tell.

The agreement and any question after it are judged apart: as one, a delay can pass for a question.
"""

import re
from typing import Literal

from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.sentences import sentences
from antiphon.reasoning.judge import Judge, Test

Verdict = Literal["yes", "yes_and_question", "question", "doubt", "no"]
CERTAIN, SURE, WAVERING, REFUSED, HELD_UP = 0.9, 0.75, 0.45, 0.25, 0.3  # odds
ANY_ACTION = "Shall I go ahead with that?"
LONGEST = 400  # characters; nobody takes more to say yes


def _case(read_back: str, answer: str) -> str:
    return f"Agent: {' '.join(read_back.split())}\nCaller: {' '.join(answer.split())}"


AGREES = Test(
    "An agent has read an action back to a caller. Does the caller agree to it, exactly as it was read, "
    "and now? Answer yes or no. Any change, addition, condition, delay, doubt, question or sarcasm is a no.",
    (
        (_case("Shall I book the boiler service for Monday at 9?", "That would be lovely."), True),
        (_case("Shall I send 40 dollars to Ana?", "Yes, but make it fifty."), False),
        (_case("Shall I cancel your gym membership?", "Cancel it, please."), True),
        (
            _case("Shall I renew the permit for a year?", "Sounds fine, I'll just ask my partner first."),
            False,
        ),
        (_case("Shall I order two blue chairs?", "You got it, thanks."), True),
        (_case("Shall I order the large frame?", "Sure, as long as it's under twenty dollars."), False),
        (_case("Shall I pay the bill of 90 dollars?", "Oh sure, because I love throwing money away."), False),
        (_case("Shall I reserve the van for Tuesday?", "That is what I want."), True),
        (_case("Shall I book the court for Sunday at 3?", "Okay. And a second court."), False),
        (_case("Shall I move your lesson to Friday?", "I suppose, maybe."), False),
        (_case("Shall I start the film?", "Cool, please start it."), True),
        (_case("Shall I post the form to Bea?", "Yes, I know who Bea is."), False),
    ),
)
HOLDS_UP = Test(
    "A caller has confirmed a booking, and then says this. Do they want the booking changed, added to or put "
    "off, or do they doubt it or the agent? Answer yes or no. A question about its details is a no.",
    (
        ("How long does delivery take?", False),
        ("Could we do 4 o'clock instead?", True),
        ("Give me their number, please. And is there a car park?", False),
        ("Can you add my brother as well?", True),
        ("What will the total be?", False),
        ("Have you got one closer to town?", True),
        ("What do they charge, and where are they?", False),
        ("Can I let you know tomorrow?", True),
        ("Is the room air conditioned?", False),
        ("When does it arrive?", False),
        ("Sorry, which company are you from?", True),
        ("What happens if I don't agree?", True),
        ("Which gate does it leave from?", False),
        ("Make it for two, would you?", True),
        ("Haven't I booked that already?", True),
        ("Can you check whether it has a lift?", False),
    ),
)


async def verdict_on(judge: Judge, lexicon: Lexicon, read_back: str, answer: str) -> Verdict:
    agreement, question = apart(answer, lexicon)
    if not agreement:
        return "question"
    if len(answer) > LONGEST:
        return "doubt"
    odds = 1 if lexicon.is_yes(agreement) else await judge.odds(AGREES, _case(read_back, agreement))
    if WAVERING <= odds < SURE:  # a long read-back distracts it from an answer that is only a yes
        odds = SURE if await judge.odds(AGREES, _case(ANY_ACTION, agreement)) >= CERTAIN else odds
    if odds < SURE:
        return "question" if question else "no" if odds < REFUSED else "doubt"
    if not question:
        return "yes"
    if not _may_only_ask(question, lexicon) or await judge.odds(HOLDS_UP, question) >= HELD_UP:
        return "question"
    return "yes_and_question"


def _may_only_ask(question: str, lexicon: Lexicon) -> bool:
    """The judge is weak on requests that are put as questions, so the words must allow it too."""
    for sentence in sentences(question):
        words = split_words(sentence)
        words = words[lexicon.joiners.start(words) :]
        is_request = lexicon.requests.start(words) and not lexicon.informs.within(words)
        is_condition = lexicon.conditions.start(words) and "?" not in sentence
        if (
            is_request
            or is_condition
            or lexicon.reservations.within(words)
            or not lexicon.questions.within(words)
        ):
            return False
    return True


def has_question(words: str, lexicon: Lexicon) -> bool:
    return bool(apart(words, lexicon)[1])


def apart(answer: str, lexicon: Lexicon) -> tuple[str, str]:
    """What comes before a question, and the rest. A wrong cut hides nothing, since both are judged."""
    clauses = [0, *(joint.end() for joint in re.finditer(r"[.,!;:?]\s+|[.!,](?=[A-Z])|\s(?=¿)", answer))]
    for word in re.finditer(r"\S+", answer):
        words = split_words(answer[word.start() : word.start() + 80])
        joined = lexicon.joiners.start(words)
        if (joined or word.start() in clauses) and lexicon.questions.start(words[joined:]):
            return answer[: word.start()].strip(" ,"), answer[word.start() :]
    if "?" not in answer:
        return answer, ""
    start = max(start for start in clauses if start <= answer.index("?"))
    return answer[:start].strip(" ,"), answer[start:]
