import socket
from datetime import UTC, datetime

import pytest
from record_support import keep_call, opened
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


@pytest.mark.parametrize(
    ("variable", "advice"),
    [
        ("ANTIPHON_KEPP", ": did you mean ANTIPHON_KEEP?"),
        ("antiphon_apikey", ": did you mean ANTIPHON_API_KEY?"),
        ("ANTIPHON_CACHE_DRI", ": did you mean ANTIPHON_CACHE_DIR?"),
        ("ANTIPHON_UDP_PORT", ": did you mean ANTIPHON_UDP_PORTS?"),
        ("ANTIPHON_XYZZY", ""),
    ],
)
def test_a_misspelt_variable_is_refused_without_its_value(monkeypatch, variable, advice):
    monkeypatch.setenv(variable, "a-secret")
    with pytest.raises(AntiphonError) as raised:
        load_settings({})
    assert str(raised.value) == f"Unknown variable {variable}{advice}"


def test_what_kubernetes_sets_for_a_service_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    link = "tcp://10.0.0.1:80"
    links = {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80", "PORT": link}
    links |= {"PORT_80_TCP": link, "PORT_80_TCP_PROTO": "tcp", "PORT_5060_UDP_ADDR": "10.0.0.1"}
    for name, value in links.items():
        monkeypatch.setenv(f"ANTIPHON_{name}", value)
        monkeypatch.setenv(f"ANTIPHON_DB_{name}", value)
    monkeypatch.setenv("ANTIPHON_CACHE_DIR", str(tmp_path))
    assert load_settings({}).port == 8000
    (tmp_path / "antiphon.toml").write_text("port = 9000")
    assert load_settings({}).port == 9000
    monkeypatch.setenv("ANTIPHON_PORT", "7000")
    assert load_settings({}).port == 7000


def test_a_trace_does_not_let_a_callers_words_steer_the_terminal(tmp_path):
    words = "Hello\x1b]0;title\x1b[2J"
    summed = {"summary": words, "extracted": {"name": "\x9b2J"}, "usage": {}, "cost": None}
    with opened(data_dir=tmp_path) as records:
        keep_call(records, "call_1", datetime.now(UTC), words, ("summed", summed))
    shown = antiphon("trace", "call_1", folder=tmp_path).stdout
    assert "Caller: Hello" in shown and not {"\x1b", "\x9b"} & {*shown}
