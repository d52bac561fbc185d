"""`noise`: sounds without words must make no turn, while short and odd phrases still do."""

from pathlib import Path

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result, Row, percent
from antiphon.bench.words import digits, words
from antiphon.voice.audio import RATE, read_audio

MUSIC = Path("/usr/share/asterisk/moh")
QUESTION = "Would you like anything else?"


async def noise(bench: Bench) -> Result:
    noises, music = bench.clips("noise"), _hold_music()[: bench.options.clips]
    voices = range(min(bench.options.clips or 3, 3))
    thanks = [synthetic.phrase("Thank you.", index) for index in voices]
    fives = [synthetic.phrase("Five, five, five, five.", index) for index in voices]
    noes = [synthetic.quiet_no(index) for index in voices]

    async def play(caller: Caller, sample: Sample) -> Row:
        first, last = caller.say(sample.trimmed())
        await bench.let_it_decide(caller, last)
        turns = caller.recording.turns(first)
        replied = caller.recording.events("response.created", first)
        return {"heard": " | ".join(turns), "turn": bool(turns or replied)}

    async def answer(caller: Caller, sample: Sample) -> Row:
        await bench.hear_question(caller, QUESTION)
        return await play(caller, sample)

    plain, asking = await bench.servers(bench.system(), bench.system("asks_more", greeting=QUESTION))
    noisy, musical = await bench.trials([plain], noises, play), await bench.trials([plain], music, play)
    figures = [Figure("False turns on noise", percent(noisy, "turn"), "%", at_most=3)]
    if music:
        figures.append(Figure("False turns on hold music", percent(musical, "turn"), "%", at_most=3))
    rows = noisy + musical
    for name, server, clips, trial, said in [
        ('"Thank you"', plain, thanks, play, "thank you"),
        ('"Five five five five"', plain, fives, play, "five five five five"),
        ('A quiet "no"', asking, noes, answer, "no"),
    ]:
        controls = await bench.trials([server], clips, trial)
        for row in controls:
            heard = row.get("heard", "")
            row["right"] = words(heard) == words(said) or digits(heard) == digits(said) != ""
        figures.append(Figure(f"{name} makes a turn", percent(controls, "turn"), "%", at_least=100))
        figures.append(Figure("  with the right words", percent(controls, "right"), "%"))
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
