"""Splicing pauses into recorded orders."""

import random
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from antiphon.audio.samples import RATE, Audio, level_db
from antiphon.bench.corpus import Sample
from antiphon.bench.prepared import TimedWord
from antiphon.bench.recording import STEP, levels_db
from antiphon.bench.words import words

# What follows one of these is optional, so the order may be whole before it, whatever Whisper misheard.
ADDITIONS = {"with", "without", "and", "or", "but", "in", "for", "to", "that", "please", "thanks", "thank"}
# In 100 unscripted turns: the share whose longest pause was shorter than so many seconds.
LONGEST_PAUSES = [0, 0.42, 0.62, 0.74, 0.85, 0.92, 0.96, 1], [0.1, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.6]


def unfinished_points(timed: list[TimedWord], slots: dict[str, str]) -> list[int]:
    """The indexes of the words before which the order is unfinished."""
    endings = [word for value in slots.values() for word in words(value)[-1:]] + ["please", "thanks"]
    points = []
    for index in range(2, len(timed)):
        before, after = timed[index - 1].text, timed[index].text
        if not (words(before) and words(after) and after.startswith(" ")):
            continue  # inside a hyphenated word
        could_end = before.endswith((".", ",", "?", "!")) or get_close_matches(
            words(before)[-1], endings, 1, 0.7
        )
        if not could_end and words(after)[0] not in ADDITIONS:
            points.append(index)
    return points


def with_hesitation(sample: Sample, timed: list[TimedWord]) -> Sample | None:
    """The clip with 0.7-1.2 s of its own room tone at one such point, or None if it has none."""
    boundaries = [
        index
        for index in unfinished_points(timed, sample.slots)
        if sample.speech_start + 0.1 < timed[index].start < sample.speech_end - 0.15
    ]
    if not boundaries:
        return None
    chance = random.Random(sample.name)
    index = chance.choice(boundaries)
    return _paused(sample, timed, index, chance.uniform(0.7, 1.2))


def with_real_pause(orders: list[Sample], index: int, timed: list[TimedWord]) -> Sample:
    """An order with a pause: at any word, or for every second one, before another sentence."""
    sample, seconds = orders[index], float(np.interp((index + 0.5) / len(orders), *LONGEST_PAUSES))
    inside = [
        i
        for i in range(1, len(timed))
        if timed[i].text[:1] == " " and timed[i].start < sample.speech_end - 0.2
    ]
    if index % 2 and inside:
        return _paused(sample, timed, random.Random(sample.name).choice(inside), seconds)
    first, second = sample.trimmed(0.02), orders[index - 1].trimmed(0.02)
    gain = np.float32(10 ** ((level_db(first.audio) - level_db(second.audio)) / 20))
    parts = [first.audio, _room_tone(sample.audio, seconds), second.audio * gain]
    audio = np.concatenate([_faded(part) for part in parts])
    end = len(audio) / RATE - 0.02
    return replace(first, name=f"{sample.name} .…", audio=audio, speech_end=end, longest_pause=seconds)


def _paused(sample: Sample, timed: list[TimedWord], index: int, seconds: float) -> Sample:
    levels = levels_db(sample.audio)
    # Whisper's times are rough, so the cut moves to the quietest step within 60 ms.
    earliest = max(round(((timed[index - 1].end + timed[index].start) / 2 - 0.06) / STEP), 1)
    cut = round((earliest + int(levels[earliest : earliest + 12].argmin()) + 0.5) * STEP * RATE)
    parts = [sample.audio[:cut], _room_tone(sample.audio, seconds), sample.audio[cut:]]
    return replace(
        sample,
        name=f"{sample.name} {timed[index - 1].text.strip()}…{timed[index].text.strip()}",
        audio=np.concatenate([_faded(part) for part in parts]),
        speech_end=sample.speech_end + seconds,
        longest_pause=max(sample.longest_pause, seconds),
    )


def _room_tone(audio: Audio, seconds: float) -> Audio:
    """The clip's quietest 100 ms, forwards and backwards; silence if even that is as loud as speech."""
    levels = levels_db(audio)
    loudest_in_window = np.lib.stride_tricks.sliding_window_view(levels, 10).max(axis=1)
    start = round(int(loudest_in_window.argmin()) * STEP * RATE)
    tone = audio[start : start + RATE // 10] * np.float32(loudest_in_window.min() < levels.max() - 20)
    return np.resize(np.concatenate([tone, tone[::-1]]), round(seconds * RATE))


def _faded(audio: Audio) -> Audio:
    """With 3 ms ramps, so that the joins do not click."""
    position = np.arange(len(audio), dtype=np.float32)
    faded: Audio = audio * np.minimum(np.minimum(position, position[::-1]) / (0.003 * RATE), 1)
    return faded
