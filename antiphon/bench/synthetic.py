"""Clips of our own: a corpus for when none is given, and the short words that no corpus has."""

import random
import re
import string
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from antiphon.audio.g711 import G711Decoder, G711Encoder
from antiphon.audio.samples import RATE, Audio, level_db, silence
from antiphon.bench.corpus import Kind, Sample
from antiphon.bench.prepared import speak, stock_text
from antiphon.bench.words import DIGIT_NAMES, words
from antiphon.errors import AntiphonError

VOICES = ["en_US-john-medium", "en_US-bryce-medium", "en_US-norman-medium"]  # none is the agent's

# Short phrases, each with the readings that show that it was said properly.
PHRASES = {
    "Stop.": "stop",
    "Okay.": "okay|ok",
    "Yeah.": "yeah",
    "Right.": "right",
    "I see.": "i see",
    "Uh-huh.": "[ua]h? ?h[ua]h?",
    "Thank you.": "thank you",
    "Five, five, five, five.": "five five five five|five thousand five hundred and fifty five",
}

OPENINGS = ["I'd like a", "Could I get a", "Please make me a", "Can I have a", "I'll take a"]
SLOTS = {
    "size": ["small", "medium", "large"],
    "drink": ["green tea", "hot chocolate", "latte", "black coffee", "cappuccino", "chai"],
    "extra": ["oat milk", "two sugars", "whipped cream", "extra foam", "a little honey"],
}
SURNAMES = ["Abbott", "Ferris", "Quill", "Hooper", "Zhang", "Novak", "Bassett", "Delgado"]
LETTER_NAMES = {letter: letter for letter in string.ascii_uppercase} | {"A": "eigh"}


def spoken(text: str, index: int = 0, length_scale: float = 1.0) -> Sample:
    """`index` picks the voice, and from its second round on varies the pace, so that no two are alike."""
    voice = VOICES[index % len(VOICES)]
    pace = length_scale * [1.0, 0.85, 1.15, 0.92, 1.08, 0.78, 1.22][index // len(VOICES) % 7]
    name = f"{voice.split('-')[1]}: {text}"
    return Sample.measured(name, speak(text, voice, pace, take=index), synthetic=True)


def phrase(text: str, index: int) -> Sample:
    """A take in which stock Whisper hears these words, or for one of `PHRASES`, one of its readings."""
    return _intelligible(lambda take: spoken(text, take), index, PHRASES.get(text, " ".join(words(text))))


def _intelligible(make: Callable[[int], Sample], index: int, pattern: str) -> Sample:
    """Piper often babbles when given a word or two, so this is the first take that stock Whisper can read."""
    for attempt in range(15):
        # Three tries in each voice. No two indexes under 21 share a take.
        sample = make(index + 21 * attempt + attempt // 3)
        seconds = sample.speech_end - sample.speech_start
        is_brisk = seconds < 0.4 + 0.5 * len(pattern.split())
        if is_brisk and re.fullmatch(pattern, " ".join(words(stock_text(sample.audio)))):
            return sample
    raise AntiphonError(f"Piper could not say a clear clip of {sample.name!r}")


def corpus(kind: Kind, count: int | None) -> list[Sample]:
    makers = {
        "request": (_order, 20),
        "dictation": (_number, 10),
        "details": (_detail, 12),
        "noise": (_noise, 8),
    }
    make, usual = makers[kind]
    return [make(index) for index in range(count or usual)]


def _order(index: int) -> Sample:
    chance = random.Random(index)
    slots = {name: chance.choice(values) for name, values in SLOTS.items()}
    text = "{} {size} {drink} with {extra}.".format(chance.choice(OPENINGS), **slots)
    return replace(spoken(text, index), slots=slots)


def _number(index: int) -> Sample:
    chance = random.Random(index)
    digits = "".join(chance.choices("0123456789", k=10))
    parts = []
    for group, mark in (digits[:3], ","), (digits[3:6], ","), (digits[6:], "."):
        text = " ".join(DIGIT_NAMES[int(digit)] for digit in group) + mark
        parts += [spoken(text, index).trimmed().audio, silence(chance.uniform(0.55, 1.4))]
    return replace(Sample.measured(digits, np.concatenate(parts[:-1]), synthetic=True), digits=digits)


def _detail(index: int) -> Sample:
    chance = random.Random(index)
    asked = "zip code" if index % 2 else "last name"
    value = "".join(chance.choices("0123456789", k=5)) if index % 2 else chance.choice(SURNAMES).upper()
    return replace(spoken(f"{spelt(value)}.", index), asked=asked, value=value)


def spelt(characters: str) -> str:
    """In words that Piper cannot take for anything else."""
    return ", ".join(DIGIT_NAMES[int(c)] if c.isdecimal() else LETTER_NAMES[c.upper()] for c in characters)


def _noise(index: int) -> Sample:
    time = np.arange(3 * RATE) / RATE
    hiss = np.random.default_rng(index).normal(0, 0.1, len(time))
    pitch = 100 + 35 * index
    name, audio = [
        ("hiss", hiss),
        ("hum", sum(0.1 / n * np.sin(2 * np.pi * pitch * n * time) for n in range(1, 6))),
        ("knocks", (hiss + 0.5 * np.sin(2 * np.pi * pitch * time)) * np.exp(-40 * (time % 0.4))),
        ("beeps", 0.2 * np.sin(2 * np.pi * 6 * pitch * time) * (time % 0.5 < 0.25)),
    ][index % 4]
    return Sample.measured(f"{name} {index}", np.asarray(audio, np.float32), synthetic=True)


def quiet_no(index: int) -> Sample:
    """A "no" of 180 ms at -35 dB, down a telephone line."""
    return _intelligible(_quiet_no, index, "no")


def _quiet_no(index: int) -> Sample:
    word = spoken("No.", index, length_scale=0.7).trimmed(margin=0)
    audio = word.audio[: round(0.18 * RATE)].copy()
    audio[-RATE // 50 :] *= np.linspace(1, 0, RATE // 50)
    audio *= 10 ** ((-35 - level_db(audio)) / 20)
    return Sample.measured(f"{word.name} (quiet, G.711)", by_telephone(audio), synthetic=True)


def by_telephone(audio: Audio) -> Audio:
    return G711Decoder().decode(G711Encoder().encode(audio))
