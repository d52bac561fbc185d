"""The manual's adapter, as another package would ship it, and the contract that it must pass."""

import re
from pathlib import Path

import numpy as np
import pytest
from fakes import Model, Recogniser, Voice, fake_models, phone, sound_of
from support import need

from antiphon import Agent
from antiphon.adapters import LISTENING_RATE, RATE, Clip, resample
from antiphon.adapters.contract import Broken, check_language_model, check_recogniser, check_voice
from antiphon.errors import AntiphonError
from antiphon.models.providers import Supplies, choices, provider_of
from antiphon.models.registry import make_voice
from antiphon.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs/models.md").read_text()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    [source] = [
        code for code in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "class Espeak" in code
    ]
    (tmp_path / "antiphon_espeak.py").write_text(source)
    (info := tmp_path / "antiphon_espeak-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: antiphon-espeak\nVersion: 1\n")
    points = "espeak = antiphon_espeak:Espeak\npiper = antiphon_espeak:Espeak\nbroken = no_such_module:Voice"
    (info / "entry_points.txt").write_text(f"[antiphon.voices]\n{points}\n")
    monkeypatch.syspath_prepend(tmp_path)


async def test_the_manuals_voice_is_found_by_its_prefix_keeps_the_contract_and_holds_a_call(installed):
    need("espeak-ng")
    voice = make_voice("espeak:en-gb", Supplies(Settings()))
    await check_voice(voice)
    async with phone(fake_models(voice=voice), Agent(greeting="-x is text.")) as caller:
        assert await caller.hear_reply() == "-x is text."


def test_a_package_cannot_take_over_a_prefix_and_one_that_is_broken_is_named(installed):
    assert provider_of("voice", "piper:x").fetcher and "espeak:NAME" in choices("voice")
    with pytest.raises(AntiphonError, match="Cannot load no_such_module:Voice for broken:NAME"):
        make_voice("broken:x", Supplies(Settings()))


async def test_the_contract_passes_sound_adapters_and_fails_others():
    class Wordless(Voice):
        async def speak(self, phrases):
            async for clip in super().speak(phrases):
                yield Clip(clip.audio)

    speech = resample(np.concatenate([sound_of("Good"), sound_of("day")]), RATE, LISTENING_RATE)
    await check_voice(Voice(0))
    await check_recogniser(Recogniser(0), speech, "Good day")
    await check_language_model(Model(delay=0), tools=None)
    for check in (
        check_voice(Wordless(0)),
        check_recogniser(Recogniser(0), speech, "Bad day"),
        check_language_model(Model(delay=0)),
    ):
        with pytest.raises(Broken):
            await check
