"""What every scenario shares: the options, the clips, the servers, and taking turns between them."""

import json
import wave
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from rich.console import Console

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller, CallFailed, call
from antiphon.bench.corpus import Kind, Sample, load_corpus
from antiphon.bench.launcher import Launcher, Server, System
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
    url: str | None = None
    transport: str = "ws"
    clips: int | None = None
    stand_ins: bool = False
    baseline: bool = True
    out: Path | None = None


class Bench:
    def __init__(self, options: Options, folder: Path, progress: Console) -> None:
        self.options, self.folder, self.progress = options, folder, progress
        self.launcher = Launcher(folder)
        self.results: dict[str, Result] = {}
        self.scenario = ""
        self._corpus = load_corpus(options.corpus) if options.corpus else {}
        self._calls = 0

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
        """These systems, up together. With `--url`, that server takes the place of each."""
        if self.options.url:
            return [Server(system.name, self.options.url) for system in systems]
        with self.progress.status(f"Starting {', '.join(system.name for system in systems)}"):
            return await self.launcher.only(*systems)

    async def trials(
        self, servers: Sequence[Server], cases: Sequence[C], trial: Callable[[Caller, C], Awaitable[Row]]
    ) -> list[Row]:
        """Each case in a fresh call to each server. The order flips every time, so that drift cancels out."""
        rows = []
        for index, case in enumerate(cases):
            for server in servers[:: -1 if index % 2 else 1]:
                row = {"system": server.name, "clip": case.name, "synthetic": case.synthetic}
                row["first_call"] = server.process is not None and server.calls == 0
                outcome = await self._trial(server, case, trial)
                rows.append(row | outcome)
                brief = " ".join(f"{k}={v!r}" for k, v in outcome.items() if not isinstance(v, dict | None))
                line = f"{self.scenario} {index + 1}/{len(cases)} {server.name} [{case.name}] {brief}"
                self.progress.print(line, markup=False, soft_wrap=True)
        return rows

    async def _trial(self, server: Server, case: C, trial: Callable[[Caller, C], Awaitable[Row]]) -> Row:
        server.calls += 1
        self._calls += 1
        async with call(server.url, self.options.transport) as caller:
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
            _save(caller, self.options.out / f"{self._calls:04}-{self.scenario}-{server.name}")
        await server.go_quiet()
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
