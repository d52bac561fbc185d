"""The peers as systems to launch: their environments, and the models that they are lent."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from antiphon.bench.launcher import System
from antiphon.bench.peers.front import Setup
from antiphon.errors import AntiphonError
from antiphon.models.asr.whisper import fetch_whisper
from antiphon.models.llm.local.llama_cpp import LlamaCpp
from antiphon.models.llm.local.model import fetch_llm
from antiphon.models.runtime.hub import cache_dir
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.runtime.worker import usable_cores
from antiphon.models.tts.piper import fetch_piper
from antiphon.settings import Settings, load_settings

REQUIREMENTS = {
    "pipecat": ["pipecat-ai[whisper,piper,websocket,deepgram,cartesia]==1.15.0", "uvicorn"],
    "livekit": [
        "livekit-agents==1.8.10",
        *(f"livekit-plugins-{name}==1.8.9" for name in ("openai", "deepgram", "cartesia")),
        *("faster-whisper", "piper-tts", "websockets", "soxr"),
    ],
}
RESOLVED_AS_OF = "2026-12-25T19:00:00Z"
BEST = "-best"
PEERS = tuple(name + variant for variant in ("", BEST) for name in REQUIREMENTS)
# Without an address or a key, none of these has anywhere to report to.
OFFLINE = {"HF_HUB_OFFLINE": "1", "OTEL_SDK_DISABLED": "true", "ORT_DISABLE_TELEMETRY": "1"} | dict.fromkeys(
    ["LIVEKIT_URL", "LIVEKIT_API_KEY", "LIVEKIT_API_SECRET", "OPENAI_API_KEY", "SENTRY_DSN"], ""
)
# The SDK would send these to any server.
OFFLINE |= dict.fromkeys(["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS"], "")


class Lineup:
    def __init__(self, names: Sequence[str], folder: Path, instructions: str) -> None:
        self._names, self._folder, self._instructions = names, folder.resolve() / "fronts", instructions
        self._llm: LlamaCpp | None = None

    async def systems(self, provider: System | None = None, path: str = "", asr: bool = True) -> list[System]:
        """The peers on our models. A `provider` has the talker and voice at `path`, and unless `asr`, ASR."""
        if not self._names:
            return []
        settings = load_settings({})
        setup = Setup(False, self._instructions, "{upstream}" + path)
        if asr:
            whisper = await asyncio.to_thread(fetch_whisper, _local(settings.asr, "whisper:"))
            setup = replace(setup, whisper=str(whisper))
        if not provider:
            voice = await asyncio.to_thread(fetch_piper, _local(settings.voice, "piper:"))
            llm = self._llm or await self._start_llm(_local(settings.talker, "local:"), settings)
            setup = replace(setup, voice=str(voice), url=llm.url, key=llm.key)
        # A copy, so that a front can import its neighbour and nothing else of ours.
        shutil.copytree(Path(__file__).parent, self._folder / "peers", dirs_exist_ok=True)
        systems = []
        for slot, name in enumerate(self._names):
            peer = name.removesuffix(BEST)
            python = await asyncio.to_thread(environment, peer)
            variables = OFFLINE | {
                "FRONT": json.dumps(asdict(replace(setup, best=name != peer, slot=slot))),
                "PYTHONPATH": str(self._folder),
                "OMP_NUM_THREADS": str(usable_cores()),
                "OPENBLAS_NUM_THREADS": "1",
                "LOGURU_LEVEL": "INFO",
                "no_proxy": "127.0.0.1",
            }
            command = (str(python), "-P", "-m", f"peers.{peer}_front", "{port}")
            systems.append(System(name, None, variables, command, provider))
        return systems

    async def close(self) -> None:
        if self._llm:
            await self._llm.close()

    async def _start_llm(self, name: str, settings: Settings) -> LlamaCpp:
        """The same checkpoint on llama.cpp's server, which is how a peer's users would run it."""
        path = await asyncio.to_thread(fetch_llm, name, int8=False)
        self._llm = LlamaCpp(path, Scheduler(False), settings, len(self._names))
        await self._llm.start()
        return self._llm


def environment(peer: str) -> Path:
    """The Python of a peer's own environment, which is installed in the user's cache on first use."""
    folder = cache_dir().parent / "peers" / peer
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted, stamp = [*REQUIREMENTS[peer], "--exclude-newer", RESOLVED_AS_OF], folder / "installed"
    if python.exists() and stamp.exists() and stamp.read_text() == " ".join(wanted):
        return python
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        raise AntiphonError(f"Installing {peer} needs uv on the PATH: `pip install uv` provides it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    create = ["venv", "--clear", "--python", sys.executable, str(folder)]
    for arguments in create, ["pip", "install", "--python", str(python), *wanted]:
        done = subprocess.run([uv, *arguments], cwd=folder.parent, capture_output=True, text=True)
        if done.returncode:
            raise AntiphonError(f"Could not install {peer}: {' '.join(done.stderr.split())[-300:]}")
    stamp.write_text(" ".join(wanted))
    return python


def _local(model: str, kind: str) -> str:
    if not model.startswith(kind) or "," in model:
        raise AntiphonError(f"The peers can be lent only one {kind} model, not {model!r}")
    return model.removeprefix(kind)
