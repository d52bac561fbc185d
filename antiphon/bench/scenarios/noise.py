"""`noise`: sounds without words must make no turn, while short and odd phrases still do."""

import math
from functools import partial
from pathlib import Path

from antiphon.audio.samples import RATE, read_audio
from antiphon.bench import synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result, side_by_side
from antiphon.bench.stats import Row, percent
from antiphon.bench.words import digits, words

MUSIC = Path("/usr/share/asterisk/moh")
QUESTION = "Would you like anything else?"


async def noise(bench: Bench) -> Result:
    noises, music = bench.clips("noise"), _hold_music()
    share = math.ceil(len(noises) / 3) if bench.options.clips else None  # fewer of these in a short run
    music, voices = music[:share], range(3)[:share]
    thanks = [synthetic.phrase("Thank you.", index) for index in voices]
    fives = [synthetic.phrase("Five, five, five, five.", index) for index in voices]
    noes = [synthetic.quiet_no(index) for index in voices]

    async def play(caller: Caller, sample: Sample) -> Row:
        first, last = caller.say(sample.trimmed())
        await bench.let_it_decide(caller, last)
        turns = caller.recording.turns(first)
        replied = caller.recording.events("response.created", first)
        return {"heard": " | ".join(turns), "turn": bool(turns or replied)}

    def false_turns(name: str, rows: list[Row]) -> list[Figure]:
        return [Figure(f"False turns on {name}", percent(rows, "turn"), "%", at_most=3)]

    def true_turns(name: str, rows: list[Row]) -> list[Figure]:
        return [
            Figure(f"{name} makes a turn", percent(rows, "turn"), "%", at_least=100),
            Figure("  with the right words", percent(rows, "right"), "%", better="higher"),
        ]

    plain = await bench.contenders()
    noisy, musical = await bench.trials(plain, noises, play), await bench.trials(plain, music, play)
    figures = side_by_side(noisy, partial(false_turns, "noise"))
    if music:
        figures += side_by_side(musical, partial(false_turns, "hold music"))
    rows = noisy + musical
    for name, question, clips, said in [
        ('"Thank you"', None, thanks, "thank you"),
        ('"Five five five five"', None, fives, "five five five five"),
        ('A quiet "no"', QUESTION, noes, "no"),
    ]:
        controls = await bench.contest(clips, play, question=question)
        for row in controls:
            heard = row.get("heard", "")
            row["right"] = words(heard) == words(said) or digits(heard) == digits(said) != ""
        figures += side_by_side(controls, partial(true_turns, name))
        rows += controls
    notes = (
        [] if music else [f"No hold music was played: {MUSIC} is empty (Debian: asterisk-moh-opsound-wav)."]
    )
    return Result(figures, rows, notes)


def _hold_music() -> list[Sample]:
    """Two stretches of 5 s from each piece."""
    samples = []
    for path in sorted(MUSIC.glob("*.wav")):
        audio = read_audio(path)
        for start in len(audio) // 3, 2 * len(audio) // 3:
            samples.append(
                Sample.measured(f"{path.stem} at {start // RATE} s", audio[start : start + 5 * RATE])
            )
    return samples
