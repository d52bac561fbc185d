"""What all three adapters do alike, through the real SDKs."""

import asyncio
import math
import subprocess
import sys

import pytest
from fakes import adapter
from loopback_provider import DROP, STALL, LoopbackProvider

from antiphon.errors import AntiphonError
from antiphon.models.llm.resilient import Resilient
from antiphon.models.protocols import Message, ModelError, Request, ToolCall, Transient
from antiphon.models.runtime.failures import WRITING_CALL, CutShort
from antiphon.voice.think_tags import Thinking

HELLO = Request((Message("system", "Be brief."), Message("user", "Hello")))
FIND = ToolCall("call_1", "find_slots", '{"day": "Friday"}')
KEY = "sk-not-a-real-key-123"


async def read(model, request=HELLO):
    return [delta async for delta in model.stream(request) if delta != WRITING_CALL]


def resilient(*models, first=math.inf, gap=math.inf):
    return Resilient(models, first_token_timeout=first, gap_timeout=gap)


async def test_text_thinking_and_whole_tool_calls(server, dialect, model):
    deltas = [Thinking("They want Friday."), "One ", "moment.", FIND]
    server.script(dialect.path, dialect.reply(*deltas, ToolCall("call_2", "end_call", "")))
    assert await read(model) == [*deltas, ToolCall("call_2", "end_call", "{}")]


async def test_a_cut_tool_call_is_not_yielded(server, dialect, model):
    server.script(dialect.path, dialect.reply(FIND, ToolCall("call_2", "book", '{"day": "Fri'), end="length"))
    calls = []
    with pytest.raises(CutShort):
        async for delta in model.stream(HELLO):
            calls += [delta] if isinstance(delta, ToolCall) else []
    assert calls == [FIND]


@pytest.mark.parametrize("wrap", [lambda model: model, resilient], ids=["bare", "resilient"])
async def test_closing_hangs_up(server, dialect, model, wrap):
    server.script(dialect.path, [*dialect.reply("Hi", end=None), STALL])
    deltas = wrap(model).stream(HELLO)
    assert await anext(deltas) == "Hi"
    await deltas.aclose()
    await asyncio.wait_for(server.received[0].hung_up.wait(), 30)


async def test_cancelling_hangs_up(server, dialect, model):
    server.script(dialect.path, [*dialect.reply(end=None), STALL])
    reading = asyncio.create_task(read(resilient(model, first=60)))
    await server.arrived.wait()
    reading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await reading
    await asyncio.wait_for(server.received[0].hung_up.wait(), 30)


async def test_a_broken_stream_is_a_model_error(server, dialect, model):
    begun = dialect.reply("Hi", end=None)
    garbled = [*begun, "{not json"]
    filtered = dialect.reply("Hi", end="filter")
    either = (Transient, ModelError)  # one SDK skips a line that it cannot read
    cases = (begun, [Transient]), ([*begun, DROP], [Transient]), (garbled, either), (filtered, [ModelError])
    for reply, kinds in cases:
        server.script(dialect.path, reply)
        with pytest.raises(ModelError) as raised:
            await read(model)
        assert type(raised.value) in kinds


async def test_an_error_inside_the_stream_is_quoted(server, dialect, model):
    server.script(dialect.path, [*dialect.reply(end=None), dialect.error_event("Overloaded")])
    with pytest.raises(ModelError, match=r"^Overloaded$"):
        await read(model)


async def test_the_sdk_does_not_retry(server, dialect, model):
    server.script(dialect.path, dialect.refusal(429, "Slow down"), dialect.reply("Hi"))
    with pytest.raises(ModelError, match="HTTP 429: Slow down"):
        await read(model)
    assert len(server.received) == 1


