"""Days as callers name them, worked out in code from today's date in the agent's zone."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from antiphon.voice.lexicon import Lexicon, split_words


@dataclass(frozen=True)
class Calendar:
    today: date
    lexicon: Lexicon

    def resolve(self, said: str) -> date:
        """The next day that fits. Raises ValueError rather than guess."""
        if iso := re.search(r"\d{4}-\d\d-\d\d", said):
            return date.fromisoformat(iso[0])
        words, calendar = split_words(said), self.lexicon.calendar
        weekday, month = (_index(calendar[names], words) for names in ("weekdays", "months"))
        if number := self._day_number(words, month):
            year = next((int(word) for word in words if re.fullmatch(r"(19|20)\d\d", word)), None)
            day = self._day_of_month(year, month, number)
            if weekday not in (None, day.weekday()):
                raise ValueError(f"{said!r} is not a real day: that date is {self.say(day)}")
            return day
        if len(_named(calendar["weekdays"], words)) > 1:
            raise ValueError(f"{said!r} names more than one day")
        ahead = _index(calendar["from_today"], words)
        if weekday is not None and _named(calendar["next_week"], words):
            return self.today + timedelta(7 - self.today.weekday() + weekday)
        if ahead is not None and weekday in (None, (self.today.weekday() + ahead) % 7):
            return self.today + timedelta(ahead)
        if weekday is not None:
            return self.today + timedelta((weekday - self.today.weekday() - 1) % 7 + 1)
        raise ValueError(f"{said!r} does not name one day")

    def say(self, day: date) -> str:
        """With its weekday, so that a caller will notice a wrong one."""
        calendar = self.lexicon.calendar
        weekday, month = calendar["weekdays"][day.weekday()], calendar["months"][day.month - 1]
        said = self.lexicon.lines["date"].format(weekday=weekday, month=month, day=day.day)
        return said if 0 <= (day - self.today).days < 365 else f"{said}, {day.year}"

    def _day_number(self, words: list[str], month: int | None) -> int:
        """The day of the month, or 0. A number that is not beside its month may be the hour."""
        calendar, text = self.lexicon.calendar, " ".join(words)
        if month is not None:
            name, number = split_words(calendar["months"][month])[0], r"\b(\d\d?)(?:st|nd|rd|th)?\b"
            if beside := re.search(rf"{name} (?:the )?{number}|{number} (?:of |de )?{name}", text):
                return int(beside[1] or beside[2])
        if written := re.search(r"\b(\d\d?)(?:st|nd|rd|th)\b", text):
            return int(written[1])
        # "The fifth" is a date and "first thing" is not.
        ordinals = calendar.get("ordinals", [])
        index = _index(ordinals, words) if month is not None or _named(ordinals, words[-1:]) else None
        return 0 if index is None else index + 1

    def _day_of_month(self, year: int | None, month: int | None, number: int) -> date:
        if year and month is not None:
            return date(year, month + 1, number)
        for day in (self.today + timedelta(ahead) for ahead in range(366)):
            if day.day == number and month in (None, day.month - 1):
                return day
        raise ValueError("that date does not come in the next year")


def _index(names: list[str], words: list[str]) -> int | None:
    return next(iter(_named(names, words)), None)


def _named(names: list[str], words: list[str]) -> list[int]:
    """Which names the words hold, in the order said. "Day after tomorrow" starts before "tomorrow"."""
    spoken = f" {' '.join(words)} "
    places = [spoken.find(f" {' '.join(split_words(name.removesuffix('-feira')))} ") for name in names]
    return sorted((index for index, place in enumerate(places) if place >= 0), key=places.__getitem__)
