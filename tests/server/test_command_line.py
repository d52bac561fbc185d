import socket

import pytest
from support import antiphon

from antiphon import Agent
from antiphon.errors import AntiphonError
from antiphon.settings import load_settings


def one_line(result):
    assert result.returncode == 1 and "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1\nraise KeyError('menu')", "agent.py, line 2: KeyError: 'menu'"),
        ("def (", "SyntaxError"),
        ("x = 1", "must define `agent"),
        ("from antiphon import Agent\nagent = Agent(tools=[print])", "put @tool above it"),
    ],
)
def test_a_broken_agent_file_is_one_line(tmp_path, source, cause):
    (tmp_path / "agent.py").write_text(source)
    assert cause in one_line(antiphon("serve", "agent.py", folder=tmp_path))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("serve missing.py", "No agent file"),
        ("serve --port 0 --asr ears", "Unknown ASR model 'ears'"),
        ("serve --port 0 --talker local:./none.gguf", "does not exist"),
        ("serve --port 0 --language fi", "--tts"),
        ("serve --set patiense=2", "did you mean 'patience'"),
        ("serve --set patience=long", "patience"),
        ("serve --host 0.0.0.0", "loopback"),
        ("trace last", "No call"),
    ],
)
def test_bad_arguments_are_one_line(tmp_path, arguments, cause):
    assert cause in one_line(antiphon(*arguments.split(), folder=tmp_path))


def test_a_taken_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in one_line(antiphon("serve", "--port", taken.getsockname()[1], folder=tmp_path))


def test_a_missing_portaudio_is_one_line_and_breaks_nothing_else(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    assert "PortAudio" in one_line(antiphon("talk", folder=tmp_path, PYTHONPATH=str(tmp_path)))
    typed = antiphon(
        "talk", "--text", folder=tmp_path, input="What is the capital of France?\n", PYTHONPATH=str(tmp_path)
    )
    assert typed.returncode == 0 and "Paris" in typed.stdout


def test_flags_beat_variables_which_beat_the_agent_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f'{name} = "file"' for name in ("asr", "talker", "tts", "reasoner")]
    (tmp_path / "antiphon.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    monkeypatch.setenv("ANTIPHON_ASR", "variable")
    monkeypatch.setenv("ANTIPHON_TALKER", "variable")
    settings = load_settings({"asr": "flag", "tts": None}, Agent(asr="agent", talker="agent", tts="agent"))
    assert (settings.asr, settings.talker, settings.tts, settings.reasoner) == (
        "flag",
        "variable",
        "agent",
        "file",
    )
    (tmp_path / "antiphon.toml").write_text("port = ")
    with pytest.raises(AntiphonError, match=r"antiphon\.toml.*Invalid value"):
        load_settings({})
