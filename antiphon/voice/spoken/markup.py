"""Markdown, emoji, symbols and addresses."""

import re
import unicodedata

from antiphon.voice.spoken.locales import Locale
from antiphon.voice.spoken.rules import Match, Rule, any_of, rule

MARKUP = [
    rule(r"\]\([^\s)]*\)", ""),  # a link's target
    rule(r"</?[a-z]\w*/?>|<\|\w+\|>", " "),
    rule(r"(?<=\d)(\s*)\*(\s*)(?=\d)", r"\1 × \2"),
    rule(r"[*`\[\]]|~~|(?<!\S)#+(?=\s|$)|(?<![^\W_])_+|_+(?![^\W_])", ""),
    rule("[‘’]", "'"),
    rule("[\u2010\u2011\u2212]", "-"),
]


def _unless_decoration(match: Match) -> str:
    """Drops emoji, arrows, bullets and their joiners. Accents and vowel signs stay."""
    kind = unicodedata.category(match[0])
    return " " if kind in ("So", "Sk", "Me", "Cs") or match[0] in "\ufe0f•→←|<>\\^_{}" else match[0]


LEFTOVERS = [
    rule(r"[—–]|--+|(?<!\S)-(?!\S)|[()]", lambda match: " " if match[0] == "(" else ", "),
    rule(r",\s?(?=[.,;:!?])", ""),
    rule(r"[^\w\s]|_", _unless_decoration),
]


def symbols(locale: Locale) -> list[Rule]:
    return [rule(any_of(locale.symbols), lambda match: f" {locale.symbols[match[0]]} ")]


def addresses(locale: Locale) -> list[Rule]:
    def say_part(part: str) -> str:
        if part.isdecimal():
            return locale.digits(part)
        if part.isalpha():
            unpronounceable = len(part) <= 2 or not re.search("[aeiouy]", part.lower())
            return "-".join(part.upper()) if unpronounceable and part not in ("co", "me") else part
        return locale.address_symbols.get(part, "")

    def say(match: Match) -> str:
        address = re.sub(r"^https?://", "", match[0]).rstrip("/")
        return " ".join(say_part(part) for part in re.findall(r"\d+|[^\W\d_]+|.", address))

    ending = "com|org|net|edu|gov|io|ai|app|dev|co|info|uk|us|ca|de|br|pt|es|mx"
    path = r"(?:[/:?]\S*[\w/])?"
    return [
        rule(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", say),
        rule(rf"\b(?:https?://|www\.)[\w-]+(?:\.[\w-]+)*{path}", say),
        rule(rf"(?<![\w.-])(?:[\w-]+\.)+(?:{ending})\b{path}", say),
    ]
