"""A caller's correction of a value that was read back to them. The result is always read back again."""

import re
from functools import cache
from itertools import takewhile

from num2words import num2words

from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.values.addresses import PROVIDERS
from antiphon.language.values.formats import Value, likeness
from antiphon.language.values.words import Word, runs_in, words_in

UNITS = {"digit": r"\d", "letter": r"[^\W\d_]", "character": r"[^\W_]"}
_IDLE = {"lead", "is", "skip", "repair", "written", "without", *UNITS}
_PLACES = ("last", "second_last", "starts", "ends")
ALIKE = 0.5


def corrected(value: Value, said: str, lexicon: Lexicon) -> Value | None:
    """None if the words are no correction of this value, or leave a doubt about where it is wrong."""
    format, words = value.dictated_as, words_in(said, lexicon.language)
    old, at, domain = format.characters_of(value, lexicon).partition("@")
    if new := _by_place(old, words, lexicon.language) or _by_character(old, words):
        new = new.lower() if at else new.title() if format.kind in ("name", "spelling") else new
        return format.checked(new + at + domain, lexicon)
    if format.kind in ("name", "spelling"):
        return respelt(value, said, lexicon)
    if again := format.values_in(said, lexicon):
        return _with_known_provider(again[-1], domain, said, lexicon)
    if not (pieces := format.pieces_in(said, lexicon)):
        return None
    if at and pieces[-1].startswith("@"):
        return format.checked(old + pieces[-1], lexicon)
    if at:
        is_spelt = sum(bool(word.characters) for word in words) > 2 and likeness(old, pieces[-1]) >= ALIKE
        return format.checked(pieces[-1] + at + domain, lexicon) if is_spelt else None
    is_bare = all(word.characters or word.sign in _IDLE for word in words)
    return format.checked(_overlaid(old, pieces[-1]), lexicon) if is_bare else None


def _with_known_provider(new: Value, domain: str, said: str, lexicon: Lexicon) -> Value:
    """When an address is said again, a provider that was heard once wins over a word that sounds like it."""
    name, _, heard = new.partition("@")
    known, other = domain.partition(".")[0], heard.partition(".")[0]
    is_a_word = f" {other} " in said.lower()  # neither spelt nor typed
    if known in PROVIDERS and other not in PROVIDERS and is_a_word and likeness(known, other) >= 0.4:
        return new.dictated_as.checked(f"{name}@{domain}", lexicon) or new
    return new


def respelt(name: Value, said: str, lexicon: Lexicon) -> Value | None:
    """With each spelling in place of the words that it is most like."""
    words, spellings = name.split(), name.dictated_as.pieces_in(said, lexicon)
    for letters in spellings:
        spans = [(start, end) for start in range(len(words)) for end in range(start + 1, len(words) + 1)]
        start, end = max(spans, key=lambda span: likeness("".join(words[slice(*span)]), letters))
        if likeness(heard := "".join(words[start:end]), letters) < ALIKE and len(words) > 1:
            return None
        if likeness(heard, letters) < 1:
            size = len(words[start]) if end - start > 1 else 0
            words[start:end] = f"{letters[:size]} {letters[size:]}".title().split()
    return name.dictated_as.checked(" ".join(words), lexicon) if spellings else None


@cache
def _ordinals(language: str) -> dict[str, int]:
    return {"".join(split_words(num2words(n, to="ordinal", lang=language))): n for n in range(1, 20)}


def _characters(words: list[Word]) -> str:
    """One alone may be a sound-alike: "the last digit is for"."""
    alone = [word.characters for word in words if word.characters]
    return alone[0] if len(alone) == 1 else "".join(run.characters for run in runs_in(words)[-1:])


def _by_place(old: str, words: list[Word], language: str) -> str:
    """As in "the third letter is B" and "it ends in 45"."""
    words = [*takewhile(lambda word: word.sign != "not", words)]
    ordinals = [_ordinals(language).get("".join(split_words(word.text)), 0) for word in words]
    for index, (before, word, after) in enumerate(zip(words, words[1:], words[2:], strict=False), 1):
        if word.sign == "number" and after.sign in UNITS and before.sign == "lead":  # ASR's "the six letter"
            ordinals[index] = int(word.characters)
    places = [index for index, word in enumerate(words) if ordinals[index] or word.sign in _PLACES]
    if not places:
        return ""
    sign, rest = words[places[-1]].sign, words[places[-1] + 1 :]
    unit = next((index for index, word in enumerate(rest[:2]) if word.sign in UNITS), -1)
    if (unit < 0 and sign not in ("starts", "ends")) or not (new := _characters(rest[unit + 1 :])):
        return ""
    spots = [spot.start() for spot in re.finditer(UNITS["character" if unit < 0 else rest[unit].sign], old)]
    firsts = {"last": -len(new), "ends": -len(new), "second_last": -2, "starts": 0}
    changes = dict(zip(spots[firsts.get(sign, ordinals[places[-1]] - 1) :], new, strict=False))
    return "".join(changes.get(i, kept) for i, kept in enumerate(old)) if len(changes) == len(new) else ""


def _by_character(old: str, words: list[Word]) -> str:
    """As in "nine, not eight", "Jon, no H" and "double E". The wrong one must be there only once."""
    others = (word for word in words if not (word.characters or word.sign in (*_IDLE, "not")))
    if any(
        likeness(word.text, old) <= ALIKE and word.text.lower() not in split_words(old) for word in others
    ):
        return ""
    signs, said = [word.sign for word in words], [word.characters for word in words if word.characters]
    if "not" in signs:
        right, wrong = _characters(words[: signs.index("not")]), _characters(words[signs.index("not") :])
        wrong, right = said if not right and len(said) == 2 else (wrong, right or wrong)
    elif len(said) == 1 and ("without" in signs or (len(words) > 2 and signs[-2] == "repair")):
        right, wrong = "", said[0]
    elif len(said) == 1 and re.fullmatch(r"(\D)\1", said[0]):
        right, wrong = said[0], said[0][0]
    else:
        return ""
    parts = re.split(re.escape(wrong), old, flags=re.IGNORECASE) if wrong else []
    return right.join(parts) if len(parts) == 2 else ""


def _overlaid(old: str, piece: str) -> str:
    """A group that is said again goes where it fits best, if there is one such place."""
    fits = [sum(map(str.__eq__, old[start:], piece)) for start in range(len(old) - len(piece) + 1)]
    if (
        len(piece) < 3
        or not fits
        or fits.count(best := max(fits)) > 1
        or not len(piece) / 2 <= best < len(piece)
    ):
        return ""
    return old[: fits.index(best)] + piece + old[fits.index(best) + len(piece) :]
