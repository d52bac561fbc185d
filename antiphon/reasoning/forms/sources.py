"""Where a form's values may come from: what was said in the call, and what was found."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from antiphon.language.days import Calendar
from antiphon.language.digits import digit_runs, number_names
from antiphon.language.lexicon import split_words
from antiphon.language.sentences import sentences
from antiphon.reasoning.forms.mentions import days_in, times_in
from antiphon.reasoning.forms.results import has_rows, is_outcome, outcome_text
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import Item, spoken

PHONE_DIGITS = 7
SHORT_WORD = 3  # letters, as in "sat" and "now"
DAYTIME = range(8, 20)
CAPITALISED = re.compile(r"\b[A-Z][a-z]+(?: (?:(?:of|de|da|do) )?[A-Z][a-z]+)*(?![\w'’])")
NO_NUMBER = re.compile(
    r"(?i)\b(?:that|this|which|the(?: \w+)?) one\b(?! ?(?:[ap]\.?m\b|o'clock))|\bone[- ]way"
)
NO_COUNT = re.compile(rf"{NO_NUMBER.pattern}|\d+:\d\d|\w+ ?(?:[ap]\.?m\b|o'clock)")


@dataclass(frozen=True)
class Sources:
    caller: str
    latest: str  # the caller's last turn
    prompting: str  # what the agent had said before it
    counted: str  # the caller's words, without days, times, phone numbers and "that one"
    agent: str
    results: str
    settled: str  # the results that leave no choice, or that the caller has spoken since
    mentioned: dict[str, dict[str, str]]  # days and times: each way of writing one, and what it means
    own_times: set[str]
    calendar: Calendar
    texts: list[str]  # results, then what was said, up to the caller's last turn
    called: set[str]  # tools

    @classmethod
    def of(cls, items: Sequence[Item], calendar: Calendar) -> "Sources":
        """It blocks."""
        language = calendar.lexicon.language
        caller, agent = ([text for by, text in spoken(items) if by == who] for who in ("caller", "agent"))
        last = max((index for index, item in enumerate(items) if item.author == "caller"), default=0)
        results = {index: outcome_text(item) for index, item in enumerate(items) if is_outcome(item)}
        single = [text for text in results.values() if not has_rows(text) and not text.endswith(".")]
        days, times, counted = dict[str, str](), dict[str, str](), list[str]()
        for text in [*single, *agent, *caller]:
            days |= days_in(text, calendar.today, language)
            times |= times_in(text, language)
        for text in caller:
            said, text = days_in(text, calendar.today, language).values(), NO_COUNT.sub(" ", text)
            for words in said:
                text = text.replace(words, " ")
            for run in reversed(digit_runs(text, language)):
                text = text[: run.start] + text[run.end :] if len(run.digits) >= PHONE_DIGITS else text
            counted.append(text)
        own_times = {time for text in caller for time in times_in(text, language).values()}
        settled = [*single, *(text for index, text in results.items() if index < last)]
        said_in = [*results.values(), *agent[-1:], *caller]
        parts = caller, caller[-1:], agent[-1:], counted, agent, results.values(), settled
        mentioned, called = (
            {"date": days, "time": times},
            {i.call.name for i in items if i.call and is_outcome(i)},
        )
        return cls(*map("\n".join, parts), mentioned, own_times, calendar, said_in, called)  # type: ignore[call-arg,arg-type]

    @property
    def language(self) -> str:
        return self.calendar.lexicon.language

    @property
    def names_a_day(self) -> bool:
        return bool(days_in(NO_COUNT.sub(" ", self.latest), self.calendar.today, self.language))

    def days_left_out(self, used: Iterable[Any]) -> list[str]:
        """The days in the caller's last turn that are none of these, and can hardly be anything else."""
        placed, left_out = {self._day(words) for words in used}, []
        text = NO_COUNT.sub(" ", self.latest)
        for words in dict.fromkeys(days_in(text, self.calendar.today, self.language).values()):
            if not (day := self._day(words)) or day in placed:
                continue
            if " " not in words and was_said(f"{day.day}th", words, self.language):  # not "5th Avenue"
                left_out += [words] * bool(re.search(rf"(?=\d){re.escape(words)}(?! \w{{4}})", text))
            elif len(words) > SHORT_WORD:
                left_out.append(words)
        return left_out

    def names_left_out(self, used: Collection[Any]) -> list[str]:
        """Those in the caller's last turn that begin no sentence, and are no day and none of these."""
        taken = {word for value in used for word in split_words(str(value))}
        taken |= {
            word for names in self.calendar.lexicon.calendar.values() for word in split_words(" ".join(names))
        }
        names = [
            it[0]
            for it in CAPITALISED.finditer(self.latest)
            if self.latest[: it.start()].rstrip()[-1:].isalpha()
        ]
        return [it for it in dict.fromkeys(names) if not taken & {*split_words(it)}]

    def time_left_out(self, used: Collection[Any]) -> time | None:
        """The one in the caller's last turn, unless it is used, a day or a count. Bare, it is by day."""
        text = NO_NUMBER.sub(", ", self.latest)
        for words in days_in(text, self.calendar.today, self.language).values():
            text = text.replace(words, ", ")
        said = times_in(text, self.language).values()
        meant = set() if any(it in used for it in said) else {*map(time.fromisoformat, said)}
        meant = {it for it in meant if len(meant) == 1 or it.hour in DAYTIME}
        moment = meant.pop() if len(meant) == 1 else None
        return moment if moment and (moment.hour - 1) % 12 + 1 not in used else None

    def last_counts(self) -> tuple[str, list[int]]:
        """The caller's last sentence that has small numbers in it, and those."""
        names = number_names(self.language)
        for sentence in reversed([it for line in self.counted.splitlines() for it in sentences(line)]):
            words = (names.get(word, word) for word in split_words(sentence))
            if counts := [int(word) for word in words if word.isdecimal() and len(word) < 3]:
                return sentence, counts
        return "", []

    def has_capitals(self, name: str) -> bool:
        """Whether the caller's words or a result spell it as a name. A transcript may have one case."""
        found = re.findall(rf"(?i)\b{re.escape(name)}\b", f"{self.caller}\n{self.results}")
        return any(not (it.islower() or it.isupper()) for it in found)

    def as_written(self, name: Any) -> Any:
        """With the caller's capitals, where the model has left them all out."""
        said = str(name).islower() and re.search(rf"(?i)\b{re.escape(str(name))}\b", self.caller)
        return said[0] if said and isinstance(name, str) else name

    def has_initials_of(self, value: Any) -> bool:
        """Whether the caller said "LA", for "Los Angeles"."""
        initials = "".join(word[0] for word in str(value).split())
        return len(initials) > 1 and initials.isupper() and initials in re.findall(r"\w+", self.caller)

    def has_just_named(self, day: Any) -> bool:
        said = days_in(self.latest, self.calendar.today, self.language).values()
        return self._day(day) in map(self._day, said)

    def _day(self, words: Any) -> date | None:
        with suppress(ValueError):
            return self.calendar.resolve(str(words))
        return None
