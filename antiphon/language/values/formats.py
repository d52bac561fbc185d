"""What a value looks like: how to find it in a transcript, when it is whole, and how to read it back."""

import re
import string
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

import phonenumbers
import regex
from email_validator import validate_email

from antiphon.language.cards import passes_luhn
from antiphon.language.lexicon import Lexicon
from antiphon.language.values import Style
from antiphon.language.values.addresses import WELL_KNOWN, address_in, is_part_of_address
from antiphon.language.values.words import MARKS, runs_in, words_in

# "enough": it would do, though more could follow.
Progress = Literal["begun", "enough", "whole", "wrong"]
LONGEST = 254
POSTAL_CODES = {
    "US": r"\d{5}(-\d{4})?",
    "CA": r"[A-Z]\d[A-Z] \d[A-Z]\d",
    "GB": r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}",
    "BR": r"\d{5}-\d{3}",
    "PT": r"\d{4}-\d{3}",
    "NL": r"\d{4} [A-Z]{2}",
    "IN": r"\d{6}",
    **dict.fromkeys(("DE", "ES", "FR", "IT", "MX"), r"\d{5}"),
    **dict.fromkeys(("AT", "AU", "BE", "CH", "DK", "NO", "NZ", "ZA"), r"\d{4}"),
}
ANY_CODE = r"[A-Z\d]{2,40}"
_CARD = r"3[47]\d{13}|3[0689]\d{12}|(?:3[1235]|[24-6]\d)\d{14}|62\d{17}"
_ALIKE = dict(zip("O0I1A8", "0O1I8A", strict=True))
_SEPARATORS = "- /."


class Value(str):
    """A checked value. To a tool it is a string like any other."""

    dictated_as: "Format"


@dataclass(frozen=True)
class Format:
    """A "spelling" is a name that has been asked for letter by letter."""

    kind: Literal["phone", "postal_code", "card", "code", "email", "name", "spelling"]
    pattern: str = ""  # of a code

    def style(self, lexicon: Lexicon) -> Style:
        if pattern := self._pattern(lexicon):
            has_letters = re.search("[a-zA-Z.]", re.sub(r"\\[d.]|\(\?:", "", pattern))
            return "mixed" if has_letters else "digits"
        styles: dict[str, Style] = {"phone": "digits", "email": "email", "spelling": "letters"}
        return styles.get(self.kind, "")

    def _pattern(self, lexicon: Lexicon) -> str:
        patterns = {
            "card": _CARD,
            "postal_code": POSTAL_CODES.get(lexicon.region, ANY_CODE),
            "code": ANY_CODE,
        }
        return self.pattern or patterns.get(self.kind, "")

    def pieces_in(self, text: str, lexicon: Lexicon) -> list[str]:
        """Each stretch of the text that could be this value or a part of it."""
        words, style = words_in(text, lexicon.language), self.style(lexicon)
        if style == "email":
            return [*filter(None, [address_in(words)])]
        pieces = [run.characters for run in runs_in(words)]
        if style == "digits":
            pieces = [part for piece in pieces for part in re.findall(r"\+?\d+", piece.replace("O", "0"))]
            return [piece if self.kind == "phone" else piece.lstrip("+") for piece in pieces]
        if style == "mixed":
            return [piece.lstrip("+") for piece in pieces if piece not in ("I", "A")]
        return [part for piece in pieces for part in re.findall(r"[^\W\d]{2,}", piece)]

    def joined(self, begun: str, text: str, lexicon: Lexicon) -> str:
        """The characters so far, with those of one more turn. The caller may have started again."""
        if not (pieces := self.pieces_in(text, lexicon)):
            return begun
        if not self.style(lexicon):
            return "".join(pieces)
        piece, is_email = pieces[-1], self.kind == "email"
        if (values := self.values_in(text, lexicon)) and not (begun and is_email):
            return self.characters_of(values[-1], lexicon)
        if (piece.startswith(begun) and piece != begun) or ("@" in begun and "@" in piece):
            return piece
        if self.lacks_area_code(begun, lexicon) and self.lacks_area_code(piece, lexicon):
            return piece
        return piece + begun if self.lacks_area_code(begun, lexicon) else begun + piece

    def is_under_way(self, text: str, lexicon: Lexicon) -> bool:
        """Whether the text ends in the dictation of such a value."""
        words = words_in(text, lexicon.language)
        if self.kind == "email":
            return is_part_of_address(words)
        runs = [run for run in runs_in(words) if run.ends_it]
        return bool(runs and self.pieces_in(" ".join(runs[0].characters), lexicon))

    def is_all_of(self, text: str, lexicon: Lexicon) -> bool:
        """Whether the text is dictation, with hardly a word about anything else."""
        others = [word for word in words_in(text, lexicon.language) if not (word.sign or word.characters)]
        if self.kind == "email":
            address = "".join(self.pieces_in(text, lexicon))
            others = [word for word in others if word.text.lower() not in address]
        dictates = self.is_under_way(text, lexicon) or bool(self.values_in(text, lexicon))
        return dictates and "?" not in text[:-1] and len(others) <= (0 if self.kind == "name" else 2)

    def values_in(self, text: str, lexicon: Lexicon) -> list[Value]:
        return [*filter(None, (self.checked(piece, lexicon) for piece in self.pieces_in(text, lexicon)))]

    def checked(self, characters: str, lexicon: Lexicon) -> Value | None:
        """As a tool gets it, if it is a valid one."""
        text = self._valid(characters, lexicon) if len(characters) <= LONGEST else None
        if not text:
            return None
        value = Value(text)
        value.dictated_as = self
        return value

    def _valid(self, characters: str, lexicon: Lexicon) -> str | None:
        if pattern := self._pattern(lexicon):
            text = characters if regex.fullmatch(pattern, characters) else _fitted(characters, pattern)
            fits = text and regex.fullmatch(pattern, text)
            return text if fits and (self.kind != "card" or passes_luhn(str(text))) else None
        if self.kind == "phone":
            number = _phone(characters, lexicon, phonenumbers.ValidationResult.IS_POSSIBLE)
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) if number else None
        if self.kind == "email":
            with suppress(ValueError):
                return validate_email(characters, check_deliverability=False).normalized
            return None
        name = " ".join(characters.split())
        is_name = regex.fullmatch(r"\p{L}[\p{L}\p{M} .,'’-]*", name)
        return (name.title() if name.isupper() else name) if is_name else None

    def progress(self, characters: str, lexicon: Lexicon) -> Progress:
        value = self.checked(characters, lexicon)
        if pattern := self._pattern(lexicon):
            text = _fitted(characters, pattern)
            following = string.digits + string.ascii_uppercase
            may_grow = text is not None and any(_fitted(more, pattern, text) for more in following)
            may_grow &= not (value and self.kind == "postal_code" and pattern != ANY_CODE)
        elif self.kind == "phone":
            if self.lacks_area_code(characters, lexicon):
                return "enough"
            may_grow = any(self.checked(characters + "2" * count, lexicon) for count in range(1, 14))
        elif self.kind == "email":
            may_grow = not (value and value.endswith((".com", ".org", ".net", ".edu", ".gov", ".uk")))
        else:
            may_grow = True
        return ("enough" if may_grow else "whole") if value else "begun" if may_grow else "wrong"

    def lacks_area_code(self, characters: str, lexicon: Lexicon) -> bool:
        local = phonenumbers.ValidationResult.IS_POSSIBLE_LOCAL_ONLY
        return (
            self.kind == "phone" and characters[:1] not in "+01" and bool(_phone(characters, lexicon, local))
        )

    def characters_of(self, value: str, lexicon: Lexicon) -> str:
        """As the caller would dictate it, so that "the first digit" means what they mean."""
        if self.kind == "phone":
            return re.sub(r"[^+\d]", "", _as_dialled(value, lexicon))
        return re.sub(r"[\W_]", "", value) if self._pattern(lexicon) else value

    def spoken(self, value: str, lexicon: Lexicon) -> str:
        """In groups, or letter by letter."""
        if self.kind in ("name", "spelling"):
            return ", ".join([value, *map(_spelt, re.findall(r"[^\W\d]{2,}", value))])
        if self.kind != "email":
            text = _as_dialled(value, lexicon) if self.kind == "phone" else value
            return ", ".join(map(_spelt, re.findall(r"\+\d+|\d{5}\b(?<!\d{6})|\d{1,4}|[^\W\d_]+", text)))
        names = {mark: lexicon.value_words[mark].split(",")[0] for mark in MARKS}
        name, at, domain = value.partition("@")
        parts = [names.get(part) or _spelt(part) for part in re.findall(r"\d+|[^\W\d_]+|.", name + at)]
        for part in re.findall(r"\d+|[^\W\d_]+|.", domain):
            parts.append(names.get(part) or (part if part in WELL_KNOWN else _spelt(part)))
        return " ".join(parts)


