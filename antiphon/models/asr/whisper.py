"""Whisper: fetching it, and the processes that run it."""

import asyncio
import logging
from pathlib import Path
from typing import Literal

from antiphon.audio.samples import Audio
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import ModelError
from antiphon.models.runtime import hub
from antiphon.models.runtime.scheduler import Priority, Scheduler
from antiphon.models.runtime.worker import SMALL_MODEL_THREADS, Worker, has_cuda, usable_cores
from antiphon.settings import Settings
from antiphon.threads import in_own_thread

log = logging.getLogger(__name__)

RuntimeName = Literal["onnx", "cpu", "cuda"]  # the last two are CTranslate2's
ENGINE = "antiphon.models.asr.whisper_engine:WhisperEngine"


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
            from antiphon.models.asr.convert_whisper import convert_whisper

            convert_whisper(source, target)

    return hub.prepared("whisper", name, build)


def graphs_of(folder: Path) -> Path:
    def build(target: Path) -> None:
        from antiphon.models.asr.whisper_graphs import write_graphs

        write_graphs(folder, target)

    return hub.derived("whisper-graphs", folder / "model.bin", build)


def pull_whisper(name: str) -> Path:
    graphs_of(folder := fetch_whisper(name))
    return folder


class Whisper:
    """Partials get a process of their own, so that a final can have it suspended in mid-pass."""

    def __init__(self, name: str, scheduler: Scheduler, settings: Settings) -> None:
        self._name, self._scheduler = name, scheduler
        self._short_window, self._partials, self._onnx = (
            settings.short_window,
            settings.partials,
            settings.onnx_whisper,
        )
        self._workers: list[Worker] = []

    def __str__(self) -> str:
        return f"whisper:{self._name}"

    async def start(self) -> None:
        folder = str(await in_own_thread(fetch_whisper, self._name))
        if await in_own_thread(has_cuda):
            try:
                return await self._start(folder, "cuda")
            except ModelError as error:  # most often, a driver with no cuBLAS or cuDNN
                log.warning("Whisper cannot use the GPU, so it runs on the processor: %s", error)
                await self.close()
        await self._start(folder, "onnx" if self._onnx else "cpu")

    async def _start(self, folder: str, runtime: RuntimeName) -> None:
        arguments = folder, self._short_window, min(usable_cores(), SMALL_MODEL_THREADS), runtime
        self._workers = [
            Worker(self._scheduler, ENGINE, *arguments, openmp=runtime == "cpu")
            for _ in range(2 if self._partials else 1)
        ]
        await asyncio.gather(*(worker.start() for worker in self._workers))

    async def close(self) -> None:
        for worker in self._workers:
            await worker.close()

    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        return await self._run("transcribe", audio, hints)

    async def translate(self, audio: Audio, hints: Hints, begun: str) -> str:
        return await self._run("translate", audio, hints, begun)

    async def language(self, audio: Audio) -> str:
        return str(await self._workers[0].call(Priority.FINAL_ASR, "language", audio))

    async def _run(self, method: str, audio: Audio, hints: Hints, *others: str) -> str:
        if hints.urgent:
            # The first may still be busy with a final for a pause that the caller talked through.
            worker = min(self._workers, key=lambda worker: worker.busy)
            return str(await worker.call(Priority.FINAL_ASR, method, audio, hints, *others))
        return str(await self._workers[-1].call(Priority.PARTIAL_ASR, method, audio, hints, *others))
