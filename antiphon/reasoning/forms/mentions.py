"""The days and times that a text mentions. A model may choose among them, but not write its own."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, time
from functools import lru_cache
from typing import TypeVar

from antiphon.language.days import Calendar
from antiphon.language.lexicon import Lexicon, load_lexicon
from antiphon.language.times import times_meant

T = TypeVar("T")
LONGEST = 8  # words
_WORD = re.compile(r"\d[\d:/.-]*\d\w*|[\w'’]+(?:\"\w+)?(?:\.[mM]\b)?")


@lru_cache(2048)
def days_in(text: str, today: date, language: str) -> dict[str, str]:
    """Each way of writing one, with words that the calendar takes."""
    calendar, ways = Calendar(today, load_lexicon(language)), dict[str, str]()

    def read(words: str) -> date | None:
        with suppress(ValueError):
            return calendar.resolve(words)
        return None

    for words, day in _spans(text, read):
        ways |= dict.fromkeys([words, day.isoformat(), spelt(day, calendar.lexicon)], words)
    return ways


@lru_cache(2048)
def times_in(text: str, language: str) -> dict[str, str]:
    """A bare hour comes as both of its meanings, and the model picks."""
    ways: dict[str, str] = {}
    lexicon = load_lexicon(language)
    # "Seven thirty, four of us" is not 7:34.
    for words, meant in _spans(text, lambda words: None if "," in words else times_meant(words, lexicon)):
        for each in meant:
            ways |= dict.fromkeys([*_written(each), *[words] * (len(meant) == 1)], f"{each:%H:%M}")
    return ways


def other_half(value: object, said: Sequence[str], language: str) -> time | None:
    """The time twelve hours from this one, if the words that last named it could mean that too."""
    for text in reversed(said):
        if value in (meant := [*times_in(text, language).values()]):
            moment = time.fromisoformat(str(value))
            other = moment.replace(hour=(moment.hour + 12) % 24)
            return other if f"{other:%H:%M}" in meant else None
    return None


def spelt(moment: date | time, lexicon: Lexicon) -> str:
    """One of the ways in which a model may write it."""
    if isinstance(moment, time):
        return _written(moment)[0]
    return f"{lexicon.calendar['months'][moment.month - 1]} {moment.day}"


def _written(moment: time) -> list[str]:
    hour, half = (moment.hour - 1) % 12 + 1, "am" if moment.hour < 12 else "pm"
    return [
        f"{hour}:{moment:%M} {half}",
        *[f"{hour} {half}"] * (not moment.minute),
        *[f"{moment:%H:%M}"] * (moment.hour > 12),
    ]


def _spans(text: str, read: Callable[[str], T | None]) -> Iterator[tuple[str, T]]:
    """The longest runs of words that `read` understands, without any that add nothing at either end."""
    text = re.sub(r"(?<=\w{5})['’]s\b", "", text)  # "Sunday's table"
    words, first = [*_WORD.finditer(text)], 0

    def at(start: int, end: int) -> T | None:
        span = text[words[start].start() : words[end - 1].end()]
        return None if re.search(r"[?!;]|[a-z]{2}\. ", span) else read(span)

    while first < len(words):
        last = next((end for end in range(min(first + LONGEST, len(words)), first, -1) if at(first, end)), 0)
        if not last or not (value := at(first, last)):
            first += 1
            continue
        following = last
        first = max(start for start in range(first, last) if at(start, last) == value)
        last = min(end for end in range(first + 1, last + 1) if at(first, end) == value)
        yield text[words[first].start() : words[last - 1].end()], value
        first = following
