"""Chat completions: OpenAI, and the servers that copy it, such as llama.cpp, vLLM and Ollama."""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast
from uuid import uuid4

import openai
from openai.types.chat import ChatCompletionChunk, ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from openai.types.chat.chat_completion_chunk import (
    ChoiceDelta,
    ChoiceDeltaToolCall,
    ChoiceDeltaToolCallFunction,
)

from antiphon.models.llm.continuation import without_prefill
from antiphon.models.llm.hosted import HostedModel
from antiphon.models.llm.quirks import Quirk
from antiphon.models.protocols import Delta, Message, ModelError, Request, ToolCall, ToolSpec, Transient
from antiphon.models.runtime.failures import WRITING_CALL, CutShort
from antiphon.models.runtime.openai_sdk import OpenAIModel
from antiphon.voice.think_tags import Thinking, ThinkTags


class ChatModel(OpenAIModel, HostedModel):
    resource = "chat.completions"

    async def _ask(self, request: Request) -> AsyncGenerator[Delta, None]:
        messages = without_prefill(request.messages) if self._endpoint.is_providers_own else request.messages
        reply = self._reader()
        finish_reason = None
        with self._failures():
            async with await self._client.chat.completions.create(
                model=self.model,
                messages=[self._message(message) for message in messages],
                tools=[_tool(tool) for tool in request.tools] or openai.omit,
                tool_choice="required" if request.must_call else openai.omit,
                stream=True,
                extra_body=self._fields(request),
            ) as chunks:
                async for chunk in chunks:
                    if usage := chunk.usage:
                        read, written = usage.prompt_tokens_details, usage.completion_tokens_details
                        request.usage.input_tokens = usage.prompt_tokens or 0
                        request.usage.output_tokens = usage.completion_tokens or 0
                        request.usage.cached_tokens = (read and read.cached_tokens) or 0
                        request.usage.audio_input_tokens = (read and read.audio_tokens) or 0
                        request.usage.audio_output_tokens = (written and written.audio_tokens) or 0
                    for choice in chunk.choices or ():
                        finish_reason = choice.finish_reason or finish_reason
                        for delta in reply.add(choice.delta or ChoiceDelta(), chunk):
                            yield delta
        if finish_reason is None:
            raise Transient("the stream ended before the reply did")
        if finish_reason == "content_filter":
            raise ModelError("the provider's content filter stopped the reply")
        for delta in reply.finish(cut=finish_reason == "length"):
            yield delta
        if finish_reason == "length":
            raise CutShort

    def _reader(self) -> "ChunkReader":
        return ChunkReader(self._endpoint.url)

    def _message(self, message: Message) -> ChatCompletionMessageParam:
        sent: Any = _message(message, self._endpoint.url)
        if Quirk.THINKING_NEVER_RETURNED in self.quirks:
            sent.pop("reasoning_content", None)
        elif Quirk.THINKING_ALWAYS_RETURNED in self.quirks and message.role == "assistant":
            sent.setdefault("reasoning_content", "")
        return cast(ChatCompletionMessageParam, sent)

    def _fields(self, request: Request) -> dict[str, Any]:
        # OpenAI's reasoning models refuse the cap's old name, and Ollama ignores the new one.
        is_new = self._endpoint.is_providers_own or Quirk.NEW_NAME_FOR_CAP in self.quirks
        fields = {
            "max_completion_tokens" if is_new else "max_tokens": request.max_tokens,
            **self._endpoint.options,
        }
        if Quirk.NO_USAGE_OPTION not in self.quirks:
            fields.setdefault("stream_options", {"include_usage": True})
        if request.tools and Quirk.NO_EFFORT_WITH_TOOLS in self.quirks:
            fields.setdefault("reasoning_effort", "none")
        return fields


