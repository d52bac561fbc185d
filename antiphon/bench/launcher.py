"""The systems under test, each a process of its own, as a user would start it."""

import asyncio
import os
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from pydantic import SecretStr

from antiphon.bench.links import MakeLink, http
from antiphon.errors import AntiphonError


@dataclass(frozen=True)
class System:
    """One way to set Antiphon up, or another program that answers `GET /readyz` once it is ready.

    In `variables` and `command`, `{port}` is the port to listen on and `{upstream}` the upstream's URL.
    """

    name: str
    agent_file: Path | None = None
    variables: dict[str, str] = field(default_factory=dict)  # laid over the user's own
    command: tuple[str, ...] = ()  # in place of `antiphon serve`
    upstream: "System | None" = None  # what it calls, which is started first


@dataclass
class Program:
    """A system that is running."""

    system: System
    url: str
    child: asyncio.subprocess.Process
    ready_seconds: float | None = None
    resident_gb: float = 0.0  # the most seen between trials, over the whole process tree
    calls: int = 0

    def tree(self) -> list[psutil.Process]:
        if self.child.returncode is not None:
            raise AntiphonError(f"The {self.system.name} server has exited ({self.child.returncode})")
        root = psutil.Process(self.child.pid)
        return [root, *root.children(recursive=True)]

    def resident_bytes(self) -> int:
        return sum(process.memory_info().rss for process in self.tree())

    def weigh(self) -> float:
        with suppress(psutil.NoSuchProcess):
            self.resident_gb = max(self.resident_gb, self.resident_bytes() / 1e9)
        return self.resident_gb

    async def stop(self) -> None:
        if self.child.returncode is None:
            self.child.terminate()
            try:
                await asyncio.wait_for(self.child.wait(), 10)
            except TimeoutError:
                for process in self.tree():
                    process.kill()
                await self.child.wait()


@dataclass(frozen=True)
class Server:
    """What a trial calls, under the name that its rows get."""

    name: str
    url: str
    process: Program | None = None  # None for a server that someone else started
    transport: str | MakeLink = "ws"
    key: SecretStr | None = None
    peer: bool = False


class Launcher:
    """Keeps programs up from one scenario to the next. Their logs and data go in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.running: dict[str, Program] = {}
        self.launched: list[Program] = []

    async def only(self, *systems: System) -> list[Program]:
        """Has exactly these systems up. They start one at a time, so that each start is timed alone."""
        wanted = [*systems, *(system.upstream for system in systems)]
        unwanted = [name for name, program in self.running.items() if program.system not in wanted]
        await asyncio.gather(*(self.running.pop(name).stop() for name in unwanted))
        return [await self._up(system) for system in systems]

    async def _up(self, system: System) -> Program:
        if system.name in self.running:
            return self.running[system.name]
        upstream = (await self._up(system.upstream)).url if system.upstream else ""
        port = str(free_port())

        def filled(text: str) -> str:
            return text.replace("{port}", port).replace("{upstream}", upstream)

        serve = ("-m", "antiphon", "serve", str(system.agent_file), "--host", "127.0.0.1", "--port", port)
        command = map(filled, system.command or (sys.executable, *serve))
        variables = os.environ | {name: filled(value) for name, value in system.variables.items()}
        variables["ANTIPHON_DATA_DIR"] = str(self._folder / system.name)
        log = self._folder / f"{system.name}.log"
        began = time.monotonic()
        with log.open("wb") as output:
            child = await asyncio.create_subprocess_exec(
                *command, env=variables, stdout=output, stderr=output
            )
        program = self.running[system.name] = Program(system, f"http://127.0.0.1:{port}", child)
        # There is no deadline, because a first run downloads the models.
        while not await asyncio.to_thread(_is_ready, program.url):
            if child.returncode is not None:
                last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise AntiphonError(f"The {system.name} server did not start: {last_words}")
            await asyncio.sleep(0.1)
        program.ready_seconds = time.monotonic() - began
        self.launched.append(program)
        return program


async def go_quiet() -> None:
    """Waits until all that we started has finished the last call's work, which would slow the next one."""
    children = psutil.Process().children(recursive=True)
    for _ in range(100 if children else 0):
        before = cpu_seconds(children)
        await asyncio.sleep(0.08)
        if cpu_seconds(children) - before < 0.025:
            return


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _is_ready(url: str) -> bool:
    try:
        http.open(url + "/readyz", timeout=2).close()
    except OSError:
        return False
    return True
