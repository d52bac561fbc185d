"""OpenAI's Responses API. Nothing is stored there: every request carries the whole transcript."""

from collections.abc import AsyncGenerator, Iterator
from itertools import dropwhile, takewhile
from typing import Any

import openai
from openai.types.responses import FunctionToolParam, ResponseStreamEvent

from antiphon.models.llm.chat import undeclared
from antiphon.models.llm.continuation import without_prefill
from antiphon.models.llm.hosted import HostedModel
from antiphon.models.protocols import Delta, Message, ModelError, Request, ToolCall, ToolSpec, Transient
from antiphon.models.runtime.failures import WRITING_CALL, CutShort
from antiphon.models.runtime.openai_sdk import OpenAIModel
from antiphon.voice.think_tags import Thinking

LOWEST_CAP = 16  # The API refuses less.


class ResponsesModel(OpenAIModel, HostedModel):
    prefix = resource = "responses"
    _has_phases = False  # the model labels its messages, and so expects the labels back

    async def _ask(self, request: Request) -> AsyncGenerator[Delta, None]:
        completed = False
        before: list[dict[str, Any]] = []  # the reasoning and messages since the last call
        with self._failures():
            async with await self._client.responses.create(
                model=self.model,
                input=[
                    item for message in without_prefill(request.messages) for item in self._items(message)
                ],
                tools=[_tool(tool) for tool in request.tools] or openai.omit,
                tool_choice="required" if request.must_call else openai.omit,
                max_output_tokens=max(request.max_tokens, LOWEST_CAP),
                store=False,
                stream=True,
                extra_body=self._fields(),
            ) as events:
                # Reading to the very end lets the connection be used again.
                async for event in events:
                    if usage := getattr(getattr(event, "response", None), "usage", None):
                        request.usage.input_tokens = usage.input_tokens
                        request.usage.output_tokens = usage.output_tokens
                        request.usage.cached_tokens = getattr(usage.input_tokens_details, "cached_tokens", 0)
                    completed |= event.type == "response.completed"
                    if delta := self._delta(event, before):
                        yield delta
        if not completed:
            raise Transient("the stream ended before the reply did")

    def _fields(self) -> dict[str, Any]:
        fields = dict(self._endpoint.options)
        effort = fields.pop("reasoning_effort", None)
        return {"reasoning": {"effort": effort}} | fields if effort else fields

    def _delta(self, event: ResponseStreamEvent, before: list[dict[str, Any]]) -> Delta | None:
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                return event.delta
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
                return Thinking(event.delta)
            case "response.function_call_arguments.delta":
                return WRITING_CALL
            case "response.output_item.done":
                if event.item.type == "function_call" and event.item.status != "incomplete":
                    opaque = {self._endpoint.url: {"item": undeclared(event.item), "before": [*before]}}
                    before.clear()
                    return ToolCall(event.item.call_id, event.item.name, event.item.arguments or "{}", opaque)
                if event.item.type == "reasoning" and event.item.encrypted_content:  # or it is only an id
                    before.append(event.item.to_dict())
                elif event.item.type == "message" and event.item.phase:
                    self._has_phases = True
                    before.append({"role": "assistant", "phase": event.item.phase})
            case "response.incomplete":
                details = event.response.incomplete_details
                if details and details.reason == "max_output_tokens":
                    raise CutShort
                raise ModelError(f"the reply was left incomplete: {details and details.reason}")
            case "response.failed":
                error = event.response.error
                passes = bool(error and error.code in ("server_error", "rate_limit_exceeded"))
                raise self._endpoint.refusal(error.message if error else "the reply failed", passes=passes)
            case "error":
                raise self._endpoint.refusal(event.message)
        return None

    def _items(self, message: Message) -> Iterator[Any]:
        if message.role == "tool":
            yield {
                "type": "function_call_output",
                "call_id": message.tool_call_id or "",
                "output": message.content,
            }
            return
        text: dict[str, Any] = {"role": message.role, "content": message.content}
        if pictures := [
            {"type": "input_image", "image_url": i.url, "detail": "auto"} for i in message.images
        ]:
            text["content"] = [*pictures, {"type": "input_text", "text": message.content}]
        if self._has_phases and message.role == "assistant":
            text["phase"] = "commentary" if message.tool_calls else "final_answer"
        items: list[dict[str, Any]] = []
        for call in message.tool_calls:
            own = call.opaque.get(self._endpoint.url, {})
            sent = {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
            items += [*own.get("before", ()), own.get("item", {}) | sent]
        yield from takewhile(_is_reasoning, items)
        if message.content:
            yield text | next((item for item in items if "role" in item), {})
        yield from (item for item in dropwhile(_is_reasoning, items) if "role" not in item)


def _is_reasoning(item: dict[str, Any]) -> bool:
    return item.get("type") == "reasoning"


def _tool(tool: ToolSpec) -> FunctionToolParam:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": False,  # Strict schemas cannot have optional arguments.
    }
