"""What every scenario shares: the options, the clips, the servers, and taking turns between them."""

import asyncio
import json
import os
import re
import time
import wave
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import urlsplit

import numpy as np
from pydantic import SecretStr
from rich.console import Console

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller, CallFailed, call
from antiphon.bench.corpus import Kind, Sample, load_corpus
from antiphon.bench.launcher import Launcher, Server, System, go_quiet
from antiphon.bench.report import Result, Row, ms
from antiphon.errors import AntiphonError
from antiphon.voice.audio import RATE, to_pcm16

OURS = "antiphon"
INSTRUCTIONS = "You are a helpful voice assistant at a coffee shop. Keep your answers short."

AGENT_FILE = """\
from antiphon import Agent
from antiphon.bench import stand_ins

agent = Agent(instructions={instructions!r}, greeting={greeting!r}, **{models})
"""


class Case(Protocol):
    """What one trial is about: a `Sample`, or a scenario's own record."""

    @property
    def name(self) -> str: ...

    @property
    def synthetic(self) -> bool: ...


C = TypeVar("C", bound=Case)


@dataclass(frozen=True)
class Options:
    corpus: Path | None = None
    urls: tuple[str, ...] = ()
    transports: tuple[str, ...] = ("ws",)
    clips: int | None = None
    stand_ins: bool = False
    baseline: bool = True
    out: Path | None = None
    modes: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()  # one for each URL

    @property
    def url(self) -> str | None:
        return self.urls[0] if self.urls else None

    @property
    def transport(self) -> str:
        return self.transports[0]


