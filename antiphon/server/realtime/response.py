"""One Realtime response: a reply's words and sound, and then its function calls."""

from collections.abc import Callable
from typing import Any

from antiphon import events
from antiphon.audio.samples import FRAME_SECONDS
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.history import Item
from antiphon.reasoning.reply_options import ReplyOptions
from antiphon.server.realtime.items import Entry, Items

# Nothing is billed or counted, but some clients read these without looking.
NO_USAGE = {
    **dict.fromkeys(("total_tokens", "input_tokens", "output_tokens"), 0),
    "input_token_details": dict.fromkeys(("text_tokens", "audio_tokens", "cached_tokens"), 0),
    "output_token_details": dict.fromkeys(("text_tokens", "audio_tokens"), 0),
}


class Response:
    def __init__(
        self,
        send: Callable[..., None],
        items: Items,
        options: ReplyOptions,
        *,
        asked: bool,
        metadata: object = None,
    ) -> None:
        self.id = events.new_id("resp")
        self.asked = asked  # by the client or the caller, unlike a greeting
        self.reply: events.ReplyStarted | None = None  # it may have to wait for a turn's words
        self.cancelled_by = "turn_detected"
        self._send, self._items, self._options, self._metadata = send, items, options, metadata
        self._message: Entry | None = None
        self._calls: list[ToolCall] = []
        self._kind, self._field = ("text", "text") if options.text_only else ("audio", "transcript")
        self._words = "response.output_text" if options.text_only else "response.output_audio_transcript"
        send("response.created", response=self._described("in_progress", []))

    def start(self, reply: events.ReplyStarted) -> None:
        self.reply = reply
        if not self._options.functions:  # else it may turn out to hold only calls
            self._open_message()

    @property
    def place(self) -> dict[str, Any]:
        item_id = self._open_message().id
        return {"response_id": self.id, "item_id": item_id, "output_index": 0, "content_index": 0}

    def count_frame(self) -> None:
        self._open_message().sent_ms += 1000 * FRAME_SECONDS

    def add_word(self, text: str) -> None:
        message = self._open_message()
        message.words.append((message.sent_ms, text))
        self._send(f"{self._words}.delta", **self.place, delta=text)

    def add_call(self, called: events.FunctionCalled) -> None:
        self._calls.append(ToolCall(called.call_id, called.name, called.arguments))

    def end(self, status: events.ReplyStatus, heard: str = "", problem: str = "") -> None:
        output = []
        if message := self._message:
            message.status = "incomplete" if status in ("cancelled", "incomplete") else "completed"
            if message.spoken:
                self._send("response.output_audio.done", **self.place)
            self._send(f"{self._words}.done", **self.place, **{self._field: heard})
            self._send(
                "response.content_part.done", **self.place, part={"type": self._kind, self._field: heard}
            )
            output.append(self._close(message, Item("talker", heard, message.id), 0))
        for index, call in enumerate(self._calls, len(output)):
            entry, item = Entry(call.id, status="in_progress"), Item("call", "", call.id, call=call)
            self._open(entry, item, index)
            place = {
                "response_id": self.id,
                "item_id": entry.id,
                "output_index": index,
                "call_id": call.id,
            }
            self._send("response.function_call_arguments.delta", **place, delta=call.arguments)
            self._send(
                "response.function_call_arguments.done", **place, name=call.name, arguments=call.arguments
            )
            entry.status = "completed"
            output.append(self._close(entry, item, index))
        self._send("response.done", response=self._described(status, output, problem))

    def _open_message(self) -> Entry:
        if not self._message:
            assert self.reply
            self._message = Entry(self.reply.item_id, "talker", self._kind == "audio", "in_progress")
            self._open(self._message, Item("talker", "", self._message.id), 0)
            self._send(
                "response.content_part.added", **self.place, part={"type": self._kind, self._field: ""}
            )
        return self._message

    def _open(self, entry: Entry, item: Item, index: int) -> None:
        self._send(
            "response.output_item.added", response_id=self.id, output_index=index, item=entry.wire(item)
        )
        if self._options.remembered:
            self._items.add(entry, item)

    def _close(self, entry: Entry, item: Item, index: int) -> dict[str, Any]:
        self._send(
            "response.output_item.done", response_id=self.id, output_index=index, item=entry.wire(item)
        )
        if self._options.remembered:
            self._send("conversation.item.done", item=entry.wire(item))
        return entry.wire(item)

    def _described(self, status: str, output: list[dict[str, Any]], problem: str = "") -> dict[str, Any]:
        details = {
            "cancelled": {"type": status, "reason": self.cancelled_by},
            "incomplete": {"type": status, "reason": "max_output_tokens"},
            "failed": {
                "type": status,
                "error": {"type": "server_error", "code": "model_error", "message": problem},
            },
        }
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "status_details": details.get(status),
            "output": output,
            "output_modalities": [self._kind],
            "metadata": self._metadata,
            "usage": None if status == "in_progress" else NO_USAGE,
        }
