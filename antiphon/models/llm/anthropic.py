"""Anthropic's Messages API."""

import json
from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import anthropic
from anthropic.types import (
    ImageBlockParam,
    MessageParam,
    RawMessageStreamEvent,
    StopReason,
    TextBlockParam,
    ToolResultBlockParam,
    ToolUseBlockParam,
)

from antiphon.models.llm.continuation import GO_ON
from antiphon.models.llm.hosted import HostedModel
from antiphon.models.llm.quirks import CALL_BEGINS
from antiphon.models.protocols import Delta, Message, ModelError, Request, ToolCall, Transient
from antiphon.models.runtime.endpoint import ANTHROPIC
from antiphon.models.runtime.failures import WRITING_CALL, CutShort
from antiphon.models.runtime.sdk import SdkModel
from antiphon.usage import Usage
from antiphon.voice.think_tags import Thinking

Block = ImageBlockParam | TextBlockParam | ToolUseBlockParam | ToolResultBlockParam


class AnthropicModel(SdkModel[anthropic.AsyncAnthropic], HostedModel):
    provider, prefix, resource = ANTHROPIC, "anthropic", "messages"
    sdk_error = anthropic.AnthropicError

    def _connect(self) -> anthropic.AsyncAnthropic:
        url, key, http = self._endpoint.url, self._endpoint.bearer, self._endpoint.connect()
        client = anthropic.AsyncAnthropic(
            base_url=url, api_key=key, http_client=http, timeout=http.timeout, max_retries=0
        )
        if not ANTHROPIC.owns(url):
            client._custom_headers = {}  # the SDK reads ANTHROPIC_CUSTOM_HEADERS, with no option against it
        return client

    async def _ask(self, request: Request) -> AsyncGenerator[Delta, None]:
        reply = _Reply(self._endpoint.url, request.usage)
        with self._failures():
            async with await self._client.messages.create(
                model=self.model,
                system=_system(request.messages) or anthropic.omit,
                messages=_messages(request.messages, self._endpoint.url),
                tools=[
                    {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                    for tool in request.tools
                ]
                or anthropic.omit,
                tool_choice={"type": "any"} if request.must_call else anthropic.omit,
                max_tokens=request.max_tokens,
                stream=True,
                extra_body=self._fields(),
            ) as events:
                async for event in events:
                    if delta := reply.add(event):
                        yield delta
        for call in reply.finish():
            yield call

    def _fields(self) -> dict[str, Any]:
        fields = dict(self._endpoint.options)
        if effort := fields.pop("reasoning_effort", None):
            own = (
                {"thinking": {"type": "disabled"}}
                if effort == "none"
                else {"output_config": {"effort": effort}}
            )
            return own | fields
        return fields


class _Reply:
    """Turns one reply's events into deltas."""

    def __init__(self, url: str, usage: Usage) -> None:
        self._url, self._usage = url, usage
        self._calls: dict[int, ToolCall] = {}
        self._thinking: list[dict[str, Any]] = []  # since the last call. It goes back before the next one
        self._last_block = -1
        self._stop_reason: StopReason | None = None

    def add(self, event: RawMessageStreamEvent) -> Delta | None:
        if event.type == "message_start":
            read = event.message.usage
            self._usage.cached_tokens = read.cache_read_input_tokens or 0
            written_to_cache = read.cache_creation_input_tokens or 0
            self._usage.input_tokens = read.input_tokens + written_to_cache + self._usage.cached_tokens
        elif event.type == "message_delta":
            self._usage.output_tokens = event.usage.output_tokens
            self._stop_reason = event.delta.stop_reason
        elif event.type == "content_block_start":
            self._last_block = event.index
            if (block := event.content_block).type == "tool_use":
                opaque = {self._url: {"block": block.model_extra or {}, "thinking": self._thinking}}
                self._calls[event.index], self._thinking = ToolCall(block.id, block.name, "", opaque), []
            elif block.type in ("thinking", "redacted_thinking"):
                self._thinking.append(block.to_dict())
        elif event.type == "content_block_delta":
            match event.delta.type:
                case "text_delta":
                    return event.delta.text
                case "thinking_delta":
                    self._extend_thinking("thinking", event.delta.thinking)
                    return Thinking(event.delta.thinking)
                case "signature_delta":
                    self._extend_thinking("signature", event.delta.signature)
                    return WRITING_CALL
                case "input_json_delta" if call := self._calls.get(event.index):
                    self._calls[event.index] = replace(
                        call, arguments=call.arguments + event.delta.partial_json
                    )
                    return WRITING_CALL
        return None

    def _extend_thinking(self, part: str, more: str) -> None:
        for block in self._thinking[-1:]:
            block[part] = block.get(part, "") + more

    def finish(self) -> Iterator[ToolCall]:
        """Only the stop reason tells whether the last call is whole."""
        cut = self._stop_reason in ("max_tokens", "model_context_window_exceeded")
        if self._stop_reason is None:
            raise Transient("the stream ended before the reply did")
        if not cut and self._stop_reason not in ("end_turn", "tool_use", "stop_sequence"):
            raise ModelError(f"the reply was stopped: {self._stop_reason}")
        for index, call in self._calls.items():
            if not (cut and index == self._last_block):
                yield replace(call, arguments=call.arguments or "{}")
        if cut:
            raise CutShort


def _system(messages: tuple[Message, ...]) -> list[TextBlockParam]:
    return [
        {"type": "text", "text": message.content, "cache_control": {"type": "ephemeral"}}
        for message in messages[:1]
        if message.role == "system" and message.content.strip()
    ]


def _messages(messages: tuple[Message, ...], url: str) -> list[MessageParam]:
    """Turns that alternate, from the user to the user, with a cache breakpoint at the end."""
    blocks = [
        (message.role == "assistant", block)
        for message in messages
        if message.role != "system"
        for block in _blocks(message, url)
    ]
    if not blocks or blocks[0][0]:
        blocks.insert(0, (False, {"type": "text", "text": CALL_BEGINS}))
    if blocks[-1][0]:  # Recent models refuse a prefill.
        blocks.append((False, {"type": "text", "text": GO_ON.content}))
    blocks[-1][1]["cache_control"] = {"type": "ephemeral"}
    turns: list[MessageParam] = []
    for from_assistant, group in groupby(blocks, key=lambda pair: pair[0]):
        content = [block for _, block in group]
        turns.append(
            {"role": "assistant", "content": content}
            if from_assistant
            else {"role": "user", "content": content}
        )
    return turns


def _blocks(message: Message, url: str) -> Iterator[Block]:
    thinking = [call.opaque.get(url, {}).get("thinking", []) for call in message.tool_calls]
    for block in thinking[0] if thinking else ():  # the message must begin with it
        yield block.copy()
    for image in message.images:
        source: Any = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        yield {"type": "image", "source": source}
    if message.role == "tool":
        yield {
            "type": "tool_result",
            "tool_use_id": message.tool_call_id or "",
            "content": message.content,
        }
    elif message.content.strip():  # Blank text is refused.
        yield {"type": "text", "text": message.content}
    for index, call in enumerate(message.tool_calls):
        yield from (block.copy() for block in thinking[index] if index)
        own = call.opaque.get(url, {}).get("block", {})
        yield own | {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": _input(call.arguments),
        }


def _input(arguments: str) -> dict[str, object]:
    """The API takes only an object, even for a call whose result says that its arguments were bad."""
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
