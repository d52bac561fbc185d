"""What a call uses of each model. Models are shared, so the call in hand is known by a context variable."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, fields
from typing import Self


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # this and the next four are parts of those two
    audio_input_tokens: int = 0
    audio_output_tokens: int = 0
    wasted_tokens: int = 0  # on drafts that nobody heard
    estimated_tokens: int = (
        0  # guessed from the text, as a provider gives no count for a reply that is cut off
    )
    seconds: float = 0  # of audio recognised
    characters: int = 0  # sent to a voice
    cost: float | None = None  # None: the model has no price

    @property
    def amounts(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "cost"}


class Meter:
    """A call's, or within it a draft's."""

    def __init__(self, within: Self | None = None) -> None:
        self.models: dict[str, Usage] = {}
        self._within, self._is_wasted = within, False

    def add(self, model: str, amounts: Mapping[str, float]) -> None:
        usage = self.models.setdefault(model, Usage())
        for name, amount in amounts.items():
            setattr(usage, name, getattr(usage, name) + amount)
        if self._within:
            tokens = amounts.get("input_tokens", 0) + amounts.get("output_tokens", 0)
            self._within.add(model, {**amounts, "wasted_tokens": tokens * self._is_wasted})

    def waste(self) -> None:
        """All that it has counted, and all that it is yet to."""
        self._is_wasted = True
        assert self._within
        for model, usage in self.models.items():
            self._within.add(model, {"wasted_tokens": usage.input_tokens + usage.output_tokens})


current_meter: ContextVar[Meter | None] = ContextVar("current_meter", default=None)


def count(model: object, **amounts: float) -> None:
    if meter := current_meter.get():
        is_named = isinstance(model, str) or type(model).__str__ is not object.__str__
        meter.add(str(model) if is_named else type(model).__name__, amounts)