@pytest.mark.parametrize(("status", "quoted"), [(401, KEY[:12]), (403, KEY)])
async def test_the_key_is_sent_but_never_quoted(server, dialect, connect, status, quoted):
    model = await connect(dialect, api_key=KEY)
    server.script(dialect.path, dialect.refusal(status, f"Bad key {quoted}"))
    with pytest.raises(ModelError, match=str(status)) as raised:
        await read(resilient(model))
    assert KEY[:12] not in str(raised.value)
    assert any(KEY in value for value in server.received[0].headers.values())


async def test_loopback_skips_the_proxy(server, dialect, connect, monkeypatch):
    async with LoopbackProvider() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.script(dialect.path, dialect.reply("Hi"))
        assert await read(await connect(dialect)) == ["Hi"]
        assert proxy.received == []


async def test_a_refused_cap_is_retried_and_remembered(server, dialect, model):
    refusal = dialect.refusal(400, "max_tokens: 150 > 64, which is the maximum allowed")
    server.script(dialect.path, refusal, dialect.reply("Hi"), dialect.reply("Again"))
    model = resilient(model)
    assert await read(model) + await read(model) == ["Hi", "Again"]
    assert [body[dialect.cap] for body in server.bodies(dialect.path)] == [150, 64, 64]


async def test_a_cut_reply_is_continued(server, dialect, model):
    rest = dialect.reply("We open at ni", "ne.")
    server.script(dialect.path, dialect.reply("We open at ni", end="length"), rest)
    assert "".join(await read(resilient(model))) == "We open at nine."
    assert "We open at ni" in str(server.received[1].body[dialect.transcript])


async def test_a_full_context_is_trimmed(server, dialect, model):
    server.script(dialect.path, dialect.refusal(400, "prompt is too long: 9 tokens > 8"), dialect.reply("Hi"))
    request = Request((*HELLO.messages, Message("assistant", "Good morning"), Message("user", "Parking?")))
    assert await read(resilient(model), request) == ["Hi"]
    sent = str(server.received[1].body)
    assert "Be brief." in sent and "Parking?" in sent and "Hello" not in sent


async def test_keep_alives_are_not_tokens(server, dialect, model):
    server.script(dialect.path, [*dialect.reply("\n", end=None), STALL])
    with pytest.raises(ModelError, match=f"{dialect.name}:m: no first token"):
        await read(resilient(model, first=0.1))


async def test_the_fallback_takes_over_a_stalled_sentence(server, dialect, model):
    class Fallback:
        async def stream(self, request):
            yield request.messages[-1].content + " nine."

    server.script(dialect.path, [*dialect.reply("We open at", end=None), STALL])
    assert await read(resilient(model, Fallback(), gap=0.1)) == ["We open at", " nine."]
    await asyncio.wait_for(server.received[0].hung_up.wait(), 30)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("openai:m", "OPENAI_API_KEY"),
        ("responses:m", "OPENAI_API_KEY"),
        ("anthropic:m", "ANTHROPIC_API_KEY"),
        ("hermes:", "API_SERVER_KEY"),
    ],
)
async def test_a_missing_key_is_named(name, variable):
    model = adapter("language model", name, base_url=None)
    with pytest.raises(AntiphonError, match=f"Set {variable}"):
        await model.start()  # This sends nothing.
    await model.close()


@pytest.mark.parametrize("url", ["localhost:8080", "http://127.0.0.1:port"])
async def test_a_bad_url_is_explained(url):
    with pytest.raises(AntiphonError, match="URL"):
        await adapter("language model", "openai:m", base_url=url).start()


@pytest.mark.parametrize("name", ["gpt", "google:gemini", "openai:", "hermes:large"])
def test_an_unknown_name_lists_the_providers(name):
    with pytest.raises(AntiphonError, match=r"local:.*openai:.*responses:.*anthropic:.*hermes:"):
        adapter("language model", name, base_url=None)


def test_no_sdk_is_imported_until_chosen():
    code = (
        "import sys, antiphon.models.providers, antiphon.models.llm.resilient;"
        "print({'openai', 'anthropic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
