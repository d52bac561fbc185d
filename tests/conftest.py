import threading
import wave
from types import SimpleNamespace

import numpy as np
import pytest
from browser import new_page  # noqa: F401
from fake_carrier import FakeCarrier
from fakes import known_words
from record_support import running_postgres
from support import serving

from antiphon import threads
from antiphon.audio.samples import RATE, resample, silence, to_pcm16
from antiphon.models.tts.piper import fetch_piper
from antiphon.phone import dialler


@pytest.fixture(autouse=True)
def quiet_words():
    """Each new fake word is louder than the last, which would make a test depend on those before it."""
    known_words.clear()


@pytest.fixture(autouse=True)
def threads_outrun_the_virtual_clock(request, monkeypatch):
    """The clock cannot see a plain function's thread, and would jump to the time-out while that starts."""

    class Thread(threading.Thread):
        def start(self):
            super().start()
            self.join(1)  # no longer, since some are meant to hang

    if request.node.get_closest_marker("looptime"):
        monkeypatch.setattr(threads, "threading", SimpleNamespace(Thread=Thread))


@pytest.fixture(scope="session")
def server_data(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def real_server(server_data):
    with serving(server_data) as (url, _):
        yield url


@pytest.fixture(scope="session")
def say():
    """Speaks text, the same way every time, in a voice that is not the agent's."""
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(fetch_piper("en_US-john-medium"))

    def say(text):
        chunks = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
        audio = np.concatenate([chunk.audio_float_array for chunk in chunks]) / 2
        return resample(audio, voice.config.sample_rate, RATE)

    return say


@pytest.fixture(scope="session")
def spoken_request(say, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "request.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(
            to_pcm16(np.concatenate([silence(1), say("What is the capital of France?"), silence(20)]))
        )
    return path


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The settings that choose each kind of database."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return {"data_dir": tmp_path, "database_url": url}


@pytest.fixture
def carrier(monkeypatch):
    carrier = FakeCarrier()
    monkeypatch.setattr(dialler, "open_carrier", carrier.open)
    return carrier
