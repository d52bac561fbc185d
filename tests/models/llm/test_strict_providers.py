"""Providers that refuse more than their API's types do. Each stand-in refuses in that provider's words."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import jsonschema
import pytest
from fakes import Voice
from loopback_provider import DROP
from provider_dialects import ANTHROPIC, CHAT, RESPONSES

from antiphon import Agent, tool
from antiphon.adapters.contract import check_language_model
from antiphon.cli import checkup
from antiphon.errors import AntiphonError
from antiphon.models.llm.portable import portable_name, portable_spec
from antiphon.models.llm.resilient import Resilient
from antiphon.models.protocols import Message, ModelError, Request, ToolCall, ToolSpec
from antiphon.models.registry import open_models
from antiphon.models.runtime.failures import ContextFull, classify
from antiphon.settings import load_settings
from antiphon.voice.think_tags import Thinking

HELLO = Request((Message("user", "Hello"),))
PAGE = {
    "properties": {"page": {"type": "string"}, "title": {"type": "string"}},
    "required": ["page", "title"],
}
TABLE = {
    "properties": {"table": {"type": "integer"}, "title": {"type": "string"}},
    "required": ["table", "title"],
}
NOTION = ToolSpec(
    "notion.pages/create", "Make one.", {"oneOf": [PAGE, {"$ref": "#/$defs/t"}], "$defs": {"t": TABLE}}
)
CLIENTS_CALL = (
    Message("assistant", "", (ToolCall("call_0123456789abcdef", "weather", "{}"),)),
    Message("tool", "Sunny", tool_call_id="call_0123456789abcdef"),
)


def functions(body):
    return [each.get("function", each) for each in body.get("tools", ())]


def schemas(body):
    return [each.get("parameters") or each["input_schema"] for each in functions(body)]


def calls(body):
    return [message for message in body["messages"] if message.get("tool_calls")]


def roles(body):
    return [message["role"] for message in body["messages"] if message["role"] != "system"]


def bad_name(body):
    return any(not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", each["name"]) for each in functions(body))


RULES = {
    "gpt-6": (
        CHAT,
        lambda body: body.get("tools") and body.get("reasoning_effort") != "none",
        "Function tools with reasoning_effort are not supported for gpt-6-sol in /v1/chat/completions.",
    ),
    "groq": (
        CHAT,
        lambda body: any("required" in schema and not schema["properties"] for schema in schemas(body)),
        "invalid JSON schema for tool: 'required' present but 'properties' is missing",
    ),
    "azure": (
        CHAT,
        lambda body: "max_tokens" in body,
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.",
    ),
    "gemma": (
        CHAT,
        lambda body: roles(body)[0] != "user" or any(a == b != "tool" for a, b in pairwise(roles(body))),
        "Conversation roles must alternate user/assistant/user/assistant/...",
    ),
    "deepseek": (
        CHAT,
        lambda body: any("reasoning_content" not in message for message in calls(body)),
        "The reasoning_content in the thinking mode must be passed back to the API.",
    ),
    "no thinking back": (
        CHAT,
        lambda body: any("reasoning_content" in message for message in calls(body)),
        "messages.3: property 'reasoning_content' is unsupported",
    ),
    "mistral": (
        CHAT,
        lambda body: any(not re.fullmatch(r"[a-zA-Z0-9]{9}", m["tool_calls"][0]["id"]) for m in calls(body)),
        "Tool call id must be a-z, A-Z, 0-9, with a length of 9.",
    ),
    "openai names": (CHAT, bad_name, "Invalid 'tools[0].function.name': string does not match pattern."),
    "responses names": (RESPONSES, bad_name, "Invalid 'tools[0].name': string does not match pattern."),
    "anthropic names": (ANTHROPIC, bad_name, "tools.0.custom.name: String should match pattern"),
    "anthropic schemas": (
        ANTHROPIC,
        lambda body: any(schema.keys() & {"oneOf", "anyOf", "allOf"} for schema in schemas(body)),
        "input_schema does not support oneOf, allOf, or anyOf at the top level",
    ),
    "opus 5.5": (
        ANTHROPIC,
        lambda body: body.get("tool_choice", {}).get("type") in ("any", "tool"),
        'tool_choice: type "tool" and "any" are not supported for this model.',
    ),
}


def provider(dialect, breaks=lambda body: False, complaint=""):
    """It calls the first tool that it is offered, until it has that tool's result."""

    def respond(body):
        if breaks(body):
            return dialect.refusal(400, complaint)
        if functions(body) and "depot" not in json.dumps(body):
            call = ToolCall("Ab3dEf6hI", functions(body)[0]["name"], '{"parcel": "118"}')
            return dialect.reply(Thinking("Hm."), call)
        return dialect.reply("Yes.")

    return respond


