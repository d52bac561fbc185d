"""Finding passages, by meaning and by their rarer words."""

import asyncio
import sqlite3
from typing import Self

import numpy as np

from antiphon.language.lexicon import split_words
from antiphon.models.protocols import Embedder
from antiphon.reasoning.knowledge.passages import Passage, Sources, read_passages
from antiphon.reasoning.vocabulary import terms_in

MOST_FOUND, MOST_CHARACTERS = 4, 640
WORDS_WEIGHT, SURE_BM25 = 0.2, 6.0  # what a match of words can add to the cosine, and from which score
LEAST_SCORE, LEAST_SHARE = 0.33, 0.7  # the second is of the best passage's score
MOST_WORDS = 64


class Index:
    def __init__(self, passages: list[Passage], embedder: Embedder) -> None:
        self._passages, self._embedder = passages, embedder
        self.terms = terms_in(passage.text for passage in passages)
        self._vectors = np.zeros((0, 0), np.float32)
        self._lock = asyncio.Lock()
        self._words = sqlite3.connect(":memory:", check_same_thread=False)
        self._words.execute("CREATE VIRTUAL TABLE passages USING fts5(text, tokenize='porter unicode61')")
        rows = enumerate(passage.text for passage in passages)
        self._words.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", rows)

    @classmethod
    async def of(cls, sources: Sources, embedder: Embedder, earlier: "Index | None" = None) -> Self:
        """A passage that is also in the `earlier` index is not embedded again."""
        index = await asyncio.to_thread(lambda: cls(read_passages(sources), embedder))
        known = (
            {p.text: row for p, row in zip(earlier._passages, earlier._vectors, strict=True)}
            if earlier
            else {}
        )
        if new := [passage.text for passage in index._passages if passage.text not in known]:
            known |= zip(new, await embedder.embed(new), strict=True)
        index._vectors = np.stack([known[passage.text] for passage in index._passages])
        return index

    def __del__(self) -> None:
        self._words.close()

    async def search(self, words: str) -> list[Passage]:
        """The best first; none if nothing bears on the words."""
        ranked, found = await self.nearest(words, MOST_FOUND), list[Passage]()
        least = max(LEAST_SCORE, LEAST_SHARE * max(ranked.values()))
        for passage, score in ranked.items():
            fits = sum(len(each.text) for each in [*found, passage]) <= MOST_CHARACTERS
            if score >= least and (fits or not found):
                found.append(passage)
        return found

    async def nearest(self, words: str, count: int) -> dict[Passage, float]:
        """With their scores, the best first, however little they bear on the words."""
        [vector] = await self._embedder.embed([words])
        async with self._lock:
            return await asyncio.to_thread(self._best, words, self._vectors @ vector, count)

    def _best(self, words: str, scores: np.ndarray, count: int) -> dict[Passage, float]:
        terms = " OR ".join(f'"{word}"' for word in split_words(words)[-MOST_WORDS:]) or '""'
        query = "SELECT rowid, -rank FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT 50"
        for row, bm25 in self._words.execute(query, [terms]).fetchall():
            scores[row] += WORDS_WEIGHT * min(1, bm25 / SURE_BM25)
        return {self._passages[row]: float(scores[row]) for row in np.argsort(-scores)[:count]}
