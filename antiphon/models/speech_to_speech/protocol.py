"""What a speech-to-speech model must offer: one session a call, with audio and events in and out."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from antiphon.audio.samples import Audio, silence
from antiphon.errors import AntiphonError
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import Message, ToolSpec
from antiphon.voice.speech import Clip, Word


@dataclass(frozen=True)
class Abilities:
    owns_turns: bool  # duplex: it speaks when it likes, and marks no turns or replies
    transcribes: bool  # it reports the caller's words, so our own ASR need not
    takes_results: bool = False  # it takes text. Without this it is sent nothing but audio
    can_truncate: bool = False  # it takes `Cut`
    sees: bool = True  # if it takes text, it takes pictures too
    keeps_instructions: bool = False  # they are fixed for a session, so new ones need a new session


@dataclass(frozen=True)
class ModelSetup:
    """What a session begins with."""

    instructions: str
    hints: Hints
    history: tuple[Message, ...] = ()
    tools: tuple[ToolSpec, ...] = ()  # what it may delegate


# To the model. Beside these go the caller's audio at 24 kHz, silence included, and each `Message`
# that joined the conversation without it: a typed turn, a line in our own voice, a status.


@dataclass(frozen=True)
class DelegationResult:
    """Answers every delegation that is still open. With none open, it is news."""

    text: str
    aloud: bool


@dataclass(frozen=True)
class Respond:
    """Asks for a reply to the conversation so far."""


@dataclass(frozen=True)
class Instruct:
    instructions: str


@dataclass(frozen=True)
class Cut:
    """The caller has heard this much of a reply, and will hear no more."""

    reply: str
    seconds: float


# From the model. Beside these come `Clip`s of its speech, which may hold only audio or only words.


def caption(text: str) -> Clip:
    """The next of its words, from a model that does not say when they are spoken."""
    if not isinstance(text, str):  # it would fail later, in playout, and take the call with it
        raise TypeError("a caption must be text")
    return Clip(silence(0), (Word(text, 0),))


@dataclass(frozen=True)
class CallerWords:
    """The next piece of the caller's transcript, with its leading space."""

    text: str


@dataclass(frozen=True)
class Delegated:
    """It hands the caller's turn to our reasoner, and may propose a tool call."""

    tool: str = ""
    arguments: str = ""


# Only from a model that works in turns. Each `TurnTaken` gets one `CallerWords`, if it transcribes.


@dataclass(frozen=True)
class CallerSpeaking:
    speaking: bool


@dataclass(frozen=True)
class TurnTaken:
    pass


@dataclass(frozen=True)
class ReplyBegan:
    reply: str


@dataclass(frozen=True)
class ReplyOver:
    reply: str
    cancelled: bool = False


ToModel = Audio | Message | DelegationResult | Respond | Instruct | Cut
FromModel = Clip | CallerWords | Delegated | CallerSpeaking | TurnTaken | ReplyBegan | ReplyOver


class Session(Protocol):
    """Any exception from it counts as the model's failure. A ModelError's message is shown as it is."""

    async def send(self, message: ToModel) -> None:
        """It must not wait for inference: what follows would queue behind it."""

    def receive(self) -> AsyncIterator[FromModel]:
        """Never ends. Clips are played back to back, so they may come faster than speech."""


class SpeechToSpeechModel(Protocol):
    """Shared by all calls. `str` gives its name. It may have async `start` and `close`."""

    @property
    def abilities(self) -> Abilities: ...

    def connect(self, setup: ModelSetup) -> AbstractAsyncContextManager[Session]:
        """Yields once the model is ready for audio."""


def check_tools(model: SpeechToSpeechModel | None, tools: object) -> None:
    if tools and model and not model.abilities.takes_results:
        raise AntiphonError(
            f"The agent has tools or a reasoner, but {model} takes only audio, "
            "so it could never be told a result. Remove them, or choose another model."
        )
