"""What the adapters for hosted language models share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property

from antiphon.models.llm.portable import own_name, portable
from antiphon.models.llm.quirks import Quirk, revealed_by, suited
from antiphon.models.protocols import Delta, ModelError, Request, ToolCall
from antiphon.models.runtime.endpoint import Endpoint

log = logging.getLogger(__name__)


class HostedModel(ABC):
    _endpoint: Endpoint

    @cached_property
    def quirks(self) -> set[Quirk]:
        return set()

    @abstractmethod
    def _ask(self, request: Request) -> AsyncGenerator[Delta, None]:
        """One request. A reply that reaches its cap ends in `CutShort`."""

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        while True:
            known, has_begun = {*self.quirks}, False  # another call may learn the same meanwhile
            try:
                async with aclosing(
                    self._ask(portable(suited(request, known), self._endpoint.url))
                ) as deltas:
                    async for delta in deltas:
                        has_begun = True
                        if isinstance(delta, ToolCall):
                            delta = replace(delta, name=own_name(delta.name, request.tools))
                        yield delta
                return
            except ModelError as refusal:
                if has_begun or not (quirk := revealed_by(str(refusal))) or quirk in known:
                    raise
                log.info("%s is asked in another way from now on: %s", self, refusal)
                self.quirks.add(quirk)
