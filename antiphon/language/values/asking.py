"""Which value a sentence is about."""

from antiphon.language.lexicon import Lexicon
from antiphon.language.values import Style
from antiphon.language.values.formats import Format
from antiphon.language.values.words import runs_in, words_in

NUMBER = Format("code")  # of no known length


def format_named(words: list[str], lexicon: Lexicon) -> Format | None:
    if lexicon.asks_no_value.within(words):
        return None
    if lexicon.asks_email.within(words):
        return Format("email")
    if lexicon.asks_spelling.within(words):
        return Format("spelling")
    for index, word in enumerate(words):
        if lexicon.digit_nouns.start(words[index + 1 :]):
            count = int(word) if word.isdecimal() and len(word) < 3 else lexicon.number_words.get(word)
            return Format("code", rf"\d{{{count}}}") if count else NUMBER
    for phrases, format in (
        (lexicon.asks_phone_number, Format("phone")),
        (lexicon.asks_postal_code, Format("postal_code")),
        (lexicon.asks_card, Format("card")),
        (lexicon.asks_number, NUMBER),
    ):
        if phrases.within(words):
            return format
    return None


def style_of(text: str, lexicon: Lexicon) -> Style:
    """Of the value that a transcript ends with, if it does."""
    runs = runs_in(words := words_in(text, lexicon.language))
    if sum(word.sign == "explained" for word in words[-8:]) >= 2:
        return "explained"
    if Format("email").values_in(text, lexicon):
        return "email"
    if not (runs and runs[-1].ends_it and len(characters := runs[-1].characters) >= 3):
        return ""
    if characters.isalpha():
        return "letters" if sum(len(word.characters) == 1 for word in words) >= 3 else ""
    return "mixed" if sum(map(str.isalpha, characters.replace("O", ""))) else "number"
