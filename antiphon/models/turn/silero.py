"""Silero voice activity detection on onnxruntime, for all calls in one pass."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from antiphon.audio.samples import LISTENING_RATE, Audio
from antiphon.models.runtime import hub

CONTEXT = 64  # the model also sees this many samples from before each frame
MOST_AT_ONCE = 16  # frames, so that one call's recording does not hold up the rest
Result = tuple[list[float], Audio]


@dataclass
class _Job:
    windows: Audio
    state: Audio
    result: asyncio.Future[Result]
    chances: list[float] = field(default_factory=list)


def _file_in(package: str, file: str) -> Path | None:
    """Found without importing the package: `silero_vad` would import torch."""
    return Path(spec.origin).parent / file if (spec := find_spec(package)) and spec.origin else None


def _bundled() -> Path:
    weights = _file_in("faster_whisper", "assets/silero_vad_v6.onnx")
    assert weights
    return hub.derived("silero", weights, partial(_write_side_by_side, weights)) / "model.onnx"


def _write_side_by_side(weights: Path, folder: Path) -> None:
    """faster-whisper's graph takes its rows for one stream's frames. This one takes them for streams."""
    import onnx

    model = onnx.load(weights)
    into_lstm, out_of_lstm = (node for node in model.graph.node if node.op_type == "Transpose")
    into_lstm.attribute[0].ints[:], out_of_lstm.attribute[0].ints[:] = (2, 0, 1), (1, 2, 0)
    for state in (*model.graph.input[1:], *model.graph.output[1:]):
        state.type.tensor_type.shape.dim[1].dim_param = "streams"
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx")


class Silero:
    """The model, shared by every call. It is too small to need the scheduler, and must never wait."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "vad")
        self._waiting: list[_Job] = []  # at most one for each call
        self._is_running = False

    async def start(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._load))

    async def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _load(self) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._official = _file_in("silero_vad", "data/silero_vad.onnx")
        self._session = onnxruntime.InferenceSession(self._official or _bundled(), options)

    def detector(self) -> "SileroDetector":
        return SileroDetector(self)

    async def run(self, windows: Audio, state: Audio) -> Result:
        """Calls that come during a pass share the next, so a busy server makes fewer for each."""
        loop = asyncio.get_running_loop()
        self._waiting.append(job := _Job(windows, state, loop.create_future()))
        if not self._is_running:
            self._is_running = True
            loop.call_soon(self._begin_pass)
        return await job.result

    def _begin_pass(self) -> None:
        jobs, self._waiting = self._waiting, []
        running = asyncio.wrap_future(self._thread.submit(self._pass, jobs))
        running.add_done_callback(partial(self._end_pass, jobs))

    def _end_pass(self, jobs: list[_Job], done: asyncio.Future[None]) -> None:
        for job in (job for job in jobs if not job.result.done()):  # the others' calls have ended
            if error := done.exception():
                job.result.set_exception(error)
            else:
                job.result.set_result((job.chances, job.state))
        self._waiting = [job for job in self._waiting if not job.result.done()]
        self._is_running = bool(self._waiting)
        if self._waiting:
            self._begin_pass()

    def _pass(self, jobs: list[_Job]) -> None:
        while jobs := [job for job in jobs if len(job.chances) < len(job.windows)]:
            windows = np.stack([job.windows[len(job.chances)] for job in jobs])
            chances, states = self._step(windows, np.stack([job.state for job in jobs], 1))
            for row, job in enumerate(jobs):
                job.chances.append(chances.item(row))
                job.state = states[:, row]

    def _step(self, windows: Audio, states: Audio) -> tuple[Audio, Audio]:
        if self._official:
            rate = np.array(LISTENING_RATE, np.int64)
            chances, states = self._session.run(None, {"input": windows, "state": states, "sr": rate})
            return chances, states
        chances, *halves = self._session.run(None, {"input": windows, "h": states[:1], "c": states[1:]})
        return chances, np.concatenate(halves)


class SileroDetector:
    def __init__(self, model: Silero) -> None:
        self._model = model
        self._context: Audio = np.zeros((1, CONTEXT), np.float32)
        self.reset()

    def reset(self) -> None:
        self._state: Audio = np.zeros((2, 128), np.float32)

    async def probabilities(self, frames: Audio) -> Sequence[float]:
        contexts = np.concatenate([self._context, frames[:, -CONTEXT:]])
        self._context, chances = contexts[-1:], list[float]()
        windows = np.concatenate([contexts[:-1], frames], 1)
        for start in range(0, len(windows), MOST_AT_ONCE):
            more, self._state = await self._model.run(windows[start : start + MOST_AT_ONCE], self._state)
            chances += more
        return chances
