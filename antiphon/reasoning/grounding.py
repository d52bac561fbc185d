"""Whether a value has a source. One that nobody gave is never used."""

import re

from num2words import num2words

from antiphon.language.digits import digit_runs
from antiphon.language.lexicon import split_words


def was_said(value: object, said: str, language: str = "en") -> bool:
    """Whether every word and number of a value is in the text."""
    heard, digits = set(_spelt_out(said, language)), "".join(run.digits for run in digit_runs(said, language))
    text = re.sub(r"(?<=\d)[:.]00?\b", "", str(value))
    text = re.sub(r"\d{3,}", lambda number: "" if number[0] in digits else number[0], text)
    heard |= {word.removesuffix(ending) for word in heard for ending in ("s", "es")}
    return all(word in heard for word in _spelt_out(text, language))


def _spelt_out(text: str, language: str) -> list[str]:
    def spelt(digits: str, kind: str = "cardinal") -> str:
        return f" {num2words(int(digits), to=kind, lang=language)} "

    text = re.sub(r"\b(\d\d?)(?:st|nd|rd|th)\b", lambda number: spelt(number[1], "ordinal"), text)
    text = re.sub(r"(?i)(?<![a-z])([ap])\.? ?m\b", r" \1m", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    return [word for word in split_words(re.sub(r"\d{1,9}", lambda n: spelt(n[0]), text)) if word != "and"]
