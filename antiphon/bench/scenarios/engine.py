"""`engine`: the int8 engine beside llama.cpp, for speed, and beside the float model, for truth."""

import asyncio
import time
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from antiphon.bench import dialogue_set
from antiphon.bench.float_llm import Floats, divergence, float_logits
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result
from antiphon.bench.stand_ins import LONG_QUESTION
from antiphon.bench.stats import Row, percentile, where
from antiphon.errors import AntiphonError
from antiphon.models.llm.local.model import CHECKPOINT, LocalModel
from antiphon.models.protocols import Message, Request
from antiphon.models.runtime import hub
from antiphon.models.runtime.failures import CutShort
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.runtime.worker import usable_cores
from antiphon.settings import load_settings

TEXTS, LENGTH, WRITTEN = 10, 200, 48
ENGINES = {"int8": {}, "int8, no drafts": {"llm_drafts": False}, "llama.cpp": {"onnx_llm": False}}


async def engine(bench: Bench) -> Result:
    from antiphon.models.llm.local.prompts import Prompts
    from antiphon.models.llm.local.shape import Shape

    await bench.launcher.only()
    kind, _, name = load_settings({}).talker.partition(":")
    if kind != "local" or not bench.options.corpus:
        raise AntiphonError("`engine` needs a local talker, and a --corpus of dialogues")
    source = hub.local_path(name) or await asyncio.to_thread(hub.download_matching, name, CHECKPOINT)
    prompts = Prompts(source, Shape.of(source).vocabulary)
    talks = [dialogue.messages for dialogue in dialogue_set.load(bench.options.corpus)]
    talks = [talk for talk in talks if len(prompts.open(talk)) >= LENGTH]
    talks = talks[:: max(len(talks) // TEXTS, 1)][:TEXTS]
    rows = await _rates(
        name, [(talk, len(prompts.closed(talk[:-1]))) for talk in talks[: bench.options.clips]]
    )
    with bench.progress.status("Running the float model"):
        q4, int8 = await asyncio.to_thread(
            _divergences, source, [prompts.open(talk)[:LENGTH] for talk in talks]
        )
    figures = [Figure("Divergence from float: Q4_0's weights", q4), Figure("  int8", int8, at_most=q4)]
    for rate, least in ("reading", 2), ("writing", 0.9):
        rates = {system: percentile(where(rows, system=system), rate) or 0 for system in ENGINES}
        figures += [Figure(f"Tokens a second, {rate}: {system}", value) for system, value in rates.items()]
        figures.append(Figure("  int8 over llama.cpp", rates["int8"] / rates["llama.cpp"], at_least=least))
    note = f"Divergence is Kullback and Leibler's, over {len(talks) * LENGTH} tokens. Q4_0's is simulated."
    return Result(figures, rows, [note])


async def _rates(name: str, talks: list[tuple[list[tuple[str, str]], int]]) -> list[Row]:
    rows = []
    async with AsyncExitStack() as exits:
        models = {key: LocalModel(name, Scheduler(), load_settings(own)) for key, own in ENGINES.items()}
        for model in models.values():
            exits.push_async_callback(model.close)
            await model.start()
        for index, (talk, size) in enumerate(talks):
            messages = tuple(
                Message("user" if role == "user" else "assistant", text) for role, text in talk[:-1]
            )
            question = Message("user", f"{LONG_QUESTION} Begin with a word on {talk[0][1]!r}")
            for system, model in [*models.items()][:: -1 if index % 2 else 1]:
                began, (_, read) = time.monotonic(), await _write(model, messages, 1)
                first, last = await _write(model, (question,), WRITTEN)
                rates = {"reading": size / (read - began), "writing": (WRITTEN - 1) / (last - first)}
                rows.append({"system": system, "synthetic": False} | rates)
    return rows


async def _write(model: LocalModel, messages: tuple[Message, ...], count: int) -> tuple[float, float]:
    """When its first and last tokens came. The grammar keeps it from stopping early."""
    times = []
    request = Request(messages, max_tokens=count, grammar=r'root ::= [^\t]+ "\t" [^\t]{999}')
    with suppress(CutShort):
        async with aclosing(model.stream(request)) as deltas:
            async for _ in deltas:
                times.append(time.monotonic())
    return times[0], times[-1]


def _divergences(source: Path, texts: list[list[int]]) -> tuple[float, float]:
    from gguf import GGMLQuantizationType, quants

    from antiphon.models.llm.local.convert_int8 import convert_int8
    from antiphon.models.llm.local.network import Cache, Network, Reading

    def as_q4(matrix: Floats) -> Floats:
        return quants.dequantize(
            quants.quantize(matrix, GGMLQuantizationType.Q4_0), GGMLQuantizationType.Q4_0
        )

    exact = float_logits(source, texts)
    q4 = divergence(exact, float_logits(source, texts, as_q4))
    with TemporaryDirectory() as folder:
        convert_int8(source, Path(folder), 1)
        network, logits = Network(Path(folder), LENGTH, usable_cores()), list[Floats]()
        for text in texts:
            network.read([Reading(cache := Cache(network.shape, LENGTH), text, range(1, LENGTH + 1))])
            logits += cache.logits.values()
    return q4, divergence(exact, np.array(logits))
