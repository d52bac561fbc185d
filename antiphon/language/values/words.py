"""A transcript as dictation: each word becomes characters, a sign with a meaning, or just a word."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from antiphon.language.digits import number_names
from antiphon.language.lexicon import load_lexicon, split_words

MARKS = ("@", ".", "_", "-", "+")
LONGEST = 2000  # characters of a transcript that are read, from its end
_TOKEN = re.compile(r"\d+|[^\W\d_]+(?:['’][^\W\d_]+)?|[@_+]|(?<=\w)[.-](?=\w)|(?<=[^\W\d_]),")
_BEFORE_DIGITS = re.compile(r"(?<!\w)(?=([^\W\d_]+(?:['’][^\W\d_]+)?)-?\d)")
_REPEATS = {"double": 2, "triple": 3}


class Word(NamedTuple):
    """`sign` is its key in the lexicon's `value_words`, or for characters, how they were said."""

    sign: str
    text: str
    characters: str = ""


@cache
def _signs(language: str) -> dict[tuple[str, ...], str]:
    listed = load_lexicon(language).value_words.items()
    return {tuple(split_words(phrase)): sign for sign, phrases in listed for phrase in phrases.split(",")}


def _words(text: str, language: str) -> Iterator[Word]:
    tokens, signs, numbers = _TOKEN.findall(text[-LONGEST:]), _signs(language), number_names(language)
    plain, index = ["".join(split_words(token)) for token in tokens], 0
    before_digits = set(_BEFORE_DIGITS.findall(text))
    while index < len(tokens):
        token, sizes = tokens[index], range(min(4, len(tokens) - index), 0, -1)
        size = next((size for size in sizes if tuple(plain[index : index + size]) in signs), 0)
        sign = signs.get(tuple(plain[index : index + size]), "")
        if token in (*MARKS, ","):
            yield Word("written", token)
        elif token.isdecimal():
            yield Word("sure", token, "".join(str(int(digit)) for digit in token))
        elif size < 2 and plain[index] in numbers:
            yield Word("number", token, numbers[plain[index]])
        elif size < 2 and token.isupper() and token != "OK":
            yield Word("sure", token, token)
        elif not sign and 1 < len(token) <= 4 and token in before_digits:  # "dw-7244"
            yield Word("sure", token, token.upper())
        elif sign.startswith("="):  # "bravo", "bee", "for"
            yield Word("alike", token, sign[1:])
        elif len(token) == 1 and (not sign or {"-"} & {*tokens[max(index - 1, 0) : index + 2]}):
            yield Word("sure", token, token.upper())
        else:
            yield Word(sign, " ".join(tokens[index : index + max(size, 1)]))
        index += max(size, 1)


def words_in(text: str, language: str) -> list[Word]:
    """With "double five", "thirty-two", "eight hundred" and "B as in boy" each made one word."""
    words: list[Word] = []
    source = [*_words(text, language)]
    link = "as_in" if any(word.sign == "as_in" for word in source) else "is"
    rest = (word._replace(sign=link) if word.sign == "is_in" else word for word in source if word.text != ",")
    # "Thirty, two" is not 32.
    apart = {id(after) for comma, after in pairwise(source) if comma.text == ","}
    for word in rest:
        *_, second_last, last = [Word("", ""), Word("", ""), *words[-2:]]
        linked = second_last if last.text == "-" or last.sign == "skip" else last
        if word.sign == "skip" and len(word.text) == 1 and last.characters.isalpha():  # "j, a, n"
            word = Word("sure", word.text, word.text.upper())
        if word.sign == "number" and id(word) not in apart and (whole := _added(linked, word.characters)):
            words[-1 if linked is last else -2 :] = [Word("number", whole, whole)]
        elif word.sign in ("00", "000") and last.characters.isdecimal():
            words[-1] = Word("number", digits := last.characters + word.sign, digits)
        elif last.sign in _REPEATS and word.characters:
            characters = word.characters[0] * _REPEATS[last.sign] + word.characters[1:]
            words[-1] = Word("sure", characters, characters)
        elif count := _explained(words, word):
            words[-count:] = [Word("explained", initial := word.text[0].upper(), initial)]
        else:
            words.append(word)
    return words


def _added(round_number: Word, digits: str) -> str:
    said = round_number.characters
    if round_number.sign != "number" or said in ("0", "10") or digits == "0":
        return ""
    return said[: -len(digits)] + digits if said.endswith("0" * len(digits)) else ""


def _explained(before: list[Word], word: Word) -> int:
    """How many words this one stands for, as "boy" does for "B as in"."""
    if len(before) < 2 or len(word.text) < 3 or not word.text[0].isalpha():
        return 0
    if before[-1].sign == "as_in":  # the word is trusted over the letter, which is what gets misheard
        return 2
    for count in 2, 3:  # "B for boy", or ASR's "B is an boy"
        letter, *link = [Word("", ""), *before][-count:]
        is_letter = word.text[0].upper() in (letter.characters, letter.text.upper())
        if is_letter and all(
            len(w.text) <= 5 and w.sign not in ("sure", "explained", "number", "written", *MARKS)
            for w in link
        ):
            return count * (word.sign in ("", "alike") and not word.characters.isdecimal())
    return 0


class Run(NamedTuple):
    characters: str
    ends_it: bool  # nothing is said after it


def runs_in(words: list[Word]) -> list[Run]:
    """Each unbroken series of characters. "Fifteen, sorry, fifty" is 50."""
    runs: list[Run] = []
    pieces: list[Word] = []
    for word in [*words, None]:
        if word and (word.characters or word.sign in ("written", "-", "+", "skip", "repair", *_REPEATS)):
            pieces.append(word)
            continue
        if characters := _joined(pieces):
            runs.append(Run(characters, word is None))
        pieces = []
    return runs


def _joined(pieces: list[Word]) -> str:
    def is_weak(word: Word) -> bool:
        """At the edge of a run, "for" and "you" are only words."""
        return not word.characters or (word.sign == "alike" and len(word.text) <= 3 and word.text != "oh")

    plus = "+" * any("+" in (word.sign, word.text) for word in pieces[:1])
    while pieces and is_weak(pieces[0]) and pieces[0].characters != "O":
        pieces = pieces[1:]
    while pieces and is_weak(pieces[-1]):
        pieces = pieces[:-1]
    if all(word.sign == "alike" for word in pieces) and len(pieces) < 2:
        return ""
    parts: list[list[str]] = [[]]
    for word in pieces:
        parts += [[]] * (word.sign == "repair")
        parts[-1] = parts[-1] + [word.characters] * bool(word.characters)
    kept = parts[0]
    for part in filter(None, parts[1:]):
        starts_again = len(before := "".join(kept)) > 2 and "".join(part)[:2] == before[:2]
        kept = part if starts_again else kept[:-1] + part
    return plus + "".join(kept)
