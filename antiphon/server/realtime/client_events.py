"""The events that a client may send, and what each must hold."""

import json
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from antiphon.server.realtime.session_config import LONGEST_TEXT, Name, ReplyConfig, SessionConfig, Text

Id = Annotated[str, StringConstraints(min_length=1, max_length=100)]
Short = Annotated[str, StringConstraints(max_length=512)]


class TextPart(BaseModel):
    type: Literal["input_text", "output_text", "text"]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)]


class AudioPart(BaseModel):
    type: Literal["input_audio", "output_audio"]
    audio: str | None = None
    transcript: Text | None = None


class ImagePart(BaseModel):
    type: Literal["input_image"]
    image_url: str


class Message(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant", "system"]
    content: list[Annotated[TextPart | AudioPart | ImagePart, Field(discriminator="type")]] = Field(
        min_length=1, max_length=16
    )
    id: Id | None = None


class FunctionCall(BaseModel):
    type: Literal["function_call"]
    call_id: Id
    name: Name
    arguments: Text
    id: Id | None = None


class FunctionOutput(BaseModel):
    type: Literal["function_call_output"]
    call_id: Id
    output: Text
    id: Id | None = None


class Reference(BaseModel):
    type: Literal["item_reference"]
    id: Id


def _item_type(item: object) -> str:
    return str(item.get("type", "message")) if isinstance(item, dict) else "message"


Item = Message | FunctionCall | FunctionOutput | Reference
AnyItem = Annotated[
    Annotated[Message, Tag("message")]
    | Annotated[FunctionCall, Tag("function_call")]
    | Annotated[FunctionOutput, Tag("function_call_output")]
    | Annotated[Reference, Tag("item_reference")],
    Discriminator(_item_type),
]


class ResponseConfig(ReplyConfig):
    conversation: Literal["auto", "none"] = "auto"
    context: list[AnyItem] | None = Field(default=None, alias="input", max_length=200)
    metadata: dict[Short, Short] | None = Field(default=None, max_length=16)


class SessionUpdate(BaseModel):
    type: Literal["session.update"]
    session: SessionConfig


class AudioAppend(BaseModel):
    type: Literal["input_audio_buffer.append"]
    audio: str


class BufferCommand(BaseModel):
    type: Literal["input_audio_buffer.commit", "input_audio_buffer.clear", "output_audio_buffer.clear"]


class ItemCreate(BaseModel):
    type: Literal["conversation.item.create"]
    item: AnyItem
    previous_item_id: Id | None = None


class ItemCommand(BaseModel):
    type: Literal["conversation.item.retrieve", "conversation.item.delete"]
    item_id: Id


class ItemTruncate(BaseModel):
    type: Literal["conversation.item.truncate"]
    item_id: Id
    content_index: Literal[0]
    audio_end_ms: int = Field(ge=0, le=10**9)


class ResponseCreate(BaseModel):
    type: Literal["response.create"]
    response: ResponseConfig | None = None


class ResponseCancel(BaseModel):
    type: Literal["response.cancel"]
    response_id: Id | None = None


class Ping(BaseModel):
    type: Literal["antiphon.ping"]
    present: bool = False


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


ClientEvent = (
    SessionUpdate
    | AudioAppend
    | BufferCommand
    | ItemCreate
    | ItemCommand
    | ItemTruncate
    | ResponseCreate
    | ResponseCancel
    | Ping
)
client_event: TypeAdapter[ClientEvent] = TypeAdapter(Annotated[ClientEvent, Field(discriminator="type")])


def describe(error: ValidationError) -> tuple[str, str | None, str]:
    """A code, the field at fault and a sentence, for the first problem in a message."""
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return "invalid_json", None, problem["msg"]
    if not problem["loc"]:
        if problem["type"] == "union_tag_invalid":
            return "invalid_event", "type", f"Unsupported event type {problem['ctx']['tag'][:100]!r}"
        untyped = problem["type"] == "union_tag_not_found"
        return (
            "invalid_event",
            "type",
            "An event must have a 'type'" if untyped else "This must be a JSON object",
        )
    field = ".".join(str(part)[:100] for part in problem["loc"] if "." not in str(part))
    if problem["type"] == "missing":
        return "missing_required_parameter", field, f"{field}: {problem['msg']}"
    if problem["type"] == "extra_forbidden":
        return "unknown_parameter", field, f"Unknown parameter {field!r}"
    return "invalid_value", field, f"{field}: {problem['msg']:.300} (got {problem['input']!r:.100})"


def in_plain_words(error: ValidationError) -> str:
    """What is wrong with the first field at fault, for someone who has filled in a form."""
    problem = error.errors()[0]
    plain = {
        "missing": "it is needed",
        "string_too_short": "it cannot be empty",
        "string_too_long": "{max_length:,} characters is the most",
        "too_long": "{max_length:,} is the most that can be listed",
        "less_than_equal": "{le} is the most",
        "greater_than_equal": "{ge} is the least",
        "value_error": "{error}",
    }
    return plain.get(problem["type"], "this is not a value that it can take").format(**problem.get("ctx", {}))


def event_id(message: str | bytes) -> str | None:
    try:
        found = json.loads(message).get("event_id")
    except (ValueError, AttributeError, RecursionError):
        return None
    return found[:512] if isinstance(found, str) else None
