"""Comparing transcripts with what was said, whichever way the numbers were written."""

import re
from collections import Counter

from num2words import num2words

DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def words(text: str) -> list[str]:
    """Lower-case words without punctuation, with numbers spelt out: "12-oz." gives twelve, ounce."""
    spelt = re.sub(r"\d{1,6}", lambda number: f" {num2words(int(number[0]))} ", text.lower())
    return ["ounce" if word == "oz" else word for word in re.findall(r"[^\W\d]+(?:'\w+)?", spelt)]


def slot_words_heard(slots: dict[str, str], transcript: str) -> tuple[int, int]:
    """How many of the words in the slots' values the transcript holds, and how many there are."""
    wanted = Counter(words(" ".join(slots.values())))
    return (wanted & Counter(words(transcript))).total(), wanted.total()


def digits(transcript: str) -> str:
    names = {name: str(value) for value, name in enumerate(DIGIT_NAMES)} | {"oh": "0"}
    tokens = re.findall(r"\d|[a-z]+", transcript.lower())
    return "".join(token if token.isdigit() else names.get(token, "") for token in tokens)
