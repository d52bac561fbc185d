"""`serve --reload`: the next call gets the agent as its files now are, and live calls keep theirs."""

import asyncio
import importlib.util
import sys
import sysconfig
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from antiphon.agent import Agent
from antiphon.errors import first_line
from antiphon.models.registry import model_objects, needs, open_models
from antiphon.pipeline.preparing import Preparer
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.knowledge.passages import KINDS
from antiphon.settings import Settings

POLL = 0.25


class Reloader:
    def __init__(
        self, file: Path, load: Callable[[], tuple[Agent, Settings]], tell: Callable[[str], None]
    ) -> None:
        self._file, self._load, self._tell = file.resolve(), load, tell
        self._watched: set[Path] = set()  # it only grows, so that mending a file that broke the load is seen
        self._loaded_at = time.time_ns()
        self._generations: list[tuple[Preparer, AsyncExitStack]] = []

    async def run(self, switchboard: Switchboard) -> None:
        self._warming: asyncio.Future[None] = asyncio.Future()
        async with AsyncExitStack() as self._models:
            try:
                await self._watch(switchboard)
            finally:
                self._warming.cancel()
                await asyncio.wait([self._warming])
                for _, exits in self._generations:
                    await exits.aclose()

    async def _watch(self, switchboard: Switchboard) -> None:
        await asyncio.to_thread(self._note, switchboard.agent)
        stamps = await asyncio.to_thread(self._stamps)  # a file may have been saved while the models loaded
        seen = {path: stamp for path, stamp in stamps.items() if stamp[0] < self._loaded_at}
        while True:
            await asyncio.sleep(POLL)
            for generation in [g for g in self._generations[:-1] if not g[0].calls]:
                self._generations.remove(generation)
                await generation[1].aclose()
            if await asyncio.to_thread(self._stamps) == seen:
                continue
            await asyncio.sleep(POLL / 5)  # an editor may save in two steps
            stamps = await asyncio.to_thread(self._stamps)
            try:
                await self._reload(switchboard)
            except Exception as error:
                self._tell(f"Not reloaded, so calls still get the old agent. {first_line(error)}")
            seen = await asyncio.to_thread(self._stamps) | stamps

    async def _reload(self, switchboard: Switchboard) -> None:
        assert switchboard.preparer
        old, (agent, settings) = switchboard.preparer.served, await asyncio.to_thread(self._load_afresh)
        await asyncio.to_thread(self._note, agent)
        # The file makes its model objects anew each time, and the warm ones stand for them.
        warm = model_objects(old.agent)
        agent = replace(agent, **{role: warm[role] for role in model_objects(agent).keys() & warm.keys()})
        models = old.models
        if await asyncio.to_thread(lambda: needs(settings, agent) != needs(old.settings, old.agent)):
            self._tell("The agent needs other models. Calls get the old one while they load.")
            models = await self._models.enter_async_context(open_models(settings, agent))
        exits = AsyncExitStack()
        preparer = await exits.enter_async_context(Preparer.serving(agent, settings, models, old.knowledge))
        self._generations.append((preparer, exits))
        switchboard.preparer = preparer
        self._tell(f"Reloaded {self._file.name}")
        self._warming.cancel()
        # It takes seconds, and the next edit must not wait.
        self._warming = asyncio.create_task(_warm(preparer))

    def _load_afresh(self) -> tuple[Agent, Settings]:
        for name, path in self._neighbours().items():
            del sys.modules[name]
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        importlib.invalidate_caches()
        return self._load()

    def _neighbours(self) -> dict[str, Path]:
        """The user's own modules, under the agent's folder."""
        libraries = [
            *(Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib")),
            Path(__file__).parents[1],
        ]
        files = {
            name: Path(getattr(module, "__file__", None) or "/") for name, module in [*sys.modules.items()]
        }
        return {
            name: path
            for name, path in files.items()
            if path.suffix == ".py" and path.is_relative_to(self._file.parent) and not name.startswith("__")
            if not any(path.is_relative_to(library) for library in libraries)
        }

    def _note(self, agent: Agent) -> None:
        knowledge = (Path(source).expanduser() for source in agent.knowledge)
        self._watched |= {self._file, *self._neighbours().values(), *knowledge}

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps: dict[Path, tuple[int, int]] = {}
        for watched in self._watched:
            inside = (path for path in watched.rglob("[!.]*") if path.suffix.lower() in KINDS)
            for path in inside if watched.is_dir() else [watched]:
                with suppress(OSError):
                    stamps[path] = (stat := path.stat()).st_mtime_ns, stat.st_size
        return stamps


async def _warm(preparer: Preparer) -> None:
    with suppress(Exception):  # the first call will meet the same fault, and report it
        await preparer.served.warm()
