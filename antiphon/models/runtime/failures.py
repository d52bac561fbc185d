"""The failures of a language model that can be mended, and how to tell them from the rest."""

import re

from antiphon.models.protocols import ModelError, Transient
from antiphon.voice.think_tags import Thinking

# A tool call is yielded only once it is whole. Until then this shows that the model has not stalled.
WRITING_CALL = Thinking("")


class CutShort(ModelError):
    """The reply reached `max_tokens`. Its text so far has been yielded."""

    def __init__(self) -> None:
        super().__init__("the reply was cut at its output cap")


class ContextFull(ModelError):
    """The transcript does not fit in the model's context."""


class BadRequest(ModelError):
    """The provider will never take the request as it is."""


class CapRefused(ModelError):
    """The model will not accept an output cap above `cap`."""

    def __init__(self, message: str, cap: int) -> None:
        super().__init__(message)
        self.cap = cap


# No API has a field for the allowed cap, so it has to be read from the sentence.
_CAP = re.compile(
    r"max_(?:completion_|output_)?tokens\b.*?"
    r"(?:at most|less than or equal to|<=|\d >|range (?:of max_tokens )?is \[1,)\s*`?(\d+)"
)
_CONTEXT = re.compile(
    r"context[ _](?:size|length|window|limit)|(?:prompt|input) is too long"
    r"|exceeds the maximum number of tokens|input tokens exceed",
    re.IGNORECASE,
)


# For an error inside a stream, which has no status.
_PASSING = re.compile(r"overloaded|rate[ _-]?limit|server[ _](?:had an )?error|try again", re.IGNORECASE)


def classify(message: str, status: int | None = None, retry_after: float = 0) -> ModelError:
    """The error that a provider's message stands for."""
    if _CONTEXT.search(message):
        return ContextFull(message)
    if cap := _CAP.search(message):
        return CapRefused(message, int(cap[1]))
    if status in (400, 422):
        return BadRequest(message)
    passes = (
        status in (408, 409, 429) or status >= 500 if status and status >= 300 else _PASSING.search(message)
    )
    return Transient(message, retry_after) if passes and "quota" not in message else ModelError(message)


def blamed(model: object, error: ModelError) -> ModelError:
    """The same failure, with the model's name before it."""
    error.args = (f"{model} failed: {error}",)
    return error
