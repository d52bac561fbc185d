"""The values that a caller dictates in one call: the one that is awaited, and those that were corrected."""

import re
from collections import Counter
from dataclasses import dataclass

from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.values.corrections import corrected
from antiphon.language.values.formats import Format, Value
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import History
from antiphon.reasoning.read_back import listed
from antiphon.reasoning.tasks import Task, Tasks
from antiphon.reasoning.tools import Arguments, words_of

FAILURES_BEFORE_HELP = 2
MOST_PARTS = 6  # turns for one value


@dataclass(frozen=True)
class Awaited:
    name: str
    format: Format
    earlier: frozenset[str]  # the items that came before it was asked for
    task: Task | None = None  # whose read-back was refused; otherwise it is for a form


def values_of(arguments: Arguments) -> dict[str, Value]:
    return {name: value for name, value in arguments.items() if isinstance(value, Value)}


class Dictation:
    def __init__(self, history: History, tasks: Tasks, lexicon: Lexicon, has_keypad: bool) -> None:
        self.awaited: Awaited | None = None
        self.known: dict[str, Value] = {}  # each value that has been taken, and what it has since become
        self.failures: Counter[str] = Counter()
        self._history, self._tasks, self._lexicon, self._has_keypad = history, tasks, lexicon, has_keypad

    def ask(self, name: str, format: Format, question: str, task: Task | None = None) -> str:
        """The question, or after two failures a request for a spelling or the keypad."""
        if self.failures[name] >= FAILURES_BEFORE_HELP:
            in_digits = format.style(self._lexicon) == "digits"
            line = "ask_spelling" if not in_digits else "ask_keypad" if self._has_keypad else "ask_digits"
            question = self._lexicon.lines[line].format(thing=_thing(name))
            format = Format("spelling") if format.kind == "name" else format
        self.awaited = Awaited(name, format, frozenset(item.id for item in self._history.all), task)
        return question

    def moved_on(self) -> None:
        """A turn has gone to a model, so a refused read-back is no longer the subject."""
        if self.awaited and self.awaited.task:
            self.awaited = None

    def so_far(self, latest: str = "") -> str:
        """The awaited value's characters over all its turns. `latest` is one that is not in the history."""
        if not (awaited := self.awaited):
            return ""
        characters = ""
        for text in [*self._turns(), latest]:
            characters = awaited.format.joined(characters, text, self._lexicon)
        return characters

    def _turns(self) -> list[str]:
        earlier = self.awaited.earlier if self.awaited else ()
        return [item.text for item in self._history.all if item.author == "caller" and item.id not in earlier]

    def take(self, latest: str = "") -> Value | None:
        """The awaited value, if it is there."""
        return self.awaited.format.checked(self.so_far(latest), self._lexicon) if self.awaited else None

    def request_for_more(self, turn: str, latest: str) -> str:
        """What to say to a turn that has given only a part of the awaited value."""
        lexicon, characters = self._lexicon, self.so_far(latest)
        if not (self.awaited and (format := self.awaited.format).is_under_way(turn, lexicon)):
            return ""
        if len(format.pieces_in(turn, lexicon)) > 1 or len(self._turns()) >= MOST_PARTS:
            return ""  # a word has broken it up, so a character was misheard
        if format.lacks_area_code(characters, lexicon):
            return lexicon.lines["ask_area_code"]
        return lexicon.lines["go_on"] * (format.progress(characters, lexicon) == "begun")

    def correction(self, task: Task, words: str) -> dict[str, Value]:
        """The one argument that these words correct, if there is no doubt about which."""
        values, language = values_of(task.arguments), self._lexicon.language
        counts = [value for value in task.arguments.values() if type(value) in (int, float)]
        if len(split_words(words)) <= 5 and any(was_said(count, words, language) for count in counts):
            return {}  # "No, four, not five" may be about the size of the party
        fixes = {name: corrected(value, words, self._lexicon) for name, value in values.items()}
        changed = {name: new for name, new in fixes.items() if new and new != values[name]}
        named = {name: new for name, new in changed.items() if {*words_of(name)} & {*split_words(words)}}
        return next((choice for choice in (changed, named) if len(choice) == 1), {})

    def replace(self, old: str, new: Value) -> None:
        self.known.update({heard: new for heard, value in self.known.items() if value == old})
        self.known.update({old: new, new: new})

    def after_refusal(self, task: Task) -> str:
        """A no may be to the action, or to a value that was misheard."""
        lines, values = self._lexicon.lines, self._unchecked(task.arguments)
        if not values:
            return lines["declined"]
        self.failures.update(values.keys())
        question = self.ask_again(task, [*values])
        return f"{lines['declined']} {lines['if_misheard']} {question}" if task.is_write else question

    def ask_again(self, task: Task, names: list[str]) -> str:
        lines = self._lexicon.lines
        question = lines["say_again"].format(thing=listed([*map(_thing, names)], lines["either"]))
        return self.ask(names[0], task.arguments[names[0]].dictated_as, question, task)

    def check(self, arguments: Arguments) -> str:
        """The read-back for a tool that needs no consent. Empty if nothing can have been misheard."""
        lines, values = self._lexicon.lines, self._unchecked(arguments).items()
        parts = [
            lines["heard_as"].format(thing=_thing(name), value=value.dictated_as.spoken(value, self._lexicon))
            for name, value in values
        ]
        return " ".join([*parts, lines["is_that_right"]]) if parts else ""

    def _unchecked(self, arguments: Arguments) -> dict[str, Value]:
        """Those that were not typed, returned by a tool, or agreed to before."""
        ran = [task for task in self._tasks.all.values() if task.runner]
        written = [*(task.message for task in ran), *(item.text for item in self._history.all if item.typed)]

        def is_sure(value: Value) -> bool:
            return any(value in values_of(task.arguments).values() for task in ran) or any(
                re.search(rf"(?<![\w.@+-]){re.escape(value)}(?![\w@-]|\.\w)", text)
                or value in value.dictated_as.values_in(text, self._lexicon)
                for text in written[-20:]
            )

        return {name: value for name, value in values_of(arguments).items() if not is_sure(value)}


def _thing(name: str) -> str:
    return " ".join(words_of(name))
