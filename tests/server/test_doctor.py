import socket

from support import antiphon


def findings(result):
    return {line.split()[1]: line for line in result.stdout.splitlines()}


def test_a_sound_set_up_passes(tmp_path):
    antiphon("models", "pull", folder=tmp_path)
    result = antiphon("doctor", "--set", "port=0", folder=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ASR hears it, the talker answers" in findings(result)["models"]


def test_each_fault_comes_with_its_remedy(tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = antiphon(
            "doctor",
            folder=tmp_path,
            ANTIPHON_CACHE_DIR=str(tmp_path / "empty"),
            ANTIPHON_PORT=str(taken.getsockname()[1]),
            ANTIPHON_DATA_DIR=str(tmp_path / "file"),
            ANTIPHON_SIP_REGISTER="true",
        )
    assert result.returncode == 1
    remedies = {"models": "models pull", "ports": "--port", "records": "data_dir", "trunk": "sip_trunk"}
    for name, remedy in remedies.items():
        assert findings(result)[name].startswith("FAIL") and remedy in findings(result)[name]