def guarded(*models):
    return Resilient(models, first_token_timeout=10, gap_timeout=5)


async def read(model, request=HELLO):
    return [delta async for delta in model.stream(request) if not isinstance(delta, Thinking)]


@pytest.mark.parametrize("name", RULES)
async def test_a_strict_provider_holds_a_conversation_with_tools(server, connect, name):
    dialect, breaks, complaint = RULES[name]
    server.unscripted, model = provider(dialect, breaks, complaint), await connect(dialect)
    await check_language_model(model, tools=(NOTION,))
    messages = (Message("user", "Hi"), *CLIENTS_CALL)
    [call] = await read(model, Request(messages, tools=(NOTION,)))
    assert call.name == NOTION.name
    assert sum(bool(breaks(body)) for body in server.bodies(dialect.path)) <= 1, "it is learnt once"


def test_a_flattened_schema_takes_either_branch_and_no_two_names_collide():
    flat = portable_spec(NOTION).parameters
    for arguments in {"page": "a", "title": "b"}, {"table": 1, "title": "b"}:
        jsonschema.validate(arguments, flat)
    assert flat["required"] == ["title"] and [*flat["properties"]] == ["page", "title", "table"]
    names = ["a.b", "a_b", "a/b", "é", "9", "x" * 64, "x" * 65, "x" * 66]
    assert len({*map(portable_name, names)}) == len(names) and not bad_name(
        {"tools": [{"name": portable_name(name)} for name in names]}
    )


async def test_a_model_that_thinks_gets_room_and_one_that_never_answers_gives_way(server, connect):
    def thinker(needed):
        thought = Thinking("Hm.")
        return lambda body: ANTHROPIC.reply(
            thought, *["Hi."] * (fits := body["max_tokens"] > needed), end="stop" if fits else "length"
        )

    server.unscripted, model = thinker(1000), guarded(await connect(ANTHROPIC), await connect(CHAT))
    assert await read(model) == await read(model) == ["Hi."] and len(server.received) == 3
    server.unscripted = thinker(10**6)
    server.script(CHAT.path, CHAT.reply("From the fallback."))
    assert await read(model) == ["From the fallback."]


async def test_a_passing_refusal_is_retried_and_nothing_is_said_twice(server, dialect, model):
    limited, broken = dialect.refusal(429, "Slow down"), dialect.refusal(503, "Unavailable")
    begun = [*dialect.reply("We close at six ", end=None), DROP]
    server.script(dialect.path, limited, broken, begun, dialect.reply("We close at six tonight."))
    assert "".join(await read(guarded(model))) == "We close at six tonight."


async def test_a_wait_beyond_the_turn_or_an_empty_account_is_not_retried(server, dialect, model):
    limited = replace(dialect.refusal(429, "Slow down"), headers="Retry-After: 20\r\n")
    server.script(dialect.path, limited, dialect.refusal(429, "You exceeded your current quota"))
    for complaint in "Slow down", "quota":
        with pytest.raises(ModelError, match=complaint):
            await read(guarded(model))
    assert len(server.received) == 2


async def answered(server, dialect, model, events):
    """The transcript that is sent with the result of the reply's call."""
    server.script(dialect.path, events, dialect.reply("Done."))
    *_, call = await read(model)
    turn = Message("assistant", "Let me see.", (call,)), Message("tool", "Ok", tool_call_id=call.id)
    await read(model, Request((*HELLO.messages, *turn)))
    return server.received[-1].body[dialect.transcript]


async def test_anthropics_thinking_goes_back_first_and_untouched(server, connect):
    events = ANTHROPIC.reply(Thinking("Hm."), "Let me see.", ToolCall("toolu_1", "find", "{}"))
    signed = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "signature_delta", "signature": "s1"},
    }
    hidden = {"type": "redacted_thinking", "data": "xyz"}
    events[3:3] = [signed, {"type": "content_block_start", "index": 9, "content_block": hidden}]
    thinking, redacted, text, call = (await answered(server, ANTHROPIC, await connect(ANTHROPIC), events))[1][
        "content"
    ]
    assert (thinking, redacted) == ({"type": "thinking", "thinking": "Hm.", "signature": "s1"}, hidden)
    assert (text["text"], call["id"]) == ("Let me see.", "toolu_1")


