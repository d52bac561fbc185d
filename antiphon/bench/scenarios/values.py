"""Dictated values: `details` as they are heard, and `values` as they reach a tool."""

import asyncio
import random
import re
import string
from dataclasses import dataclass

from num2words import num2words

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result, side_by_side
from antiphon.bench.scenarios.reply import usual_gap
from antiphon.bench.scenarios.turn import hear_out, take_turn
from antiphon.bench.stats import Row, percent, percentile, where
from antiphon.language.lexicon import load_lexicon
from antiphon.language.values.formats import Format

AGENT = """\
from typing import Annotated
from antiphon import Agent, Code, Email, tool

@tool
def track_order(order_code: Annotated[str, Code(pattern=r"[A-Z]{2}\\d{4}")]) -> str:
    "Track an order."
    return "It comes tomorrow."

@tool(confirm="Shall I send the receipt to {email}?")
def send_receipt(email: Email) -> str:
    "Send a receipt by e-mail."
    return "It has been sent."

agent = Agent(instructions="You answer the phone at a shop.", tools=[track_order, send_receipt])
"""
FIRST_NAMES = ["anna", "peter", "maya", "luis", "jill", "omar", "ruth", "ken"]
DOMAINS = ["gmail.com", "yahoo.com", "hotmail.com", "outlook.com"]
SPELLING_WORDS = (
    "apple boy cat dog echo frank george henry india john king lemon mary nancy ocean peter queen robert "
    "sugar table uncle victor water xylophone yellow zebra"
)
MOST_CORRECTIONS = 2


async def details(bench: Bench) -> Result:
    clips, rows, english = bench.clips("details"), list[Row](), load_lexicon("en")

    async def answer(caller: Caller, sample: Sample) -> Row:
        row, spelt = await take_turn(caller, sample), not sample.value.isdecimal()
        pieces = (Format("spelling") if spelt else Format("code", r"\d+")).pieces_in(row["heard"], english)
        exact = sample.value.upper() in ("".join(pieces), re.sub(r"\W", "", row["heard"]).upper())
        # A phone number without its area code may yet go on.
        known = not spelt and ("phone" not in sample.asked or len(sample.value) >= 10)
        return row | {"value": sample.value, "exact": exact, "spelt": spelt, "known_length": known}

    for asked in dict.fromkeys(clip.asked for clip in clips):
        own = [clip for clip in clips if clip.asked == asked]
        question = f"What is your {asked}?" if own[0].value.isdecimal() else f"Could you spell your {asked}?"
        rows += await bench.contest(own, answer, question=question)
    usual = usual_gap(bench)

    def summary(rows: list[Row]) -> list[Figure]:
        def gap(name: str, extra: int | None, **kind: bool) -> Figure:
            own = where(rows, one_turn=True, **kind)
            limit = usual + extra if usual and extra else None
            return Figure(f"Gap p50, {name}", percentile(own, "gap_ms"), "ms", limit, better="lower")

        return [
            Figure("Exact", percent(rows, "exact"), "%", at_least=92),
            Figure("  spellings", percent(where(rows, spelt=True), "exact"), "%", better="higher"),
            Figure("  numbers", percent(where(rows, spelt=False), "exact"), "%", better="higher"),
            Figure("Cut-offs", percent(rows, "cut_off"), "%", at_most=3),
            gap("length known", 200, known_length=True),
            gap("spellings", 600, spelt=True),
            gap("other numbers", None, known_length=False, spelt=False),
        ]

    return Result(
        side_by_side(rows, summary), rows, ["The gaps' targets need `reply` in the same run."] * (not usual)
    )