def likeness(one: str, other: str) -> float:
    one, other = (re.sub(r"\W", "", text).lower() for text in (one, other))
    return SequenceMatcher(None, one, other).ratio()


def _spelt(characters: str) -> str:
    return ("-" if characters.isalpha() else " ").join(characters.upper())


def _fitted(characters: str, pattern: str, begun: str = "") -> str | None:
    """With the case, the separators and the O or 0 that the pattern wants. None if it cannot begin so."""
    ways = [begun]
    for said in re.sub(r"[\W_]", "", characters).upper():
        options = [*dict.fromkeys([said, said.lower()])]
        options += [separator + option for separator in _SEPARATORS for option in options]
        grown = (way + option for way in ways for option in options)
        alike = (way + s + _ALIKE[said] for way in ways for s in ("", *_SEPARATORS) if said in _ALIKE)
        for choices in grown, alike:
            if fitting := [way for way in choices if regex.fullmatch(pattern, way, partial=True)]:
                break
        else:
            return None
        ways = fitting[:8]
    return next((way for way in ways if regex.fullmatch(pattern, way)), ways[0])


def _phone(characters: str, lexicon: Lexicon, result: int) -> phonenumbers.PhoneNumber | None:
    if re.fullmatch(r"\+?[\d ().-]+", characters):  # or letters would be read as keys
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(characters, lexicon.region)
            return number if phonenumbers.is_possible_number_with_reason(number) == result else None
    return None


def _as_dialled(value: str, lexicon: Lexicon) -> str:
    number, formats = phonenumbers.parse(value), phonenumbers.PhoneNumberFormat
    at_home = number.country_code == phonenumbers.country_code_for_region(lexicon.region)
    return phonenumbers.format_number(number, formats.NATIONAL if at_home else formats.INTERNATIONAL)
