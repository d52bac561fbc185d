"""What every scenario shares: the options, the clips, the servers, and taking turns between them."""

import asyncio
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import quote, urlsplit

import numpy as np
import psutil
from pydantic import SecretStr
from rich.console import Console

from antiphon.audio.samples import to_pcm16
from antiphon.audio.wav import wav_header
from antiphon.bench import synthetic
from antiphon.bench.caller import Caller, CallFailed, call
from antiphon.bench.corpus import Kind, Sample, load_corpus
from antiphon.bench.launcher import Launcher, Server, System, cpu_seconds, go_quiet
from antiphon.bench.modes import in_mode
from antiphon.bench.peers.lineup import PEERS, Lineup
from antiphon.bench.report import Result
from antiphon.bench.stats import Row, ms
from antiphon.errors import AntiphonError
from antiphon.settings import load_settings

OURS = "antiphon"
INSTRUCTIONS = "You are a helpful voice assistant at a coffee shop. Keep your answers short."
PROVIDER = System(
    "provider",
    command=(sys.executable, "-m", "uvicorn", "--factory", "antiphon.bench.provider:make_app"),
    variables={
        "UVICORN_ACCESS_LOG": "false",
        "UVICORN_WS_PER_MESSAGE_DEFLATE": "false",
        "UVICORN_HOST": "127.0.0.1",
        "UVICORN_PORT": "{port}",
    },
)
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
    transports: tuple[str, ...] = ()
    clips: int | None = None
    stand_ins: bool = False
    baseline: bool = True
    out: Path | None = None
    modes: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()  # one for each URL
    calls: int | None = None
    without: tuple[str, ...] = ()

    @property
    def url(self) -> str | None:
        return self.urls[0] if self.urls else None

    @property
    def transport(self) -> str:
        return self.transports[0] if self.transports else "ws"


