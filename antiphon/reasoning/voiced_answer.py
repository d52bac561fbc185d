"""An answer in the model's own voice, for an agent with tools."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from antiphon.models.protocols import Request
from antiphon.reasoning.answers import RoutedAnswer


class VoicedAnswer(RoutedAnswer):
    """The model would say its label aloud. So it is asked for that in text, and then for its words."""

    def spoken_for(self, request: Request) -> Self:
        self.voiced, self._spoken = True, request
        return self

    async def _own_words(self, request: Request) -> AsyncGenerator[str, None]:
        async with aclosing(super()._own_words(request)) as written:
            if await anext(written, None) is None:
                return
        async with aclosing(self._stream(await self._talker.informed(self._spoken))) as tokens:
            async for token in tokens:
                yield token
