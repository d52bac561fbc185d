"""A Realtime session's settings: what a client may send, and what they mean to a call."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from antiphon.errors import AntiphonError
from antiphon.models.protocols import ToolSpec
from antiphon.pipeline.commands import TurnRules
from antiphon.reasoning.reply_options import ReplyOptions

LONGEST_TEXT = 32_000
PATIENCE = {"low": 2.0, "medium": 1.0, "auto": 1.0, "high": 0.6}

Text = Annotated[str, StringConstraints(max_length=LONGEST_TEXT)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
Ignored = Annotated[
    Any, Field(exclude=True)
]  # stock clients send these, and no choice of theirs applies here


class Refused(AntiphonError):
    """What goes into an `error` event."""

    def __init__(self, message: str, code: str = "invalid_value", param: str | None = None) -> None:
        super().__init__(message)
        self.code, self.param = code, param


class Skipped(Refused):
    """Only a part of an event was refused, and the rest applied."""


class Part(BaseModel):
    skipped: tuple[str, ...] = Field(default=(), exclude=True)  # the fields sent that it does not have

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_known(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {field.alias or name for name, field in cls.model_fields.items()} - {"skipped"}
        given = {name: value for name, value in data.items() if value is not None or name == "turn_detection"}
        skipped = [name[:100] for name, value in given.items() if name not in known and value != []]
        return {name: given[name] for name in given.keys() & known} | {"skipped": skipped}

    def unknown(self, path: str) -> Iterator[str]:
        yield from (f"{path}.{name}" for name in self.skipped)
        for name, value in self:
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, Part):
                    yield from part.unknown(f"{path}.{name}")

    def refuse_unknown(self, path: str) -> None:
        if names := list(islice(self.unknown(path), 10)):
            raise Skipped(
                f"Unknown or unsupported, so not applied: {', '.join(names)}", "unknown_parameter", names[0]
            )

    def updated(self, update: "Part") -> Self:
        """With the fields that the update sets. Only groups of settings are merged, and the rest replaced."""
        changes = {name: getattr(update, name) for name in update.model_fields_set}
        for name in changes.keys() & {"audio", "input", "output"}:
            changes[name] = getattr(self, name).updated(changes[name])
        return self.model_copy(update=changes)


class AudioFormat(Part):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int | None = None

    @model_validator(mode="after")
    def _at_its_own_rate(self) -> Self:
        if self.rate not in (None, rate := 24000 if self.type == "audio/pcm" else 8000):
            raise ValueError(f"the rate of {self.type} is {rate}")
        return self


class Detection(Part):
    create_response: bool = True
    interrupt_response: bool = True


class ServerVad(Detection):
    type: Literal["server_vad"]
    threshold: float = Field(0.5, ge=0, le=1)
    prefix_padding_ms: int = Field(300, ge=0, le=10_000)
    silence_duration_ms: int = Field(500, ge=0, le=60_000)


class SemanticVad(Detection):
    type: Literal["semantic_vad"]
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"


class AudioInput(Part):
    format: AudioFormat = AudioFormat(rate=24000)
    turn_detection: Annotated[ServerVad | SemanticVad, Field(discriminator="type")] | None = SemanticVad(
        type="semantic_vad"
    )
    transcription: Ignored = None
    noise_reduction: Ignored = None


class AudioOutput(Part):
    format: AudioFormat = AudioFormat(rate=24000)
    speed: float = Field(default=1, ge=0.25, le=1.5)
    voice: Ignored = None


class AudioConfig(Part):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class Function(Part):
    type: Literal["function"] = "function"
    name: Name
    description: Text = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    strict: Ignored = None

    @model_validator(mode="after")
    def _of_modest_size(self) -> Self:
        if len(json.dumps(self.parameters)) > LONGEST_TEXT:
            raise ValueError(f"a function's parameters may take {LONGEST_TEXT} characters")
        return self


class NamedFunction(Part):
    type: Literal["function"]
    name: Name


class ReplyConfig(Part):
    """What a session and a single response have in common."""

    instructions: Text | None = None
    output_modalities: tuple[Literal["audio", "text"]] = ("audio",)
    tools: tuple[Function, ...] = Field(default=(), max_length=128)
    tool_choice: Literal["auto", "none", "required"] | NamedFunction = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: Annotated[int, Field(ge=1, le=4096)] | Literal["inf"] = "inf"
    audio: AudioConfig = AudioConfig()
    reasoning: Ignored = None

    @property
    def options(self) -> ReplyOptions:
        choice, cap = self.tool_choice, self.max_output_tokens
        tools = [
            tool
            for tool in self.tools
            if choice != "none" and getattr(choice, "name", tool.name) == tool.name
        ]
        must_call = choice not in ("auto", "none")
        if must_call and not tools:
            raise Refused("tool_choice asks for a function that is not in tools", param="tool_choice")
        return ReplyOptions(
            tuple(ToolSpec(t.name, t.description or t.name.replace("_", " "), t.parameters) for t in tools),
            must_call,
            one_call=bool(tools) and not self.parallel_tool_calls,
            text_only=self.output_modalities == ("text",),
            max_tokens=None if cap == "inf" else cap,
            speed=self.audio.output.speed,
        )


class SessionConfig(ReplyConfig):
    type: Literal["realtime"] = "realtime"
    model: Ignored = None
    tracing: Ignored = None
    truncation: Ignored = None
    # For a client that sends back the session that it was given.
    id: Ignored = None
    object: Ignored = None
    # The names from before GA, which pass only where they change nothing.
    input_audio_format: Annotated[Literal["pcm16"], Field(exclude=True)] = "pcm16"
    output_audio_format: Annotated[Literal["pcm16"], Field(exclude=True)] = "pcm16"

    @property
    def rules(self) -> TurnRules:
        if not (detection := self.audio.input.turn_detection):
            return TurnRules("client")
        rules = TurnRules(answers=detection.create_response, interrupts=detection.interrupt_response)
        if isinstance(detection, SemanticVad):
            return replace(rules, patience=PATIENCE[detection.eagerness])
        padding, silence = detection.prefix_padding_ms / 1000, detection.silence_duration_ms / 1000
        return replace(
            rules, ended_by="silence", threshold=detection.threshold, padding=padding, silence=silence
        )

    def described(self, call_id: str) -> dict[str, Any]:
        session = self.model_dump(mode="json", exclude_none=True)
        session["audio"]["input"].setdefault("turn_detection", None)
        return session | {"object": "realtime.session", "id": call_id, "model": "antiphon"}
