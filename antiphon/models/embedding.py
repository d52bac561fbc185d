"""Sentence vectors from MiniLM, for finding passages. It is small enough to run in a thread."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antiphon.models.runtime import hub
from antiphon.threads import in_own_thread

Vectors = NDArray[np.float32]
WEIGHTS, LONGEST = "onnx/model.onnx", 256  # tokens


def fetch_embedder(name: str) -> Path:
    if path := hub.local_path(name):
        return path
    hub.download(name, WEIGHTS)
    return hub.download(name, "tokenizer.json").parent


class MiniLM:
    def __init__(self, name: str) -> None:
        self._name = name

    async def start(self) -> None:
        await in_own_thread(self._load)

    async def close(self) -> None:
        pass

    def _load(self) -> None:
        from tokenizers import Tokenizer

        from antiphon.models.runtime.onnx_session import open_session, session_options

        folder = fetch_embedder(self._name)
        self._session = open_session(folder / WEIGHTS, session_options(1))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(LONGEST)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of length one for each text."""
        return np.array([await asyncio.to_thread(self._embed, text) for text in texts])

    def _embed(self, text: str) -> Vectors:
        tokens = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids])
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": 0 * tokens}
        inputs = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        mean: Vectors = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)
