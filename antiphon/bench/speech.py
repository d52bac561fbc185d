"""`antiphon bench speech`: how fast each voice is, and whether it says and does what the text asks."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from antiphon.audio.samples import RATE, Audio, silence
from antiphon.audio.wav import write_wav
from antiphon.bench.awkward import AWKWARD, heard
from antiphon.bench.prepared import stock_text
from antiphon.language.spoken import SpokenForm
from antiphon.models.providers import Supplies, share_out
from antiphon.models.registry import make_voice
from antiphon.models.runtime.endpoint import Given, given_for
from antiphon.models.tts.protocol import Voice
from antiphon.pipeline.speaker import Speaker
from antiphon.settings import Settings, load_settings
from antiphon.voice.joins import AUDIBLE
from antiphon.voice.library import load_library, nearest, write_manifest
from antiphon.voice.markers import Manner
from antiphon.voice.phrases import Phraser

SENTENCES = [
    "Your table is booked for four people this evening.",
    "Sure, I can help you with that order.",
    "Please bring your insurance card and arrive ten minutes early.",
    "We have nothing free on Monday, but Tuesday morning is open.",
    "One large latte with oat milk is on its way.",
]
PAUSES = (0.3, 0.5, 1.0)
SCRIPT = (
    "[EMO:happy] Good news, I found your booking! [EMO:neutral] [THINKING] Let me check the time. "
    "[PAUSE:400ms] [EMO:frustrated] [SIGH] The system is slow today. [EMO:neutral] [STYLE:formal] "
    "[SPEED:slow] Your code is 004217. [SPEED:normal] [STYLE:casual] [EMO:happy] See you at 8:00!"
)


async def run(settings: Settings, out_dir: Path | None) -> dict[str, Any]:
    """The texts are English, so they are read as English whatever the settings say."""
    voices = {}
    for name, given in share_out("voice", settings.voice, given_for("tts", settings)).items():
        async with _running(name, given, settings.voice_library) as voice:
            voices[name] = await _timing(voice) | await _markers(voice) | await _hear_back(voice)
        voices[name]["files"] = (
            await write_samples(name, given, settings.voice_library, out_dir) if out_dir else []
        )
    return {"voices": voices, "text_ms": _text_cost()}


def show(figures: dict[str, Any], console: Console) -> None:
    voices = figures["voices"]
    table = Table("", *voices, title="Speech", box=box.SIMPLE)
    rows = {
        "First audio p50, ms": "{first_audio_ms}",
        "Real-time factor": "{real_time_factor}",
        "Length at 0.8x speed (1.25 is right)": "{slow_length}",
        "Largest error in a pause, ms": "{pause_error_ms}",
        "Awkward strings heard right": "{heard_right} of {strings}",
    }
    for title, template in rows.items():
        table.add_row(title, *(template.format(**row) for row in voices.values()))
    console.print(table)
    cost = figures["text_ms"]
    console.print(
        f"Markers and spoken form add {cost['p50']} ms to a first phrase (at most {cost['max']} ms)."
    )
    for name, row in voices.items():
        for text, transcript in row["misheard"].items():
            console.print(Text(f"{name}: {text!r} was heard as {transcript!r}"))
        for file in row["files"]:
            console.print(Text(f"Wrote {file}"))


@asynccontextmanager
async def _running(name: str, given: Given, library: Path | None) -> AsyncIterator[Voice]:
    voice = make_voice(name, Supplies(load_settings({"voice_library": library}), given=given))
    try:
        await voice.start()
        yield voice
    finally:
        await voice.close()


async def _speak(voice: Voice, text: str) -> tuple[Audio, float]:
    """The audio, and the seconds until the first of it. Nothing is cached."""

    async def whole() -> AsyncIterator[str]:
        yield text

    began, arrivals, parts = time.perf_counter(), [], [silence(0)]
    speaker = Speaker(voice, early_phrase=False)
    async for clip in speaker.speak(whole(), slack=lambda: 1.0, on_phrase=lambda: None):
        arrivals.append(time.perf_counter() - began)
        parts.append(clip.audio)
    return np.concatenate(parts), arrivals[0]


async def _timing(voice: Voice) -> dict[str, Any]:
    openings = [" ".join(sentence.split()[:3]) for sentence in SENTENCES * 3]
    first_audio = [(await _speak(voice, opening))[1] for opening in openings]
    began = time.perf_counter()
    audio, _ = await _speak(voice, " ".join(SENTENCES))
    factor = (time.perf_counter() - began) / (len(audio) / RATE)
    return {"first_audio_ms": round(median(first_audio) * 1000), "real_time_factor": round(factor, 3)}


async def _markers(voice: Voice) -> dict[str, Any]:
    normal = sum([len((await _speak(voice, sentence))[0]) for sentence in SENTENCES * 2])
    slow = sum([len((await _speak(voice, f"[SPEED:0.8x] {sentence}"))[0]) for sentence in SENTENCES * 2])
    errors = []
    for pause in PAUSES:
        for text in ("Let me see [PAUSE:{}s] yes we can.", "That is done. [PAUSE:{}s] Anything else?"):
            audio, _ = await _speak(voice, text.format(pause))
            errors.append(abs(np.diff(np.flatnonzero(np.abs(audio) > AUDIBLE)).max() / RATE - pause))
    return {"slow_length": round(slow / normal, 2), "pause_error_ms": round(max(errors) * 1000)}


async def _hear_back(voice: Voice) -> dict[str, Any]:
    misheard = {}
    for text, values in AWKWARD.items():
        padded = np.pad((await _speak(voice, text))[0], round(0.3 * RATE))
        transcript = await asyncio.to_thread(stock_text, padded)
        if not heard(values, transcript):
            misheard[text] = transcript
    return {"strings": len(AWKWARD), "heard_right": len(AWKWARD) - len(misheard), "misheard": misheard}


async def write_samples(name: str, given: Given, library: Path | None, out_dir: Path) -> list[str]:
    """The same script with and without markers, and for Fish with one reference clip and with all."""
    plain = re.sub(r"\[.*?\] ", "", SCRIPT)
    takes = {"no-markers": (plain, library), "markers": (SCRIPT, library)}
    files = []
    with TemporaryDirectory() as scratch:
        if library and name.startswith("fish:"):
            entry = nearest(await asyncio.to_thread(load_library, library), Manner()).entry
            single = Path(scratch)
            write_manifest(
                single, [entry.model_copy(update={"file": str(Path.cwd() / library / entry.file)})]
            )
            takes = {
                "no-markers": (plain, single),
                "one-reference": (SCRIPT, single),
                "library": (SCRIPT, library),
            }
        for take, (text, clips) in takes.items():
            async with _running(name, given, clips) as voice:
                audio, _ = await _speak(voice, text)
            path = out_dir / f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name).strip('-')}-{take}.wav"
            write_wav(path, audio)
            files.append(str(path))
    return files


def _text_cost() -> dict[str, float]:
    """Milliseconds to parse markers, cut a first phrase and find its spoken form."""
    costs = []
    spoken_form = SpokenForm()
    for text in AWKWARD:
        tokens = re.findall(r"\s*\w+|\s*\S", f"[EMO:happy] {text}")
        began = time.perf_counter()
        phraser = Phraser(spoken_form)
        for count, token in enumerate(tokens, 1):
            phraser.feed(token, last=count == len(tokens))
            if phraser.take():
                break
        costs.append((time.perf_counter() - began) * 1000)
    return {"p50": round(median(costs), 2), "max": round(max(costs), 2)}