class Bench:
    def __init__(self, options: Options, folder: Path, progress: Console) -> None:
        self.options, self.folder, self.progress = options, folder, progress
        self.launcher = Launcher(folder)
        self.results: dict[str, Result] = {}
        self.scenario = ""
        self.interrupted = False
        self._corpus = load_corpus(options.corpus) if options.corpus else {}
        self._calls = self._rounds = 0

    def clips(self, kind: Kind, usual: int | None = None) -> list[Sample]:
        """The corpus's clips of a kind, or else synthetic ones. `--clips` takes an even spread."""
        count = self.options.clips or usual
        clips = self._corpus.get(kind) or synthetic.corpus(kind, count)
        count = min(count or len(clips), len(clips))
        return [clips[index * len(clips) // count] for index in range(count)]

    def system(
        self, name: str = OURS, *, greeting: str | None = None, models: str | None = None, **variables: str
    ) -> System:
        """The bench's agent. `models` names the function in `stand_ins` that gives its models."""
        models = models or ("instant" if self.options.stand_ins else None)
        path = self.folder / f"{name}_agent.py"
        source = AGENT_FILE.format(
            instructions=INSTRUCTIONS, greeting=greeting, models=f"stand_ins.{models}()" if models else "{}"
        )
        path.write_text(source, encoding="utf-8")
        return System(name, path, variables)

    async def servers(self, *systems: System) -> list[Server]:
        """Exactly these systems, up together. With `--url`, that server takes the place of each."""
        if self.options.url:
            return [replace(self._given()[0], name=system.name) for system in systems]
        return await self._launch(*systems)

    async def contenders(self, *beside: System, greeting: str | None = None) -> list[Server]:
        """All that the options put side by side: each mode and URL over each transport, and the peers.

        The first is the one that targets are about. With a `greeting`, they open the call with it.
        """
        options = self.options
        modes = options.modes or (() if options.urls else (OURS,))
        plain = [self._in_mode(mode, mode) for mode in modes]
        # An agent has one greeting, so it takes a second server. The plain one stays up for later trials.
        greeters = [self._in_mode(mode, f"{mode}_asks", greeting) for mode in modes if greeting]
        up = {server.name: server for server in await self._launch(*plain, *greeters, *beside)}
        ours = [replace(up[f"{mode}_asks" if greeting else mode], name=mode) for mode in modes]
        several = len(options.transports) > 1
        return [
            replace(
                server, name=f"{server.name} {transport}" if several else server.name, transport=transport
            )
            for server in ours + self._given()
            for transport in options.transports
        ] + [up[system.name] for system in beside]

    def _in_mode(self, mode: str, name: str, greeting: str | None = None) -> System:
        return self.system(name, greeting=greeting)

    def _given(self) -> list[Server]:
        """The servers at `--url`, named by their addresses if there is more than one system."""
        urls, servers = self.options.urls, []
        for url, variable in zip_longest(urls, self.options.key_variables):
            if variable and not os.environ.get(variable):
                raise AntiphonError(f"--key-env names {variable}, which is not set")
            name = OURS if len(urls) == 1 and not self.options.modes else urlsplit(url).netloc
            name += f" ({len(servers) + 1})" * any(server.name == name for server in servers)
            key = SecretStr(os.environ[variable]) if variable else None
            servers.append(Server(name, url, None, self.options.transport, key))
        return servers

    async def _launch(self, *systems: System) -> list[Server]:
        if self.interrupted:
            return [Server(system.name, "") for system in systems]
        with self.progress.status(f"Starting {', '.join(system.name for system in systems)}"):
            programs = await self.launcher.only(*systems)
        return [Server(program.name, program.url, program, self.options.transport) for program in programs]

    async def trials(
        self, servers: Sequence[Server], cases: Sequence[C], trial: Callable[[Caller, C], Awaitable[Row]]
    ) -> list[Row]:
        """Each case in a fresh call to each server. The order flips every time, so that drift cancels out.

        Ctrl-C ends the trials early, and the scenario reports those that it has.
        """
        rows: list[Row] = []
        began, total = time.monotonic(), len(cases) * len(servers)
        try:
            for index, case in enumerate([] if self.interrupted else cases):
                self._rounds += 1
                for server in servers[:: -1 if index % 2 else 1]:
                    row = {"system": server.name, "clip": case.name, "synthetic": case.synthetic}
                    first = server.process is not None and server.process.calls == 0
                    outcome = await self._trial(server, case, trial)
                    rows.append(row | {"round": self._rounds, "first_call": first} | outcome)
                    left = (time.monotonic() - began) / len(rows) * (total - len(rows))
                    self._note(rows[-1], outcome, f"{index + 1}/{len(cases)} ({left:.0f} s left)")
        except asyncio.CancelledError:
            self.interrupted = True
        return rows

    def _note(self, row: Row, outcome: Row, place: str) -> None:
        brief = " ".join(f"{k}={v!r}" for k, v in outcome.items() if not isinstance(v, dict | None))
        line = f"{self.scenario} {place} {row['system']} [{row['clip']}] {brief}"
        self.progress.print(line, markup=False, soft_wrap=True)
        with (self.folder / "trials.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps({"scenario": self.scenario} | row, default=str), file=file)

    async def _trial(self, server: Server, case: C, trial: Callable[[Caller, C], Awaitable[Row]]) -> Row:
        self._calls += 1
        async with call(server.url, server.transport, server.key) as caller:
            caller.system = server.name
            try:
                # Someone else's agent may greet us unasked.
                if not server.process and await caller.reply_start(0, timeout=1.5):
                    await caller.reply_end(0)
                await caller.listen_until(caller.now + 0.3)
                row = await trial(caller, case)
            except CallFailed as error:
                row = {"failure": str(error)}
        errors = [event.body["error"]["message"] for event in caller.recording.events("error")]
        row |= {"caller_lag_ms": ms(caller.worst_lag), "errors": errors or None}
        if self.options.out:
            name = re.sub(r"[^\w.-]+", "-", server.name)
            _save(caller, self.options.out / f"{self._calls:04}-{self.scenario}-{name}")
        if server.process:
            server.process.calls += 1
            server.process.weigh()
        await go_quiet()
        return row

    async def hear_question(self, caller: Caller, question: str) -> None:
        """Listens to the question that the agent greets us with. Someone else's agent is told to ask it."""
        since = await caller.type(f"Say only this: {question}") if self.options.url else 0
        if not await caller.reply_end(since):
            raise CallFailed("The agent did not ask its question")
        await caller.listen_until(caller.now + 0.3)

    async def let_it_decide(self, caller: Caller, last_sound: float) -> None:
        """Waits until the server has made up its mind about a sound, as far as a caller can tell."""
        await caller.listen_until(last_sound + (4 if self.options.url else 1.2))
        await caller.until(lambda: caller.recording.floor() in ("nobody", "agent"), 6)

    def needs_own_servers(self) -> None:
        if self.options.url:
            raise AntiphonError(f"`{self.scenario}` starts servers of its own, so it cannot take --url")


def _save(caller: Caller, stem: Path) -> None:
    """The call as a stereo file, caller left and agent right, and its events."""
    sides = [side.between(0, caller.now) for side in (caller.recording.said, caller.recording.heard)]
    length = min(map(len, sides))
    with wave.open(f"{stem}.wav", "wb") as file:
        file.setparams((2, 2, RATE, 0, "NONE", ""))
        file.writeframes(to_pcm16(np.column_stack([side[:length] for side in sides])))
    lines = [json.dumps({"arrived": round(event.at, 3)} | event.body) for event in caller.recording.log]
    Path(f"{stem}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
