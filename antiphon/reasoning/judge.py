"""Yes-or-no questions about meaning. The model sees the case, and nothing else of the call."""

import asyncio
from dataclasses import dataclass

from antiphon.language.lexicon import split_words
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request, abilities_of

UNSURE = 0.5
DEADLINE = 20.0


@dataclass(frozen=True)
class Test:
    instructions: str
    examples: tuple[tuple[str, bool], ...]

    def request(self, case: str = "", conversation: str = "") -> Request:
        messages = [Message("system", self.instructions)]
        for example, passes in self.examples:
            messages += [Message("user", example), Message("assistant", "yes" if passes else "no")]
        return Request((*messages, Message("user", case)), conversation=f"{conversation}/judge")


async def odds_of_yes(model: LanguageModel, request: Request) -> float:
    """A local model gives its odds, and any other its word. A failure is a doubt."""
    try:
        async with asyncio.timeout(DEADLINE):
            cache = abilities_of(model).cache
            chances = await cache.likeliest(request) if cache else [(await complete(model, request), 1.0)]
    except Exception:  # the model may be the user's own object
        return UNSURE
    yes, no = (sum(p for text, p in chances if split_words(text)[:1] == [word]) for word in ("yes", "no"))
    return yes / (yes + no) if yes + no else UNSURE


@dataclass(frozen=True)
class Judge:
    model: LanguageModel
    conversation: str

    async def odds(self, test: Test, case: str) -> float:
        return await odds_of_yes(self.model, test.request(case, self.conversation))
