"""An answer in the model's own voice, for an agent with tools."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from antiphon.models.protocols import Request
from antiphon.reasoning.talker import RoutedAnswer


class VoicedAnswer(RoutedAnswer):
    """The model would say its label aloud. So it is asked for that in text, and then for its words."""

    def spoken_for(self, request: Request) -> Self:
        self.voiced, self._spoken = True, request
        return self

    async def _tokens(self) -> AsyncGenerator[str, None]:
        async with aclosing(super()._tokens()) as written:
            if await anext(written, None) is None:
                return
        async with aclosing(self._stream(self._spoken)) as tokens:
            async for token in tokens:
                if self._claims_too_much("".join(self.pieces) + token):
                    self._delegate()
                    return
                yield token
