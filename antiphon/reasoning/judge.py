"""Narrow questions about meaning. The model sees the case, and nothing else of the call."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from antiphon.language.lexicon import split_words
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request, abilities_of

UNSURE, LIKELY, SURE = 0.5, 0.65, 0.75
DEADLINE = 20.0


@dataclass(frozen=True)
class Test:
    """Each example has a yes or a no, or else a label, which a small model gives far more surely."""

    instructions: str
    examples: tuple[tuple[str, bool | str], ...]

    def request(self, case: str = "", conversation: str = "") -> Request:
        messages = [Message("system", self.instructions)]
        for example, answer in self.examples:
            word = answer if isinstance(answer, str) else "yes" if answer else "no"
            messages += [Message("user", example), Message("assistant", word)]
        return Request((*messages, Message("user", case)), conversation=f"{conversation}/judge")


async def _first_words(model: LanguageModel, request: Request, labels: Collection[str]) -> dict[str, float]:
    """A local model gives the odds of each, and any other its one word. A failure gives none."""
    cache, odds = abilities_of(model).cache, defaultdict[str, float](float)
    try:
        async with asyncio.timeout(DEADLINE):
            chances = await cache.likeliest(request) if cache else [(await complete(model, request), 1.0)]
    except Exception:  # the model may be the user's own object
        return odds
    for text, chance in chances:
        word = "".join(split_words(text)[:1])
        begun = [label for label in labels if cache and label.startswith(word)]  # a token may be part of one
        odds[begun[0] if len(begun) == 1 else word] += chance
    return odds


async def odds_of_yes(model: LanguageModel, request: Request) -> float:
    odds = await _first_words(model, request, ())
    return odds["yes"] / total if (total := odds["yes"] + odds["no"]) else UNSURE


@dataclass(frozen=True)
class Judge:
    model: LanguageModel
    conversation: str

    async def odds(self, test: Test, case: str) -> float:
        return await odds_of_yes(self.model, test.request(case, self.conversation))

    async def labels(self, test: Test, case: str) -> dict[str, float]:
        """The odds of any word, which are 0 if it did not give it."""
        known = {answer for _, answer in test.examples if isinstance(answer, str)}
        return await _first_words(self.model, test.request(case, self.conversation), known)

    async def choice(self, test: Test, case: str, options: Collection[str]) -> str | None:
        """One of the case's own options. It is for a model that takes a grammar."""
        grammar = f"root ::= {' | '.join(json.dumps(it, ensure_ascii=False) for it in options)}"
        chosen = await complete(self.model, replace(test.request(case, self.conversation), grammar=grammar))
        return chosen if chosen in options else None