@dataclass(frozen=True)
class Wanted:
    name: str  # the value
    index: int
    synthetic: bool = True

    @classmethod
    def number(cls, index: int) -> "Wanted":
        chance = random.Random(2000 + index)
        if index % 2:
            return cls(
                "".join([*chance.choices(string.ascii_uppercase, k=2), *chance.choices(string.digits, k=4)]),
                index,
            )
        name = (
            chance.choice(FIRST_NAMES)
            + chance.choice([".", "_", ""])
            + chance.choice(synthetic.SURNAMES).lower()
        )
        return cls(f"{name}{chance.choice(['', chance.randrange(10, 100)])}@{chance.choice(DOMAINS)}", index)

    def said(self, carefully: bool) -> str:
        """An address is said as words at first. Said `carefully`, each letter has a word."""

        def part(text: str) -> str:
            if not carefully and "@" in self.name:
                return text
            return ", ".join(map(_with_a_word, text)) if carefully else synthetic.spelt(text)

        name, at, domain = self.name.partition("@")
        marks = {".": "dot", "_": "underscore"}
        parts = [marks.get(text) or part(text) for text in re.findall(r"[a-zA-Z]+|\d+|.", name)]
        return (", " if carefully or not at else " ").join(
            [*parts, *[f"at {domain.replace('.', ' dot ')}"] * bool(at)]
        ) + "."

    def correction(self, heard: str) -> str:
        """One wrong character is named by its place. Otherwise it is all said again."""
        right, wrong = (re.sub(r"[\W_]", "", text.partition("@")[0]) for text in (self.name, heard))
        places = [index for index, pair in enumerate(zip(right, wrong, strict=False)) if len({*pair}) > 1]
        if len(places) == 1 and len(heard) == len(self.name) and sum(map(str.__ne__, heard, self.name)) == 1:
            place = num2words(places[0] + 1, to="ordinal")
            return f"No, the {place} character is {_with_a_word(right[places[0]])}."
        return f"No, it's {self.said(carefully=True)}"


def _with_a_word(character: str) -> str:
    word = next((word for word in SPELLING_WORDS.split() if word[0] == character.lower()), "")
    return synthetic.spelt(character) + f" as in {word}" * bool(word)


async def values(bench: Bench) -> Result:
    bench.needs_own_servers()
    cases = [Wanted.number(index) for index in range(bench.options.clips or 20)]
    rows = await bench.trials(await bench.servers(bench.agent_system("shop", AGENT)), cases, _give)
    figures = [
        Figure("Reaches the tool within two corrections", percent(rows, "exact"), "%", at_least=90),
        Figure("  e-mail addresses", percent(where(rows, email=True), "exact"), "%"),
        Figure("  order codes", percent(where(rows, email=False), "exact"), "%"),
        Figure("Right at the first read-back", percent(rows, "at_once"), "%"),
    ]
    return Result(
        figures, rows, ["The request is typed, and the caller reads the read-back from the events."]
    )


async def _give(caller: Caller, wanted: Wanted) -> Row:
    is_email, dialogue = "@" in wanted.name, list[str]()

    def latest(status: str) -> str:
        tasks = [event.body for event in caller.recording.events("antiphon.task")][-1:]
        return next((str(*task["arguments"].values()) for task in tasks if task["status"] == status), "")

    async def say(line: str) -> None:
        _, ended = caller.say(await asyncio.to_thread(synthetic.spoken, line, wanted.index // 2 % 3))
        await caller.listen_until(ended)
        answer = await hear_out(caller, ended)
        dialogue.append(f"({' '.join(caller.recording.turns(ended))}) -> {answer}")

    await hear_out(caller, await caller.type("Please send my receipt." if is_email else "Where is my order?"))
    await say(wanted.said(carefully=False))
    at_once = latest("awaiting_consent") == wanted.name
    for _ in range(MOST_CORRECTIONS):
        if (heard := latest("awaiting_consent")) != wanted.name:
            await say(wanted.correction(heard) if heard else wanted.said(carefully=True))
    if latest("awaiting_consent") == wanted.name:
        await say("Yes, that's right.")
    return {
        "exact": latest("done") == wanted.name,
        "at_once": at_once,
        "email": is_email,
        "dialogue": dialogue,
    }
