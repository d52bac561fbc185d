"""Keeps a reply coming when a model refuses, stalls or fails. The rules are in docs/models.md."""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from antiphon.models.llm.continuation import begun, continuing, without_echo
from antiphon.models.llm.quirks import MOST_IMAGES, with_latest_images
from antiphon.models.llm.trimming import Trims, trimmed
from antiphon.models.protocols import (
    Abilities,
    Delta,
    LanguageModel,
    ModelError,
    Request,
    ToolCall,
    abilities_of,
)
from antiphon.models.runtime.failures import WRITING_CALL, CapRefused, ContextFull, CutShort
from antiphon.models.runtime.rota import RETRY_FOR, Attempts, Rota
from antiphon.usage import Usage, count
from antiphon.voice.think_tags import Thinking

CHARACTERS_PER_TOKEN = 4
THINKING_ROOM = 4096  # tokens added to the cap of a model whose thinking has once used it all
COLD_FACTOR = 2  # a fallback has no warm connection or cached prefix, so it gets longer to begin


@dataclass(eq=False)
class _Member:
    """A model, and what its failures have taught us."""

    model: LanguageModel
    trims: Trims = field(default_factory=Trims)
    cap: int | None = None
    thinks: bool = False

    def __str__(self) -> str:
        return str(self.model)


@dataclass
class _Progress:
    """What has been yielded of one reply, by any model."""

    said: str = ""
    called_tool: bool = False
    continued: bool = False

    def add(self, delta: Delta) -> None:
        if isinstance(delta, str):
            self.said += delta
        elif isinstance(delta, ToolCall):
            self.called_tool = True


class Resilient:
    """Several models as one, in order of preference. Errors name each model by its `str`."""

    def __init__(
        self,
        models: Sequence[LanguageModel],
        *,
        first_token_timeout: float,
        gap_timeout: float,
        max_tokens: int | None = None,
    ) -> None:
        """`max_tokens` is the user's cap, which takes the place of ours and is never passed."""
        self._members = [_Member(model) for model in models]
        self._rota, self._max_tokens = Rota(self._members), max_tokens
        self._first_token_timeout = math.inf if self.abilities.queues else first_token_timeout
        self._gap_timeout = math.inf if self.abilities.queues else gap_timeout

    @property
    def abilities(self) -> Abilities:
        return abilities_of(self._members[0].model)

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        progress, attempts = _Progress(), Attempts(self._rota, min(RETRY_FOR, self._first_token_timeout))
        async for member in attempts:
            patience = self._first_token_timeout * (1 if member is self._members[0] else COLD_FACTOR)
            try:
                async with aclosing(self._mended(member, request, progress, patience)) as deltas:
                    async for delta in deltas:
                        yield delta
            except ModelError as error:
                attempts.failed(member, error, its_fault=not isinstance(error, ContextFull))
                if progress.called_tool:
                    return  # Asking again could repeat the call. Its result brings the next request.
                if request.grammar and progress.said:
                    break  # A grammar can only be followed from its start.
            else:
                attempts.succeeded(member)
                return
        raise ModelError(f"No model could answer ({attempts.causes}).")

    async def _mended(
        self, member: _Member, request: Request, progress: _Progress, patience: float
    ) -> AsyncGenerator[Delta, None]:
        """One model's part of the reply, asked for again while its failures can be mended."""
        cut = member.trims.recall(request)
        messages = with_latest_images(request.messages, MOST_IMAGES * abilities_of(member.model).sees)
        cap_refused = False
        while True:
            max_tokens = self._max_tokens or request.max_tokens + THINKING_ROOM * member.thinks
            attempt = replace(
                request,
                messages=continuing(trimmed(messages, cut), progress.said),
                usage=Usage(),
                max_tokens=min(max_tokens, member.cap or max_tokens),
            )
            timed = _with_deadlines(_counted(member.model, attempt), patience, self._gap_timeout)
            try:
                async with aclosing(without_echo(timed, begun(attempt.messages))) as deltas:
                    async for delta in deltas:
                        progress.add(delta)
                        yield delta
                return
            except CutShort:
                if progress.called_tool or request.grammar:
                    return
                if progress.said.strip():
                    if progress.continued or self._max_tokens:
                        return
                    progress.continued = True
                elif self._max_tokens or max_tokens > request.max_tokens:
                    raise ModelError(
                        f"it used all of {attempt.max_tokens} tokens before it answered"
                    ) from None
                else:
                    member.thinks = True
            except CapRefused as refusal:
                if cap_refused or not 0 < refusal.cap < attempt.max_tokens:
                    raise
                cap_refused, member.cap = True, refusal.cap
            except ContextFull:
                cannot_resume = progress.called_tool or (request.grammar and progress.said)
                if cannot_resume or (deeper := member.trims.deepen(request, cut)) is None:
                    raise
                cut = deeper


async def _counted(model: LanguageModel, request: Request) -> AsyncGenerator[Delta, None]:
    """A request that is refused costs nothing. One that we cut off has cost its prompt."""
    written, is_refused = 0, False
    try:
        async with aclosing(model.stream(request)) as deltas:
            async for delta in deltas:
                text = delta.text if isinstance(delta, Thinking) else getattr(delta, "arguments", delta)
                written += len(text) if isinstance(text, str) else 0
                yield delta
    except ModelError as error:
        is_refused = not (written or isinstance(error, CutShort))
        raise
    finally:
        usage = request.usage
        if not usage.input_tokens:
            read = sum(len(message.content) for message in request.messages)
            read += sum(len(f"{tool.description}{tool.parameters}") for tool in request.tools)
            usage.input_tokens = usage.estimated_tokens = math.ceil(read / CHARACTERS_PER_TOKEN)
        if not usage.output_tokens:
            usage.output_tokens = math.ceil(written / CHARACTERS_PER_TOKEN)
            usage.estimated_tokens += usage.output_tokens
        if not is_refused:
            count(model, **usage.amounts)


async def _with_deadlines(
    deltas: AsyncGenerator[Delta, None], first: float, gap: float
) -> AsyncGenerator[Delta, None]:
    """Counts only time spent waiting for the model, and not the time that the reader takes."""
    now = asyncio.get_running_loop().time
    left, complaint = first, f"no first token in {first:g} s"
    async with aclosing(deltas):
        while True:
            asked = now()
            try:
                async with asyncio.timeout(None if left == math.inf else left):
                    delta = await anext(deltas)
            except StopAsyncIteration:
                return
            except TimeoutError:
                raise ModelError(complaint) from None
            if isinstance(delta, str) and not delta.strip():
                left -= now() - asked
            else:
                left, complaint = gap, f"stalled for {gap:g} s"
            if delta != WRITING_CALL:
                yield delta
