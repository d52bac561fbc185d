"""The servers under test, each a process of its own, as a user would start it."""

import asyncio
import os
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from antiphon.bench.links import http
from antiphon.errors import AntiphonError


@dataclass(frozen=True)
class System:
    """One way to set Antiphon up."""

    name: str
    agent_file: Path
    variables: dict[str, str] = field(default_factory=dict)  # laid over the user's own ANTIPHON_* ones


@dataclass
class Server:
    name: str
    url: str
    process: asyncio.subprocess.Process | None = None  # None for a server that someone else started
    ready_seconds: float | None = None
    resident_gb: float | None = None  # the most seen between trials, over the whole process tree
    calls: int = 0

    async def go_quiet(self) -> None:
        """Waits for work left over from the last call, which would slow the next one."""
        if not self.process:
            return
        if self.process.returncode is not None:
            raise AntiphonError(f"The {self.name} server exited with status {self.process.returncode}")
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.process.pid)
            tree = [root, *root.children(recursive=True)]
            self.resident_gb = max(self.resident_gb or 0, sum(p.memory_info().rss for p in tree) / 1e9)
            for _ in range(50):
                before = _cpu_seconds(tree)
                await asyncio.sleep(0.1)
                if _cpu_seconds(tree) - before < 0.025:
                    return

    async def stop(self) -> None:
        if self.process and self.process.returncode is None:
            self.process.terminate()
            try:
                await asyncio.wait_for(self.process.wait(), 10)
            except TimeoutError:
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
                self.process.kill()
                await self.process.wait()


class Launcher:
    """Keeps servers up from one scenario to the next. Their logs and data go in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, Server] = {}
        self.launched: list[Server] = []

    async def only(self, *systems: System) -> list[Server]:
        """Has exactly these systems up. They start one at a time, so that each start is timed alone."""
        for name in self._running.keys() - {system.name for system in systems}:
            await self._running.pop(name).stop()
        return [self._running.get(system.name) or await self._launch(system) for system in systems]

    async def _launch(self, system: System) -> Server:
        port = str(_free_port())
        log = self._folder / f"{system.name}.log"
        variables = os.environ | system.variables | {"ANTIPHON_DATA_DIR": str(self._folder / system.name)}
        command = ["-m", "antiphon", "serve", str(system.agent_file), "--host", "127.0.0.1", "--port", port]
        began = time.monotonic()
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, env=variables, stdout=output, stderr=output
            )
        server = self._running[system.name] = Server(system.name, f"http://127.0.0.1:{port}", process)
        # There is no deadline, because a first run downloads the models.
        while not await asyncio.to_thread(_is_ready, server.url):
            if process.returncode is not None:
                last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise AntiphonError(f"The {system.name} server did not start: {last_words}")
            await asyncio.sleep(0.1)
        server.ready_seconds = time.monotonic() - began
        self.launched.append(server)
        return server


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _is_ready(url: str) -> bool:
    try:
        http.open(url + "/readyz", timeout=2).close()
    except OSError:
        return False
    return True
