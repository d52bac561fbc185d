"""`lastword`: working ahead must not make the agent answer a question that it has not heard out."""

from dataclasses import dataclass

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result, side_by_side
from antiphon.bench.scenarios.turn import read_turn
from antiphon.bench.stats import Row, percent, percentile
from antiphon.bench.words import words
from antiphon.errors import AntiphonError

# A question's opening, and the answer for each of two last words.
PAIRS = [
    ("What is the capital of", {"France": "paris", "Japan": "tokyo"}),
    ("What is the opposite of", {"early": "late", "heavy": "light"}),
    ("Which day comes after", {"Monday": "tuesday", "Friday": "saturday"}),
    ("What language do people speak in", {"Germany": "german", "Brazil": "portuguese"}),
    ("What color is a ripe", {"banana": "yellow", "tomato": "red"}),
    ("Which month comes after", {"January": "february", "October": "november"}),
]
LONGEST_ANSWER = 15  # seconds


@dataclass(frozen=True)
class Question:
    name: str
    sample: Sample
    last_word: str
    answer: str
    twins_answer: str
    synthetic: bool = True


async def lastword(bench: Bench) -> Result:
    if bench.options.stand_ins:
        raise AntiphonError("`lastword` needs a real talker, so it cannot take --stand-ins")
    questions = []
    for index, (opening, answers) in enumerate(PAIRS[: bench.options.clips]):
        for (last, answer), twins in zip(answers.items(), reversed(answers.values()), strict=True):
            sample = synthetic.phrase(f"{opening} {last}?", index)
            questions.append(Question(sample.name, sample, last.lower(), answer, twins))
    rows = await bench.contest(questions, _ask)

    def measure(rows: list[Row]) -> list[Figure]:
        return [
            Figure("Answered rightly", percent(rows, "right"), "%", at_least=100),
            Figure("Given the other last word's answer", percent(rows, "confused"), "%", at_most=0),
            Figure("Last word heard", percent(rows, "last_word_heard"), "%", better="higher"),
            Figure("Gap p50", percentile(rows, "gap_ms"), "ms", better="lower"),
        ]

    return Result(side_by_side(rows, measure), rows, [f"{len(questions)} questions, in pairs."])


async def _ask(caller: Caller, question: Question) -> Row:
    first, last = caller.say(question.sample)
    await caller.listen_until(last)
    recording = caller.recording

    def said(word: str) -> bool:
        return word in words(recording.caption(last))

    if (start := await caller.reply_start(last)) is not None:
        await caller.until(lambda: said(question.answer) or caller.reply_is_over(start), LONGEST_ANSWER)
    row = read_turn(recording, (first, last), caller.now)
    return row | {
        "answer": recording.caption(last),
        "right": said(question.answer),
        "confused": said(question.twins_answer),
        "last_word_heard": question.last_word in words(row["heard"]),
    }
