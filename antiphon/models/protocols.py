"""What a language model, a voice detector and a turn scorer must offer. Other kinds have a `protocol.py`."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from antiphon.audio.samples import Audio
from antiphon.errors import AntiphonError
from antiphon.images import Image
from antiphon.usage import Usage
from antiphon.voice.think_tags import Thinking

if TYPE_CHECKING:  # each model's process imports this module, and has no use for it
    from antiphon.language.values.formats import Format


class ModelError(AntiphonError):
    """A model failed or stalled while serving a call."""


class Transient(ModelError):
    """A failure that may be over in a moment: a rate limit, a server's error or a dropped connection."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds


class VoiceDetector(Protocol):
    """One call's voice activity detector, with that call's state."""

    async def probabilities(self, frames: Audio) -> Sequence[float]:
        """The chance of speech in each row of 512 samples at 16 kHz."""

    def reset(self) -> None: ...


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema
    formats: Mapping[str, "Format"] = field(default_factory=dict)  # of the parameters that are dictated


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it
    # What a provider attached and wants back untouched, such as a signature, under that provider's URL.
    opaque: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Sound:
    """A piece of a model's own speech, at 24 kHz."""

    audio: Audio


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    audio: bytes = b""  # a WAV file of a user's turn, for a model that hears; it stands in for `content`
    images: tuple[Image, ...] = ()  # with a user's turn or a tool's result


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]  # only the first may have the system role
    role: Literal["talker", "reasoner"] = "talker"
    conversation: str = ""  # requests with the same value share a growing prefix
    tools: tuple[ToolSpec, ...] = ()
    grammar: str | None = None  # GBNF, only for a model that `takes_grammar`
    max_tokens: int = 150
    must_call: bool = False  # the answer has to be a call of one of `tools`
    guess: str = ""  # at the answer. It can only make it faster
    voiced: bool = False  # asks a model that can speak for `Sound` beside its text
    # For the adapter to fill in, where it is told its tokens. Otherwise they are estimated.
    usage: Usage = field(default_factory=Usage, compare=False, repr=False)


Delta = str | Thinking | ToolCall | Sound


class LanguageModel(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        """Text and thinking as they come, and each tool call once whole. Closing it stops the model."""


class PromptCache(Protocol):
    """A model's memory of the prompts that it has read."""

    context: int  # tokens in one

    async def prefill(self, request: Request, *, at_once: bool = False) -> None:
        """Reads to the end of the last message, in idle time. `at_once`: a prompt that all calls share."""

    async def likeliest(self, request: Request, opening: str | None = None) -> list[tuple[str, float]]:
        """The answer's likeliest first tokens, or those after an `opening` of the last message."""

    def release(self, conversation: str) -> None: ...


@dataclass(frozen=True)
class Abilities:
    """A model declares these as `abilities`. One that does not is taken for a capable chat model."""

    takes_grammar: bool = False  # in place of tools
    small: bool = False  # it needs narrow jobs, and checks on what it writes
    queues: bool = False  # it may wait for the processor or read a long prompt, and neither is a stall
    hears: bool = False  # it is given the caller's audio
    sees: bool = True  # it is given pictures
    speaks: bool = False  # it answers in audio
    cache: PromptCache | None = None


def abilities_of(model: object) -> Abilities:
    return declared if isinstance(declared := getattr(model, "abilities", None), Abilities) else Abilities()


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length one for each text."""


class TurnScorer(Protocol):
    async def score(self, request: Request, audio: Audio) -> float:
        """The chance that the caller has finished, with 0.5 as no opinion.

        The last message holds their words so far, and `audio` their voice at 16 kHz.
        """


@dataclass(frozen=True)
class Question:
    """Something that a remote agent needs from the caller before it can go on."""

    text: str
    approval: bool  # True: the answer is "yes" or "no", decided by the consent rules


@dataclass(frozen=True)
class RemoteTurn:
    """A caller's turn, with what any remote agent may need in order to take it."""

    text: str
    call_id: str
    instructions: str
    ask: Callable[[Question], Awaitable[str]]
    taken: Callable[[str], None]  # is given the id of the agent's conversation, once that has the turn
    session_id: str = ""  # that id, from an earlier turn
    title: str = ""  # for a conversation that may have none yet
    is_briefed: bool = False  # it has been sent these instructions before
    missed: str = ""  # the transcript of the time in which another agent had the call
    earlier: Sequence[Message] = ()  # the turns of them all, for one that keeps no history


class RemoteAgent(Protocol):
    """A reasoner that runs its own tools."""

    def run(self, turn: RemoteTurn) -> AsyncGenerator[str, None]:
        """What to tell the caller about their new turn. Closing it stops the run."""

    async def check(self) -> None:
        """Raises ModelError if it cannot be reached. It sets no work going."""
