"""The events that a client may send, and what each must hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, field_validator

LONGEST_TEXT = 32_000


class PcmFormat(BaseModel):
    type: Literal["audio/pcm"] = "audio/pcm"
    rate: Literal[24000] = 24000


class AudioDirection(BaseModel):
    format: PcmFormat | None = None


class AudioConfig(BaseModel):
    input: AudioDirection | None = None
    output: AudioDirection | None = None


class SessionConfig(BaseModel):
    type: Literal["realtime"] = "realtime"
    instructions: Annotated[str, StringConstraints(max_length=LONGEST_TEXT)] | None = None
    audio: AudioConfig | None = None
    output_modalities: tuple[Literal["audio"]] | None = None
    tools: Annotated[list[Any], Field(max_length=0)] | None = None
    # The names from before GA, so that G.711 asked for in the old way is refused and not misread.
    input_audio_format: Literal["pcm16"] | None = None
    output_audio_format: Literal["pcm16"] | None = None


class SessionUpdate(BaseModel):
    type: Literal["session.update"]
    session: SessionConfig


class AudioAppend(BaseModel):
    type: Literal["input_audio_buffer.append"]
    audio: str


class InputText(BaseModel):
    type: Literal["input_text"]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)]


class UserMessage(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["user"]
    content: Annotated[list[InputText], Field(min_length=1)]
    id: str | None = None


class ItemCreate(BaseModel):
    type: Literal["conversation.item.create"]
    item: UserMessage


class ResponseCommand(BaseModel):
    type: Literal["response.create", "response.cancel"]


class OutsideEvent(BaseModel, extra="forbid"):
    """The body of `POST /v1/calls/{id}/events`."""

    source: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    channel: Annotated[str, StringConstraints(max_length=100)] = "webhook"
    content: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
    context: Annotated[str, StringConstraints(max_length=4000)] = ""
    handling: Literal["cancel", "queue", "parallel"] | None = None

    @field_validator("source")
    @classmethod
    def _not_the_caller(cls, source: str) -> str:
        if source.lower() in ("caller", "antiphon"):
            raise ValueError("an outside event cannot speak for the caller or the agent")
        return source


ClientEvent = SessionUpdate | AudioAppend | ItemCreate | ResponseCommand
client_event: TypeAdapter[ClientEvent] = TypeAdapter(Annotated[ClientEvent, Field(discriminator="type")])
