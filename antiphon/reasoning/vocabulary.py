"""The words that a caller is likely to say and a recogniser unlikely to know."""

import re
from collections.abc import Iterable, Iterator, Sequence

from antiphon.language.sentences import sentences
from antiphon.models.protocols import ToolSpec

MOST_CHARACTERS, MOST_RECENT = 620, 160  # Whisper's prompt holds about the first
LONGEST_TERM = 40
_NAME = re.compile(r"[^\W\d_a-z][\w'’-]*[a-z][\w'’-]*(?: [^\W\d_a-z][\w'’-]*[a-z])*")
# What a menu's line or a table's row begins with.
_ENTRY = re.compile(r"(?m)(?:^|: )([^\W\d][\w'’&-]*(?: [\w'’&-]+){0,3})(?=, | [-–—(]|:? [$€£])")


def choices_in(specs: Iterable[ToolSpec]) -> list[str]:
    def walk(schema: object) -> Iterator[object]:
        if isinstance(schema, dict):
            yield from choices if isinstance(choices := schema.get("enum"), list) else ()
        for part in (
            schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
        ):
            yield from walk(part)

    found = (choice for spec in specs for choice in walk(spec.parameters))
    return [
        choice.replace("_", " ") for choice in found if isinstance(choice, str) and not choice.isdecimal()
    ]


def names_in(text: str) -> list[str]:
    """Capitalised words, apart from those that only begin a sentence."""
    return [
        name[0]
        for sentence in sentences(text[:2000])
        for name in _NAME.finditer(sentence)
        if (sentence[: name.start()].strip() or " " in name[0]) and not re.match(r"I['’]", name[0])
    ]


def terms_in(passages: Iterable[str]) -> list[str]:
    entries, names = list[str](), list[str]()
    for text in passages:
        entries += _ENTRY.findall(text)[:1]
        names += names_in(text.partition(": ")[2] or text)
    return [*dict.fromkeys([*entries, *names])]


def within(terms: Iterable[str], room: int) -> list[str]:
    """The first of them that fit, without repeats."""
    kept: dict[str, str] = {}
    for term in terms:
        if term.lower() not in kept and 2 < len(term) <= LONGEST_TERM:
            if (room := room - len(term) - 2) < 0:
                break
            kept[term.lower()] = term
    return [*kept.values()]


def expected_words(listed: Sequence[str], lasting: Sequence[str], recent: Iterable[str]) -> tuple[str, ...]:
    """All that the agent lists, then names in `recent` texts and the `lasting` terms, as room allows."""
    room, given = MOST_CHARACTERS - sum(len(term) + 2 for term in listed), {term.lower() for term in listed}
    names = within((name for text in recent for name in names_in(text)), min(room, MOST_RECENT))
    return *listed, *within((term for term in (*names, *lasting) if term.lower() not in given), room)
