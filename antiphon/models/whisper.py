"""Whisper through faster-whisper: fetching it, and the processes that run it."""

import asyncio
from pathlib import Path

from antiphon.models import hub
from antiphon.models.protocols import Hints
from antiphon.models.scheduler import Priority, Scheduler
from antiphon.models.worker import Worker, usable_cores
from antiphon.threads import in_own_thread
from antiphon.voice.audio import Audio

ENGINE = "antiphon.models.whisper_engine:WhisperEngine"


def fetch_whisper(name: str) -> Path:
    """A CTranslate2 folder for a hub name or a path, converted on first use if it is not one already."""
    local = hub.local_path(name)
    if local and (local / "model.bin").exists():
        return local

    def build(target: Path) -> None:
        source = local or hub.download_matching(name, ["*.json", "*.txt", "model*.safetensors", "model.bin"])
        if (source / "model.bin").exists():
            hub.link_files(list(source.iterdir()), target)
        else:
            from antiphon.models.convert_whisper import convert_whisper

            convert_whisper(source, target)

    return hub.prepared("whisper", name, build)


class Whisper:
    """Partials get a process of their own, so that a final can have it suspended in mid-pass."""

    def __init__(self, name: str, scheduler: Scheduler, *, short_window: bool, partials: bool) -> None:
        self._name, self._scheduler = name, scheduler
        self._short_window, self._partials = short_window, partials
        self._workers: list[Worker] = []

    async def start(self) -> None:
        folder = str(await in_own_thread(fetch_whisper, self._name))
        count = 2 if self._partials else 1
        self._workers = [
            Worker(self._scheduler, ENGINE, folder, self._short_window, usable_cores(), openmp=True)
            for _ in range(count)
        ]
        await asyncio.gather(*(worker.start() for worker in self._workers))

    async def close(self) -> None:
        for worker in self._workers:
            await worker.close()

    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        if hints.urgent:
            # The first may still be busy with a final for a pause that the caller talked through.
            worker = min(self._workers, key=lambda worker: worker.busy)
            return str(await worker.call(Priority.FINAL_ASR, "transcribe", audio, hints))
        return str(await self._workers[-1].call(Priority.PARTIAL_ASR, "transcribe", audio, hints))