@dataclass
class _ArrivingCall:
    index: int | None  # some servers leave it out, and some give every call the same
    id: str = ""
    name: str = ""
    arguments: str = ""
    opaque: defaultdict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))  # by place

    def add(self, part: ChoiceDeltaToolCall) -> None:
        function = part.function or ChoiceDeltaToolCallFunction()
        self.id, self.name = self.id or part.id or "", function.name or self.name
        self.arguments += function.arguments or ""
        for place, sent in ("call", part), ("function", function):
            self.opaque[place] |= undeclared(sent)

    def ends_before(self, part: ChoiceDeltaToolCall) -> bool:
        """For a part that does not bear this call's id. Some servers send a new id with every part."""
        name = part.function and part.function.name
        if self.id:
            return bool(part.id and (name or _is_json(self.arguments)))
        return bool(name and self.name and (name != self.name or _is_json(self.arguments)))


class ChunkReader:
    """Turns one reply's chunks into deltas."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._tags = ThinkTags()
        self._calls: list[_ArrivingCall] = []
        self._signatures: dict[str, Any] = {}  # those on the message, and not on one of its calls

    def add(self, delta: ChoiceDelta, chunk: ChatCompletionChunk) -> Iterator[Delta]:
        extra = undeclared(delta)
        if thinking := extra.get("reasoning_content") or extra.get("reasoning"):
            yield Thinking(thinking)
        # A message's other extensions are bookkeeping, which some servers refuse to take back.
        if "extra_content" in extra:
            self._signatures["extra_content"] = extra["extra_content"]
        if "reasoning_content" in extra:
            self._signatures["reasoning_content"] = (
                self._signatures.get("reasoning_content", "") + extra["reasoning_content"]
            )
        for detail in extra.get("reasoning_details", ()):
            if detail.get("type") == "reasoning.encrypted":
                self._signatures.setdefault("reasoning_details", []).append(detail)
        yield from self._tags.feed(delta.content or delta.refusal or "")
        for part in delta.tool_calls or ():
            self._call_of(part).add(part)
            yield WRITING_CALL

    def _call_of(self, part: ChoiceDeltaToolCall) -> _ArrivingCall:
        alike = [call for call in self._calls if call.index == part.index or None in (call.index, part.index)]
        if named := [call for call in alike if call.id and call.id == part.id]:
            return named[-1]
        if alike and not alike[-1].ends_before(part):
            return alike[-1]
        self._calls.append(_ArrivingCall(part.index))
        return self._calls[-1]

    def finish(self, *, cut: bool) -> Iterator[Delta]:
        yield from self._tags.flush()
        calls = [call for call in self._calls if call.name or call.arguments]
        for call in calls[:-1] if cut else calls:
            opaque = {self._url: {**call.opaque, "message": self._signatures}}
            yield ToolCall(call.id or f"call_{uuid4().hex}", call.name, call.arguments or "{}", opaque)


def undeclared(sent: openai.BaseModel) -> dict[str, Any]:
    """A server's own extensions, which the SDK keeps but does not know."""
    return {name: value for name, value in (sent.model_extra or {}).items() if value is not None}


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def chat_messages(messages: Sequence[Message]) -> list[ChatCompletionMessageParam]:
    """A transcript in its wire form, message for message."""
    return [_message(message) for message in messages]


def _message(message: Message, url: str = "") -> ChatCompletionMessageParam:
    match message.role:
        case "system":
            return {"role": "system", "content": message.content}
        case "user" if message.images:
            pictures: Any = [
                {"type": "image_url", "image_url": {"url": image.url}} for image in message.images
            ]
            return {"role": "user", "content": [*pictures, {"type": "text", "text": message.content}]}
        case "user":
            return {"role": "user", "content": message.content}
        case "tool":
            return {"role": "tool", "content": message.content, "tool_call_id": message.tool_call_id or ""}
        case "assistant" if message.tool_calls:
            sent: Any = {"role": "assistant", "content": message.content or None, "tool_calls": []}
            for call in message.tool_calls:
                own = call.opaque.get(url, {})
                function = {**own.get("function", {}), "name": call.name, "arguments": call.arguments}
                sent["tool_calls"].append(
                    {**own.get("call", {}), "type": "function", "id": call.id, "function": function}
                )
                sent |= own.get("message", {})
            return cast(ChatCompletionMessageParam, sent)
        case _:
            return {"role": "assistant", "content": message.content}


def _tool(tool: ToolSpec) -> ChatCompletionFunctionToolParam:
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
    }