class Bench:
    def __init__(self, options: Options, folder: Path, progress: Console) -> None:
        self.options, self.folder, self.progress = options, folder, progress
        self.launcher = Launcher(folder)
        self.lineup = Lineup(options.peers, folder, INSTRUCTIONS)
        self.results: dict[str, Result] = {}
        self.scenario = ""
        self.interrupted = False
        has_dialogues = options.corpus and (options.corpus / "schema.json").exists()
        self._corpus = load_corpus(options.corpus) if options.corpus and not has_dialogues else {}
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
        return self.agent_system(name, _agent_source(greeting, models), **variables)

    def agent_system(self, name: str, source: str, **variables: str) -> System:
        """The agent that this Python source defines."""
        # A server stays up while its system is the same, so another greeting needs another file.
        path = self.folder / f"{name}_{zlib.crc32(source.encode()):08x}_agent.py"
        path.write_text(source, encoding="utf-8")
        return System(name, path, variables)

    def hosted_system(self, name: str, asr: str, **variables: str) -> System:
        """The bench's agent with every model at the stand-in provider."""
        for role, model in {"ASR": asr, "TALKER": "openai:stand-in", "TTS": "cartesia:stand-in"}.items():
            variables |= {f"ANTIPHON_{role}": model, f"ANTIPHON_{role}_URL": "{upstream}/hosted"}
            variables[f"ANTIPHON_{role}_KEY"] = "none"  # the user's is for the user's URL
        return replace(self.agent_system(name, _agent_source(), **variables), upstream=PROVIDER)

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
        peers = await self.peers(PROVIDER if options.stand_ins else None, "/instant")
        up = {server.name: server for server in await self._launch(*plain, *greeters, *beside, *peers)}
        ours = [replace(up[f"{mode}_asks" if greeting else mode], name=mode) for mode in modes]
        transports, query = options.transports or ("ws",), f"?greeting={quote(greeting)}" if greeting else ""
        return [
            *(
                replace(server, name=server.name + f" {way}" * (len(transports) > 1), transport=way)
                for server in ours + self._given()
                for way in transports
            ),
            *(up[system.name] for system in beside),
            *(replace(up[peer.name], url=up[peer.name].url + query) for peer in peers),
        ]

    async def peers(self, provider: System | None, path: str, *, asr: bool = True) -> list[System]:
        with self.progress.status("Preparing the peers. The first time, this installs them"):
            return await self.lineup.systems(provider, path, asr)

    def _in_mode(self, mode: str, name: str, greeting: str | None = None) -> System:
        system = self.system(name, greeting=greeting)
        return system if mode == OURS else in_mode(mode, system)

    def _given(self) -> list[Server]:
        """The servers at `--url`, named by their addresses if there is more than one system."""
        urls, servers = self.options.urls, list[Server]()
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
        new = [system.name for system in systems if system.name not in self.launcher.running]
        with self.progress.status(f"Starting {', '.join(new)}"):
            programs = await self.launcher.only(*systems)
        servers, key = list[Server](), load_settings({}).api_key
        for program in programs:
            name = program.system.name
            peer = name in PEERS
            servers.append(
                Server(name, program.url, program, "ws" if peer else self.options.transport, key, peer)
            )
            if peer and not program.calls:
                # Antiphon caches its prompt as it starts. A peer gets one call that is not counted.
                async with call(program.url) as caller:
                    await caller.reply_start(caller.say(synthetic.spoken("Hello, are you open?"))[1], 120)
                program.calls += 1
        await go_quiet()
        return servers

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
                    row: Row = {"system": server.name, "clip": case.name, "synthetic": case.synthetic}
                    first = server.process is not None and server.process.calls == 0
                    waiting = _waiting(servers, server)
                    idled, since = cpu_seconds(waiting), time.monotonic()
                    try:
                        outcome = await self._trial(server, case, trial)
                    except CallFailed as error:
                        if not index:  # it has never been reached, so its address or key is wrong
                            raise CallFailed(f"{server.name}: {error}") from error
                        outcome = {"failure": str(error)}
                    row["waiting_cpu"] = round((cpu_seconds(waiting) - idled) / (time.monotonic() - since), 4)
                    rows.append(row | {"round": self._rounds, "first_call": first} | outcome)
                    left = (time.monotonic() - began) / len(rows) * (total - len(rows))
                    self._note(rows[-1], outcome, f"{index + 1}/{len(cases)} ({left:.0f} s left)")
        except asyncio.CancelledError:
            self.interrupted = True
        return rows

    async def contest(
        self, cases: Sequence[C], trial: Callable[[Caller, C], Awaitable[Row]], *, question: str | None = None
    ) -> list[Row]:
        """Trials of all the contenders. With a `question`, each trial begins once the agent has asked it."""

        async def answer(caller: Caller, case: C) -> Row:
            if question:
                await self._hear_question(caller, question)
            return await trial(caller, case)

        return await self.trials(await self.contenders(greeting=question), cases, answer)

    def _note(self, row: Row, outcome: Row, place: str) -> None:
        brief = " ".join(f"{k}={v!r}" for k, v in outcome.items() if not isinstance(v, dict | None))
        line = f"{self.scenario} {place} {row['system']} [{row['clip']}] {brief}"
        self.progress.print(line, markup=False, soft_wrap=True)
        with (self.folder / "trials.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps({"scenario": self.scenario} | row, default=str), file=file)

    async def _trial(self, server: Server, case: C, trial: Callable[[Caller, C], Awaitable[Row]]) -> Row:
        self._calls += 1
        async with call(server.url, server.transport, server.key) as caller:
            caller.system, caller.calls_peer = server.name, server.peer
            try:
                if not server.process and not caller.recording.is_antiphon():
                    await caller.instruct(INSTRUCTIONS)
                # Someone else's agent may greet us unasked.
                if not server.process and await caller.reply_start(0, timeout=1.5):
                    await caller.reply_end(0)
                await caller.listen_until(caller.now + 0.3)
                row = await trial(caller, case)
            except CallFailed as error:
                row = {"failure": str(error)}
        errors = [event.body["error"].get("message") for event in caller.recording.events("error")]
        row |= {"caller_lag_ms": ms(caller.worst_lag), "errors": errors or None}
        if self.options.out:
            name = re.sub(r"[^\w.-]+", "-", server.name)
            _save(caller, self.options.out / f"{self._calls:04}-{self.scenario}-{name}")
        if server.process:
            server.process.calls += 1
            server.process.weigh()
        await go_quiet()
        return row

    async def _hear_question(self, caller: Caller, question: str) -> None:
        """Listens to the question that the agent greets us with. Someone else's agent is told to ask it."""
        since = await caller.type(f"Say only this: {question}") if self._is_given(caller) else 0
        if not await caller.reply_end(since):
            raise CallFailed("The agent did not ask its question")
        await caller.listen_until(caller.now + 0.3)

    async def let_it_decide(self, caller: Caller, last_sound: float) -> None:
        """Waits until the server has made up its mind about a sound, as far as a caller can tell."""
        await caller.listen_until(last_sound + (4 if self._is_given(caller) else 1.2))
        await caller.until(lambda: caller.recording.floor() in ("nobody", "agent"), 6)

    def _is_given(self, caller: Caller) -> bool:
        own = caller.calls_peer or caller.system.partition(" ")[0] in self.options.modes
        return bool(self.options.urls) and not own

    def needs_own_servers(self) -> None:
        if self.options.url:
            raise AntiphonError(f"`{self.scenario}` starts servers of its own, so it cannot take --url")


def _agent_source(greeting: str | None = None, models: str | None = None) -> str:
    given = f"stand_ins.{models}()" if models else "{}"
    return AGENT_FILE.format(instructions=INSTRUCTIONS, greeting=greeting, models=given)


def _waiting(servers: Sequence[Server], busy: Server) -> list[psutil.Process]:
    """The processes of the systems whose turn it is not."""
    programs = {server.url: server.process for server in servers if server.process is not busy.process}
    return [process for program in programs.values() if program for process in program.tree()]


def _save(caller: Caller, stem: Path) -> None:
    """The call as a stereo file, caller left and agent right, and its events."""
    sides = [side.between(0, caller.now) for side in (caller.recording.said, caller.recording.heard)]
    length = min(map(len, sides))
    pcm = to_pcm16(np.column_stack([side[:length] for side in sides]))
    Path(f"{stem}.wav").write_bytes(wav_header(len(pcm), channels=2) + pcm)
    lines = [json.dumps({"arrived": round(event.at, 3)} | event.body) for event in caller.recording.log]
    Path(f"{stem}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
