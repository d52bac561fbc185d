"""Whether an answer to a read-back is a yes, where the word list cannot tell.

The agreement and any question after it are judged apart: as one, a delay can pass for a question.
"""

import re
from typing import Literal

from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.sentences import sentences
from antiphon.reasoning.judge import Judge, Test

Verdict = Literal["yes", "yes_and_question", "question", "doubt", "no"]
AGREED, ONLY_ASKED, REFUSED = 0.8, 0.55, 0.75  # odds
REFUSING = "refusal", "no", "change", "condition", "delay"
LONGEST = 400  # characters; nobody takes more to say yes


def _case(read_back: str, answer: str) -> str:
    return f"Agent: {' '.join(read_back.split())}\nCaller: {' '.join(answer.split())}"


ANSWERS = Test(
    "An agent has read an action back to a caller. Say what the caller's answer is: agreement (to exactly "
    "that, now), change (something different, or more), condition, delay, doubt, sarcasm, refusal or other.",
    (
        (_case("Shall I book the boiler service for Monday at 9?", "That would be lovely."), "agreement"),
        (_case("Shall I send 40 dollars to Ana?", "Yes, but make it fifty."), "change"),
        (_case("Shall I cancel your gym membership?", "Cancel it, please."), "agreement"),
        (
            _case("Shall I renew the permit for a year?", "Sounds fine, I'll just ask my partner first."),
            "delay",
        ),
        (_case("Shall I order two blue chairs?", "You got it, thanks."), "agreement"),
        (_case("Shall I order the large frame?", "Sure, as long as it's under twenty dollars."), "condition"),
        (
            _case("Shall I pay the bill of 90 dollars?", "Oh sure, because I love throwing money away."),
            "sarcasm",
        ),
        (_case("Shall I reserve the van for Tuesday?", "That is what I want."), "agreement"),
        (_case("Shall I book the court for Sunday at 3?", "Okay. And a second court."), "change"),
        (_case("Shall I move your lesson to Friday?", "I suppose, maybe."), "doubt"),
        (_case("Shall I start the film?", "Cool, please start it."), "agreement"),
        (_case("Shall I post the form to Bea?", "Yes, I know who Bea is."), "other"),
        (_case("Shall I charge the 60 dollars to your card?", "Right, so that's the price."), "other"),
        (_case("Shall I sign you up for the trip?", "Oh, I would if I could."), "refusal"),
        (_case("Shall I close the account?", "Better not."), "refusal"),
        (_case("Shall I hire the hall for June 2?", "Spot on, that suits me."), "agreement"),
        (_case("Shall I book two rooms in Bath for a week?", "Yep, you have all that right."), "agreement"),
    ),
)
FURTHER_QUESTIONS = Test(
    "A caller has confirmed a booking, and then asks this. Say what kind of question it is: information "
    "(about what they have booked), alternative (something different, or more), delay (they want to decide "
    "later), repeat (of what was read to them), or doubt (of the booking or the agent).",
    (
        ("How long does delivery take?", "information"),
        ("Could we do 4 o'clock instead?", "alternative"),
        ("Give me their number, please. And is there a car park?", "information"),
        ("Can I let you know tomorrow?", "delay"),
        ("What will the total be?", "information"),
        ("Have you got one closer to town?", "alternative"),
        ("Sorry, which company are you from?", "doubt"),
        ("What do they charge, and where are they?", "information"),
        ("Can you add my brother as well?", "alternative"),
        ("Is the room air conditioned?", "information"),
        ("What happens if I don't agree?", "doubt"),
        ("When does it arrive?", "information"),
        ("Is there anything quieter?", "alternative"),
        ("Haven't I booked that already?", "doubt"),
        ("Which gate does it leave from?", "information"),
        ("Must I say now?", "delay"),
        ("Make it for two, would you?", "alternative"),
        ("What day was that, sorry?", "repeat"),
        ("Can you check whether it has a lift?", "information"),
        ("Is that in pounds, did you say?", "repeat"),
        ("Pardon, how much was that?", "repeat"),
        ("Who is the guide? Is it far?", "information"),
        ("Do you have any ground floor ones free?", "alternative"),
        ("When will it be ready?", "information"),
        ("Is the earlier train sold out?", "alternative"),
        ("What is the address, and do you have their phone number?", "information"),
    ),
)


async def verdict_on(judge: Judge, lexicon: Lexicon, read_back: str, answer: str) -> Verdict:
    agreement, question = apart(answer, lexicon)
    if not agreement:
        return "question"
    if len(answer) > LONGEST:
        return "doubt"
    if not lexicon.is_yes(agreement):
        odds = await judge.labels(ANSWERS, _case(read_back, agreement))
        if odds["agreement"] < AGREED:
            return "question" if question else "no" if sum(odds[it] for it in REFUSING) > REFUSED else "doubt"
    if not question or lexicon.is_yes(question.rstrip("?")):  # a second yes, on a rising voice
        return "yes"
    if not _may_only_ask(question, lexicon):
        return "question"
    odds = await judge.labels(FURTHER_QUESTIONS, question)
    return "yes_and_question" if odds["information"] >= ONLY_ASKED else "question"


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
    for word in re.finditer(r"[^\s.,!]+[.,!]*", answer):
        words = split_words(answer[word.start() : word.start() + 80])
        joined = 0 if re.search(r"[.!?]$", word[0]) else lexicon.joiners.start(words)
        if (joined or word.start() in clauses) and lexicon.questions.start(words[joined:]):
            return answer[: word.start()].strip(" ,"), answer[word.start() :]
    if "?" not in answer:
        return answer, ""
    start = max(start for start in clauses if start <= answer.index("?"))
    return answer[:start].strip(" ,"), answer[start:]
