"""What each API is sent of a picture, and what is counted of its replies."""

import json

import pytest
from provider_dialects import ANTHROPIC, CHAT, RESPONSES

from antiphon import Image
from antiphon.models.llm.completion import complete
from antiphon.models.llm.resilient import Resilient
from antiphon.models.protocols import Message, Request, ToolCall
from antiphon.usage import Meter, current_meter

PICTURE = Image(b"a cat")
LOOKED = (
    Message("user", "Look."),
    Message("assistant", "", (ToolCall("abcdefghi", "look", "{}"),)),
    Message("tool", "Here.", tool_call_id="abcdefghi", images=(PICTURE,)),
)


def ask(model, *messages):
    return complete(Resilient([model], first_token_timeout=30, gap_timeout=30), Request(messages))


def with_usage(dialect):
    """100 tokens read, of which 60 were cached, and 7 written."""
    events = dialect.reply("Hi")
    if dialect is CHAT:
        usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
        events.append(
            events[-1] | {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 60}}}
        )
    elif dialect is RESPONSES:
        usage = {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}
        events[-1]["response"]["usage"] = usage
    else:
        events[0]["message"]["usage"] |= {
            "input_tokens": 30,
            "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 10,
        }
        events[-2]["usage"] = {"output_tokens": 7}
    return events


async def test_the_providers_own_counts_are_taken(server, dialect, model):
    current_meter.set(meter := Meter())
    server.script(dialect.path, dialect.refusal(429, "Slow down"), with_usage(dialect))
    await ask(model, Message("user", "Hello"))
    used = meter.models[f"{dialect.name}:m"]
    assert (used.input_tokens, used.cached_tokens, used.output_tokens, used.estimated_tokens) == (
        100,
        60,
        7,
        0,
    )


@pytest.mark.parametrize(
    ("dialect", "part"), [(CHAT, "image_url"), (RESPONSES, "input_image"), (ANTHROPIC, "image")]
)
async def test_a_tools_picture_follows_its_result_in_the_users_message(server, dialect, model, part):
    server.script(dialect.path, dialect.reply("A cat."))
    await ask(model, *LOOKED)
    last = server.received[0].body[dialect.transcript][-1]
    [picture] = [block for block in last["content"] if block["type"] == part]
    assert last["role"] == "user" and PICTURE.base64 in json.dumps(picture)


async def test_a_model_that_refuses_pictures_is_told_that_it_cannot_see(server, dialect, model):
    server.script(
        dialect.path, dialect.refusal(400, "image input is not supported"), dialect.reply("I can't.")
    )
    assert await ask(model, *LOOKED) == "I can't."
    again = json.dumps(server.received[1].body)
    assert "cannot see" in again and PICTURE.base64 not in again
