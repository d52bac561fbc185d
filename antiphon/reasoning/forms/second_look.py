"""Narrow questions about one value, for where a form and the caller's words disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from antiphon.models.protocols import LanguageModel, Request
from antiphon.reasoning.forms.notation import written
from antiphon.reasoning.judge import LIKELY, SURE, UNSURE, Judge, Test, odds_of_yes
from antiphon.reasoning.tools import words_of


def _note(caller: str, name: str, value: Any) -> str:
    said = ("yes" if value else "no") if isinstance(value, bool) else value
    return f"Caller: {' '.join(caller.split())}\nNote: {' '.join(words_of(name))}: {said}"


NOTED = Test(
    "A clerk has made a note of what a caller wants. Say what the note is: stated (the caller said so, in "
    "any words), asked (they only asked about it), opposite (they want something different), or guessed "
    "(they did not speak of it).",
    (
        (_note("I need a van with a tail lift.", "has_tail_lift", True), "stated"),
        (_note("Find me a pottery class on Friday.", "level", "beginner"), "guessed"),
        (_note("Is the hall heated? What does it cost?", "is_heated", True), "asked"),
        (_note("I'm moving to Vegas, and I'm after a gym.", "city", "Las Vegas"), "stated"),
        (_note("A plain frame, and leave out the glass.", "with_glass", True), "opposite"),
        (_note("I'm going to Denver.", "from_city", "Chicago"), "guessed"),
        (_note("I've never tried it before. Any other class?", "level", "beginner"), "stated"),
        (_note("Send it by post.", "is_insured", False), "guessed"),
        (_note("I don't want it gift wrapped.", "gift_wrap", False), "stated"),
        (_note("Do they take children?", "children_allowed", False), "asked"),
        (_note("Something cheap. I'm in Leeds.", "price_range", "budget"), "stated"),
        (_note("Any size will do.", "size", "large"), "guessed"),
        (_note("Is there one that is open at night?", "open_late", True), "stated"),
        (_note("Book the court for Ana.", "booking_name", "Tennis"), "guessed"),
        (_note("It's for me and my two sons.", "places", 3), "stated"),
        (_note("I want to come to Friday's class.", "places", 1), "guessed"),
    ),
)


def _placing(agent: str, caller: str, words: str, fields: Sequence[str]) -> str:
    said = f"Agent: {' '.join(agent.split()) or 'Hello.'}\nCaller: {' '.join(caller.split())}"
    return f'{said}\nFields: {", ".join(fields)}\nWhich field is "{words}"?'


_HIRE = "start_date", "end_date"
BELONGS = Test(
    "A caller has mentioned a day. Name the field of the form that they give it for.",
    (
        (_placing("", "I want the hall through Sunday.", "Sunday", _HIRE), "end_date"),
        (_placing("When do you need it?", "The 4th, and I'm done on the 9th.", "4th", _HIRE), "start_date"),
        (_placing("When will you bring it back?", "On June 2.", "June 2", _HIRE), "end_date"),
        (_placing("That is May 3 to 8.", "Can I finish on Friday instead?", "Friday", _HIRE), "end_date"),
        (_placing("That is May 3 to 8.", "No, I want to begin tomorrow.", "tomorrow", _HIRE), "start_date"),
    ),
)
_VAN = "from_town", "to_town", "make", "driver", "none"
NAMES = Test(
    "A caller has mentioned a name. Give the field of the form that they give it for, or none.",
    (
        (_placing("", "I need a van from Ely to Bath.", "Bath", _VAN), "to_town"),
        (_placing("", "My friend Tom told me to call you.", "Tom", _VAN), "none"),
        (_placing("There is a Fiat.", "I'd rather have a Ford, thanks.", "Ford", _VAN), "make"),
        (_placing("There is a Fiat.", "I don't like Fiat. What else is there?", "Fiat", _VAN), "none"),
        (_placing("Anything else?", "I'm setting off from York now.", "York", _VAN), "from_town"),
        (_placing("", "It's for moving a Steinway.", "Steinway", _VAN), "none"),
    ),
)
IS_A_NAME = Test(
    "A clerk has noted a name. Say what it is: name (what someone or something is called) or description "
    "(it only says who or what they are).",
    (
        (_note("it's for mia wong", "student_name", "mia wong"), "name"),
        (_note("It's for my daughter.", "student_name", "daughter"), "description"),
        (_note("play yellow submarine", "song_name", "yellow submarine"), "name"),
        (_note("I'm the tenant upstairs.", "caller_name", "tenant"), "description"),
        (_note("my horse is called biscuit", "horse_name", "biscuit"), "name"),
        (_note("Book me into that hotel.", "hotel_name", "hotel"), "description"),
    ),
)


def _sum(caller: str, name: str, part: int, total: int) -> str:
    return f"Caller: {' '.join(caller.split())}\nWhat is the {' '.join(words_of(name))}: {part} or {total}?"


ADDS_UP = Test(
    "A caller has named several numbers. Give the one that belongs in a field of the form.",
    (
        (_sum("Two grown-ups and three children.", "number_of_tickets", 2, 5), "5"),
        (_sum("Two grown-ups and three children.", "number_of_adults", 2, 5), "2"),
        (_sum("Three of us, for two nights.", "guests", 3, 5), "3"),
        (_sum("Four. No, make it two.", "places", 2, 6), "2"),
        (_sum("There are five of us, and one is a child.", "seats", 5, 6), "5"),
        (_sum("Six students plus one teacher.", "group_size", 6, 7), "7"),
    ),
)
ACCEPTED = "Question: in this call, did the caller give or accept {value}? Answer yes or no."
RULED_OUT = 0.25  # odds
LONGEST = 500  # characters of the caller's latest words


@dataclass(frozen=True)
class SecondLook:
    model: LanguageModel
    asked: Request  # for the form

    async def was_accepted(self, name: str, value: Any) -> bool:
        """For a value that was mentioned in the call, which it takes the whole call to judge."""
        return await self._odds_accepted(name, value) > UNSURE

    async def was_stated(self, caller: str, name: str, value: Any) -> bool:
        """Whether the caller's words come to this value, as "cheap" comes to "budget"."""
        # Shown the words alone, it takes any city for the one that a caller has in mind.
        return (
            await self.odds_stated(caller, name, value) > LIKELY
            and await self._odds_accepted(name, value) > RULED_OUT
        )

    async def odds_stated(self, caller: str, name: str, value: Any) -> float:
        return (await self._judge.labels(NOTED, _note(caller[-LONGEST:], name, value)))["stated"]

    async def field_for(self, agent: str, caller: str, day: str, fields: Sequence[str]) -> str | None:
        if len(fields) < 2:
            return next(iter(fields), None)
        return await self._judge.choice(BELONGS, _placing(agent, caller, day, fields), fields)

    async def field_of_name(self, agent: str, caller: str, words: str, fields: Sequence[str]) -> str | None:
        options = [*fields, "none"]
        chosen = await self._judge.choice(NAMES, _placing(agent, caller[-LONGEST:], words, options), options)
        return chosen if chosen in fields else None

    async def is_a_description(self, caller: str, name: str, value: str) -> bool:
        return (await self._judge.labels(IS_A_NAME, _note(caller[-LONGEST:], name, value)))[
            "description"
        ] > SURE

    async def is_the_total(self, caller: str, name: str, part: int, total: int) -> bool:
        odds = await self._judge.labels(ADDS_UP, _sum(caller[-LONGEST:], name, part, total))
        # The model may write a number of two digits as two tokens.
        return odds[str(total)] + odds[str(total)[0]] * (total > 9 and total // 10 != part) > SURE

    async def _odds_accepted(self, name: str, value: Any) -> float:
        *earlier, last = self.asked.messages
        question = ACCEPTED.format(value=written("", {name: value})[1:-1])
        messages = (*earlier, replace(last, content=f"{last.content}\n\n{question}"))
        return await odds_of_yes(
            self.model, replace(self.asked, messages=messages, grammar=None, max_tokens=4)
        )

    @property
    def _judge(self) -> Judge:
        return Judge(self.model, self.asked.conversation)
