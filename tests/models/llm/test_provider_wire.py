"""What differs from API to API."""

from itertools import pairwise

import pytest
from anthropic.types import MessageParam
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from provider_dialects import ANTHROPIC, CHAT, RESPONSES
from pydantic import TypeAdapter

from antiphon.models.llm import chat
from antiphon.models.llm.continuation import GO_ON
from antiphon.models.protocols import Message, ModelError, Request, ToolCall, ToolSpec
from antiphon.models.runtime.endpoint import Provider
from antiphon.models.runtime.failures import CapRefused, ContextFull, classify
from antiphon.voice.think_tags import Thinking, ThinkTags

SCHEMA = {"type": "object", "properties": {"day": {"type": "string"}}}
AWKWARD = Request(
    (
        Message("system", "Be brief."),
        Message("assistant", "Harbor Dental."),
        Message("user", "Hello."),
        Message("assistant", ""),
        Message("user", "Friday?"),
        Message("assistant", "One moment."),
        Message("assistant", "", (ToolCall("find:0", "find", '{"day": '),)),
        Message("tool", "Bad arguments", tool_call_id="find:0"),
        Message("user", "Or Monday."),
        Message("assistant", "On Monday "),
    ),
    tools=(ToolSpec("find", "Find slots.", SCHEMA),),
)


async def sent(server, model, dialect):
    server.script(dialect.path, dialect.reply("Hi"))
    assert [delta async for delta in model.stream(AWKWARD)] == ["Hi"]
    return server.received[0].body


async def test_chat_passes_a_prefill_and_extra_fields(server, connect):
    body = await sent(server, await connect(CHAT, options={"id_slot": 2, "grammar": 'root ::= "Hi"'}), CHAT)
    TypeAdapter(list[ChatCompletionMessageParam]).validate_python(body["messages"])
    assert (body["id_slot"], body["grammar"], body["max_tokens"]) == (2, 'root ::= "Hi"', 150)
    assert body["messages"][6]["tool_calls"][0]["id"] == body["messages"][7]["tool_call_id"]
    assert body["messages"][-1] == {"role": "assistant", "content": "On Monday "}
    assert body["tools"][0]["function"]["parameters"] == SCHEMA


async def test_openai_itself_gets_the_new_cap_and_no_prefill(server, connect, monkeypatch):
    monkeypatch.setattr(chat.ChatModel, "provider", Provider(server.url, "OPENAI_API_KEY", "OPENAI_BASE_URL"))
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    body = await sent(server, await connect(CHAT), CHAT)
    assert body["max_completion_tokens"] == 150 and "max_tokens" not in body
    assert body["messages"][-1] == {"role": "user", "content": GO_ON.content}


async def test_responses_transcript(server, connect):
    body = await sent(server, await connect(RESPONSES), RESPONSES)
    TypeAdapter(list[ResponseInputItemParam]).validate_python(body["input"])
    kinds = " ".join(item.get("role") or item["type"] for item in body["input"])
    assert (
        kinds == "system assistant user user assistant function_call function_call_output user assistant user"
    )
    assert body["store"] is False
    assert body["tools"][0]["parameters"] == SCHEMA


async def test_anthropic_transcript(server, connect):
    body = await sent(server, await connect(ANTHROPIC), ANTHROPIC)
    turns = body["messages"]
    TypeAdapter(list[MessageParam]).validate_python(turns)
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 3 + ["user"]
    assert [block["text"] for block in turns[2]["content"]] == ["Hello.", "Friday?"]
    call_id = turns[4]["content"][0]["tool_use_id"]
    assert turns[3]["content"][1] == {"type": "tool_use", "id": call_id, "name": "find", "input": {}}
    assert call_id.isalnum()
    blocks = [*body["system"], *(block for turn in turns for block in turn["content"])]
    assert [block["text"] for block in blocks if "cache_control" in block] == ["Be brief.", GO_ON.content]
    assert body["tools"][0]["input_schema"] == SCHEMA


async def test_chat_finds_thinking_in_all_its_forms(server, connect):
    server.script(CHAT.path, CHAT.reply({"reasoning": "a"}, Thinking("b"), "<thi", "nk>c</think>Hi <"))
    deltas = [delta async for delta in (await connect(CHAT)).stream(AWKWARD)]
    assert deltas == [Thinking("a"), Thinking("b"), Thinking("c"), "Hi ", "<"]


TAGGED = "1 < 2 <think>is <b> so?</think>yes <thin <think>never closed"


@given(st.sets(st.integers(0, len(TAGGED))))
def test_think_tags_however_they_are_split(points):
    edges = sorted(points | {0, len(TAGGED)})
    tags = ThinkTags()
    deltas = [delta for start, end in pairwise(edges) for delta in tags.feed(TAGGED[start:end])]
    deltas += tags.flush()
    assert "".join(delta for delta in deltas if isinstance(delta, str)) == "1 < 2 yes <thin "
    assert "".join(delta.text for delta in deltas if isinstance(delta, Thinking)) == "is <b> so?never closed"


@pytest.mark.parametrize(
    "message",
    [
        "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "input (5000 tokens) is larger than the max context size (4096 tokens). skipping",
        "Context size has been exceeded.",
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "Your input exceeds the context window of this model.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
    ],
)
def test_a_full_context_is_recognised(message):
    assert type(classify(message)) is ContextFull


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 9000. This model supports at most 8192 completion tokens.",
        "max_tokens: 9000 > 8192, which is the maximum allowed number of output tokens",
        "Invalid 'max_output_tokens': integer above maximum value. Expected a value <= 8192, but got 9000.",
        "`max_completion_tokens` must be less than or equal to `8192`",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
    ],
)
def test_the_allowed_cap_is_read(message):
    error = classify(message)
    assert isinstance(error, CapRefused) and error.cap == 8192


def test_other_numbers_are_not_caps():
    assert type(classify("Invalid 'max_output_tokens': expected a value >= 16, but got 1.")) is ModelError
