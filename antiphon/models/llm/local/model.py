"""A `local:` language model: fetching it, and choosing its engine."""

import sys
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import TYPE_CHECKING

from antiphon.errors import AntiphonError
from antiphon.models.llm.local.int8 import Int8Model
from antiphon.models.llm.local.orders import Chances
from antiphon.models.llm.local.shape import Shape
from antiphon.models.protocols import Abilities, Delta, Request
from antiphon.models.runtime import hub
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.runtime.worker import has_cuda, usable_cores
from antiphon.settings import Settings, load_settings
from antiphon.threads import in_own_thread

if TYPE_CHECKING:
    from antiphon.models.llm.local.llama_cpp import LlamaCpp

CHECKPOINT = ["*.json", "*.jinja", "model*.safetensors"]


def fetch_llm(name: str, *, int8: bool | None = None) -> Path:
    """A folder for the int8 engine or a GGUF file, for a path, `owner/repo` or `owner/repo/file.gguf`."""
    local = hub.local_path(name)
    if local and local.is_file():
        return local
    if not local and name.endswith(".gguf"):
        owner, repo, file = name.split("/", 2)
        return hub.download(f"{owner}/{repo}", file)
    int8 = (load_settings({}).onnx_llm if int8 is None else int8) and not _has_gpu()

    def build(target: Path) -> None:
        ready = [f.name for f in local.glob("*.gguf")] if local else hub.list_matching(name, ["*.gguf"])
        if len(ready) > 1:
            raise AntiphonError(f"{name} holds several GGUF files: name one, such as {name}/{ready[0]}")
        if ready:
            return (target / "model.gguf").symlink_to(
                local / ready[0] if local else hub.download(name, ready[0])
            )
        shape = Shape.of(local or hub.download(name, "config.json").parent)  # before the weights are fetched
        source = local or hub.download_matching(name, CHECKPOINT)
        if int8 and not shape.has_biases and shape.head_size % 16 == 0:
            from antiphon.models.llm.local.convert_int8 import convert_int8

            convert_int8(source, target, lanes=2 if usable_cores() <= 4 else 4)
        else:
            from antiphon.models.llm.local.convert_gguf import convert_gguf

            convert_gguf(source, target / "model.gguf")

    folder = hub.prepared("llm-int8" if int8 else "llm-gguf", name, build)
    return folder if (folder / "model.onnx").exists() else folder / "model.gguf"


def _has_gpu() -> bool:
    """One that this build of llama.cpp can use."""
    if not (sys.platform == "darwin" or has_cuda()):
        return False
    import xllamacpp

    return any("GPU" in device["type"].name for device in xllamacpp.get_device_info())


class LocalModel:
    engine: "Int8Model | LlamaCpp"

    def __init__(self, name: str, scheduler: Scheduler, settings: Settings) -> None:
        self.name, self.context, self._scheduler, self._settings = name, settings.context, scheduler, settings
        self.abilities = Abilities(takes_grammar=True, small=True, queues=True, sees=False, cache=self)

    def __str__(self) -> str:
        return f"local:{self.name}"

    async def start(self) -> None:
        path = await in_own_thread(lambda: fetch_llm(self.name, int8=self._settings.onnx_llm))
        if path.is_dir():
            self.engine = Int8Model(path, self._scheduler, self._settings)
        else:
            from antiphon.models.llm.local.llama_cpp import LlamaCpp

            self.engine = LlamaCpp(path, self._scheduler, self._settings)
        await self.engine.start()

    async def close(self) -> None:
        if hasattr(self, "engine"):
            await self.engine.close()

    def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        return self.engine.stream(request)

    async def prefill(self, request: Request, *, at_once: bool = False) -> None:
        await self.engine.prefill(request, at_once=at_once)

    async def likeliest(self, request: Request, opening: str | None = None) -> Chances:
        return await self.engine.likeliest(request, opening)

    def release(self, conversation: str) -> None:
        self.engine.release(conversation)
