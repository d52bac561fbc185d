"""One client's side of the Realtime protocol: its events become the call's, and the call's become its."""

import base64
import binascii
import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.pipeline.call import Call
from antiphon.server import client_events as client
from antiphon.server.server_events import ServerEvents
from antiphon.voice.audio import from_pcm16

PCM = {"type": "audio/pcm", "rate": 24000}


class RealtimeSession:
    def __init__(self, call: Call, instructions: str, send: Callable[[str], None]) -> None:
        self._call, self._instructions = call, instructions
        self.outgoing = ServerEvents(send, extended=call.info.parameters.get("antiphon") == "1")
        call.subscribe(self.outgoing.read)
        self._send_session("session.created")

    def receive(self, message: str | bytes) -> None:
        """Acts on one message. A bad one gets an `error` event, and the call goes on."""
        try:
            self._obey(client.client_event.validate_json(message))
        except ValidationError as error:
            code, param, problem = describe(error)
            self.outgoing.error(problem, code=code, param=param, event_id=_event_id(message))
        except AntiphonError as error:
            self.outgoing.error(str(error), code="invalid_value", event_id=_event_id(message))

    def configure(self, session: client.SessionConfig) -> None:
        if session.instructions is not None:
            self._instructions = session.instructions
            self._call.publish(events.InstructionsSet(self._call.clock(), session.instructions))
        self._send_session("session.updated")

    def _obey(self, event: client.ClientEvent) -> None:
        call, now = self._call, self._call.clock()
        match event:
            case client.AudioAppend():
                call.hear(from_pcm16(_decode_audio(event.audio)))
            case client.SessionUpdate():
                self.configure(event.session)
            case client.ItemCreate():
                text = " ".join(part.text for part in event.item.content)
                call.publish(events.Typed(now, event.item.id or events.new_id("item"), text))
            case client.ResponseCommand(type="response.create"):
                call.publish(events.ReplyRequested(now))
            case client.ResponseCommand() if self.outgoing.responding:
                call.publish(events.CancelRequested(now))
            case client.ResponseCommand():
                self.outgoing.error("There is no response to cancel", code="response_cancel_not_active")

    def _send_session(self, kind: str) -> None:
        session = {
            "type": "realtime",
            "object": "realtime.session",
            "id": self._call.id,
            "model": "antiphon",
            "instructions": self._instructions,
            "output_modalities": ["audio"],
            "audio": {
                "input": {"format": PCM, "turn_detection": {"type": "semantic_vad"}},
                "output": {"format": PCM},
            },
        }
        self.outgoing.send(kind, session=session)


def describe(error: ValidationError) -> tuple[str, str | None, str]:
    """A code, the field at fault and a sentence, for the first problem in a message."""
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return "invalid_json", None, problem["msg"]
    if problem["type"] == "union_tag_invalid":
        return "invalid_event", "type", f"Unsupported event type {problem['ctx']['tag'][:100]!r}"
    if problem["type"] == "union_tag_not_found":
        return "invalid_event", "type", "An event must have a 'type'"
    if not problem["loc"]:
        return "invalid_event", None, "An event must be a JSON object"
    field = ".".join(str(part) for part in problem["loc"] if "." not in str(part))
    if field.endswith("tools"):
        return "invalid_value", field, "Client-side tools are not supported: give them to the Agent"
    got = "" if problem["type"] == "missing" else f" (got {problem['input']!r:.100})"
    return "invalid_value", field, f"{field}: {problem['msg']}{got}"


def _decode_audio(text: str) -> bytes:
    try:
        pcm = base64.b64decode(text, validate=True)
    except (binascii.Error, ValueError) as error:
        raise AntiphonError(f"audio is not valid base64: {error}") from None
    if len(pcm) % 2:
        raise AntiphonError("audio must be 16-bit PCM, but it has an odd number of bytes")
    return pcm


def _event_id(message: str | bytes) -> Any:
    try:
        event_id = json.loads(message).get("event_id")
    except (ValueError, AttributeError, RecursionError):
        return None
    return event_id if isinstance(event_id, str) else None