async def test_responses_reasoning_and_phases_go_back(server, connect):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "xyz"}
    message = {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": [],
        "phase": "commentary",
    }
    events = RESPONSES.reply(ToolCall("call_1", "find", "{}"))
    events[1:1] = [
        RESPONSES.event("output_item.done", item=item, output_index=0) for item in (reasoning, message)
    ]
    sent = await answered(server, RESPONSES, model := await connect(RESPONSES), events)
    assert sent[1:3] == [reasoning, {"role": "assistant", "content": "Let me see.", "phase": "commentary"}]
    server.script(RESPONSES.path, RESPONSES.reply("Bye."))
    await read(model, Request((Message("assistant", "Hi."), *HELLO.messages)))
    assert server.received[-1].body["input"][0]["phase"] == "final_answer"


async def test_deepseeks_thinking_goes_back_whole(server, connect):
    events = CHAT.reply(Thinking("Hm, "), Thinking("yes."), ToolCall("call_1", "find", "{}"))
    assert (await answered(server, CHAT, await connect(CHAT), events))[1]["reasoning_content"] == "Hm, yes."


def test_gpt_5s_full_context_is_recognised():
    complaint = "Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 297006."
    assert isinstance(classify(complaint, 400), ContextFull)


@pytest.mark.parametrize(
    ("dialect", "effort"),
    [
        (CHAT, {"reasoning_effort": "low"}),
        (RESPONSES, {"reasoning": {"effort": "low"}}),
        (ANTHROPIC, {"output_config": {"effort": "low"}}),
    ],
    ids=["openai", "responses", "anthropic"],
)
async def test_each_roles_options_are_sent_in_the_apis_own_terms(server, dialect, effort, monkeypatch):
    monkeypatch.setenv("ANTIPHON_REASONER_OPTIONS", '{"temperature": 0}')
    options = {"temperature": 0.3, "reasoning_effort": "low", "max_tokens": 40, "service_tier": "auto"}
    agent = Agent(talker=f"{dialect.name}:m", talker_options=options)
    server.unscripted = dialect.reply("Cut sh", end="length")
    settings = load_settings({"talker_url": server.url + dialect.root}, agent)
    async with open_models(settings, replace(agent, tools=[hours]), text_only=True) as models:
        assert await read(models.talker) == ["Cut sh"]
        await read(models.reasoner)
    talker, reasoner, _ = server.bodies(dialect.path)
    assert talker.items() >= ({"temperature": 0.3, dialect.cap: 40, "service_tier": "auto"} | effort).items()
    assert (reasoner["temperature"], reasoner[dialect.cap]) == (0, 150) and "service_tier" not in reasoner


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("warm", "talker_options: give a JSON object"),
        ('{"temperature": 9}', "temperature must be"),
        ('{"max_tokens": "many"}', "max_tokens must be"),
        ('{"stream": false}', "stream is Antiphon's"),
        ('{"top_k": 3}', "runs here, and does not take the option top_k"),
    ],
)
async def test_a_bad_option_is_named(options, complaint):
    with pytest.raises(AntiphonError, match=complaint):
        async with open_models(load_settings({"talker_options": options}), Agent(), text_only=True):
            pass


@tool
def hours() -> str:
    """Look up the opening hours."""
    raise AssertionError("the doctor must run no tool")


async def test_the_doctor_fails_where_a_call_would(server):
    class Ears:
        async def transcribe(self, audio, hints):
            return "Hello."

    agent = Agent(asr=Ears(), tts=Voice(delay=0), talker="openai:m", turn_scorer="none", tools=[hours])
    settings = load_settings({"talker_url": f"{server.url}/v1"}, agent)
    server.unscripted = provider(CHAT)
    assert "calls a tool and takes its result" in await checkup.models(agent, settings)
    assert "hours" in [function["name"] for function in functions(server.received[-1].body)]
    faults = {
        "no signature": provider(CHAT, calls, "Function call is missing a thought_signature: no signature"),
        "no tools": provider(CHAT, functions, "This model has no tools"),
        "used all of": CHAT.reply(Thinking("Hm."), end="length"),
    }
    for complaint, server.unscripted in faults.items():
        with pytest.raises(AntiphonError, match=complaint):
            await checkup.models(agent, settings)
