"""What tests that use real programs and models share."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest

SMALLEST_MODELS = {
    "ANTIPHON_ASR": "whisper:openai/whisper-tiny",
    "ANTIPHON_TALKER": "local:HuggingFaceTB/SmolLM2-135M-Instruct",
}


def need(program):
    """The program's path. Without it, users get a skip and CI a failure."""
    if path := shutil.which(program):
        return path
    _missing(program)


def need_files(path):
    """As `need`, for what a package installs."""
    return path if path.exists() else _missing(path)


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def environment(folder, **variables):
    ours = {name: value for name, value in os.environ.items() if not name.startswith("ANTIPHON_")}
    return ours | SMALLEST_MODELS | {"ANTIPHON_DATA_DIR": str(folder)} | variables


def antiphon(*arguments, folder, input=None, **variables):
    command = [sys.executable, "-m", "antiphon", *map(str, arguments)]
    env = environment(folder, **variables)
    return subprocess.run(
        command, env=env, cwd=folder, input=input, capture_output=True, text=True, timeout=300
    )


@contextlib.contextmanager
def serving(folder, *arguments):
    """A real `antiphon serve` on the smallest real models. Yields its URL and its process."""
    python = os.environ.get("SERVER_PYTHON", sys.executable)  # .ci/wheel names a clean installation's
    command = [python, "-m", "antiphon", "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        command, env=environment(folder), cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())
            assert url, "the server did not start"
            yield url[0], server
        finally:
            server.terminate()


def self_signed(folder):
    """A certificate for 127.0.0.1, and its key."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [need("openssl"), *f"{request} {names}".split()], cwd=folder, check=True, capture_output=True
    )
    return folder / "cert.pem", folder / "key.pem"
