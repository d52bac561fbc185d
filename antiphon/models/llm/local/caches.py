"""The sequences that the engine remembers. Each starts from the longest prefix that any other has read."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from antiphon.models.llm.local.network import Cache
from antiphon.models.llm.local.orders import SHARED
from antiphon.models.llm.local.shape import Shape

MOST_BYTES = 1.5e9  # over all sequences, beyond which the longest idle ones are forgotten
MOST_SEQUENCES = 64
MOST_FILES = 24
MOST_SPARE = 2  # memory that has been used before costs no page faults in mid-turn


class Caches:
    def __init__(self, shape: Shape, context: int, folder: Path) -> None:
        self._shape, self._context, self._folder = shape, context, folder
        self._named: dict[str, Cache] = {}  # the latest used is last
        self._spare: list[Cache] = []

    def for_prompt(self, name: str, tokens: list[int], busy: Collection[str]) -> Cache:
        cache = self._named.pop(name) if name in self._named else self._fresh()
        self._named[name] = cache
        best = max(self._named.values(), key=lambda other: (other.shared_with(tokens), other is cache))
        if best is not cache:
            known, count = cache.shared_with(tokens), best.shared_with(tokens)
            cache.rewind(known)
            cache.first(count)[..., known:, :] = best.first(count)[..., known:, :]
            cache.tokens = tokens[:count]
        idle = [other for other in self._named if other != name and other not in busy]
        for other in sorted(idle, key=lambda other: other.startswith(SHARED)):
            size = sum(cache.first(len(cache.tokens)).nbytes for cache in self._named.values())
            if size > MOST_BYTES or len(self._named) > MOST_SEQUENCES:
                del self._named[other]
        return cache

    def release(self, conversation: str, busy: Collection[str]) -> None:
        for name in [name for name in self._named if name.startswith(conversation)]:
            cache = self._named.pop(name)
            if name not in busy and len(self._spare) < MOST_SPARE and len(cache.tokens) < self._context // 4:
                cache.rewind(0)
                self._spare.append(cache)

    def _fresh(self) -> Cache:
        return self._spare.pop() if self._spare else Cache(self._shape, self._context)

    def load(self, cache: Cache, tokens: list[int]) -> bool:
        try:
            cache.first(len(tokens))[...] = np.load(path := self._path(tokens), mmap_mode="r")
            path.touch()
        except (OSError, ValueError, EOFError):
            return False
        cache.tokens, cache.logits = list(tokens), {}
        return True

    def save(self, cache: Cache, tokens: list[int]) -> None:
        with suppress(OSError):  # a full or read-only disk costs only a slower start
            self._folder.mkdir(mode=0o700, exist_ok=True)
            np.save(partial := self._folder / f"{os.getpid()}.npy", cache.first(len(tokens)))
            partial.replace(self._path(tokens))
            for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MOST_FILES]:
                old.unlink()

    def _path(self, tokens: list[int]) -> Path:
        return self._folder / f"{hashlib.sha256(str(tokens).encode()).hexdigest()[:32]}.npy"
