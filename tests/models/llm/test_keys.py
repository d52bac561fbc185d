"""Which key goes to which server. Only loopback servers are sent anything."""

from contextlib import suppress

import pytest
from fakes import Recogniser, Voice
from loopback_provider import Json, LoopbackProvider
from provider_dialects import ANTHROPIC, CHAT, RESPONSES

from antiphon import Agent, tool
from antiphon.audio.samples import silence
from antiphon.errors import AntiphonError
from antiphon.models.asr.clips import transcribe
from antiphon.models.asr.protocol import Hints
from antiphon.models.llm.chat_omni import DASHSCOPE
from antiphon.models.protocols import Message, ModelError, Request
from antiphon.models.providers import share_out
from antiphon.models.registry import open_models
from antiphon.models.runtime import endpoint
from antiphon.models.runtime.endpoint import Endpoint
from antiphon.models.speech_to_speech.protocol import ModelSetup
from antiphon.models.tts.fish import FISH
from antiphon.pipeline.speaker import Speaker
from antiphon.settings import Settings

HELLO = Request((Message("user", "Hello"),))
VARIABLES = (
    "OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN "
    "DASHSCOPE_API_KEY FISH_API_KEY API_SERVER_KEY OPENCODE_SERVER_PASSWORD OPENSQUILLA_GATEWAY_TOKEN "
    "AGENT_BRIDGE_KEY"
)
BACK_ENDS = (endpoint.OPENCODE, endpoint.OPENSQUILLA, endpoint.BRIDGE)


@pytest.fixture(autouse=True)
def secrets(no_provider_variables, monkeypatch):
    for name in VARIABLES.split():
        monkeypatch.setenv(name, f"secret-{name}")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gateway: secret-{name}")


@tool
def hours() -> str:
    """Look up the opening hours."""


def opened(agent=None, **settings):
    agent = agent or Agent(asr=Recogniser(), tts=Voice())
    return open_models(Settings(turn_scorer="none", **settings), agent)


async def read(model):
    return [delta async for delta in model.stream(HELLO)]


class Locked(LoopbackProvider):
    def __init__(self):
        super().__init__()
        self.unscripted = Json(401, {"error": {"message": "Bad key"}})


async def use(role, models):
    if role == "asr":
        await transcribe(models.asr, silence(1), Hints())
    elif role == "tts":
        await Speaker(models.voice).line("Hello.")
    elif models.upstream:
        async with models.upstream.connect(ModelSetup("", Hints())):
            pass
    else:
        await read(models.reasoner if role == "reasoner" else models.talker)


@pytest.mark.parametrize("key", [None, "its-own-key"])
@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("asr", "openai:m"),
        ("asr", "chat:m"),
        ("talker", "openai:m"),
        ("talker", "responses:m"),
        ("talker", "anthropic:m"),
        ("reasoner", "openai:m"),
        ("tts", "openai:m/v"),
        ("tts", "fish:v"),
        ("omni", "chat:m"),
        ("omni", "realtime:m"),
        ("duplex", "live:m"),
        ("duplex", "moshi"),
    ],
)
async def test_a_url_gets_only_its_own_key_and_a_401_names_it(server, monkeypatch, role, name, key):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer secret-1\nX-Gateway: secret-2")
    agent = Agent(**{part: fake() for part, fake in (("asr", Recogniser), ("tts", Voice)) if part != role})
    async with Locked() as locked:
        settings = {"talker": "openai:m", "talker_url": server.url, "talker_key": "secret-of-the-talker"}
        settings |= {role: name, f"{role}_url": locked.url, f"{role}_key": key}
        async with opened(
            agent, mode=role if role in ("omni", "duplex") else "cascade", **settings
        ) as models:
            with pytest.raises(ModelError, match=rf"check {role}_key\b"):
                await use(role, models)
    headers = locked.received[0].headers
    assert "secret-" not in str(headers)
    assert headers.get("authorization", "Bearer none") == f"Bearer {key or 'none'}"


@pytest.mark.parametrize(
    ("provider", "url", "is_sent"),
    [
        (endpoint.OPENAI, None, True),
        (endpoint.OPENAI, "https://API.openai.com:443/v1/", True),
        (endpoint.OPENAI, "http://api.openai.com/v1", False),
        (endpoint.OPENAI, "https://api.openai.com:8443/v1", False),
        (endpoint.OPENAI, "https://api.openai.com.example/v1", False),
        (endpoint.OPENAI, "https://api.openai.com@other.example/v1", False),
        (endpoint.OPENAI, "https://gateway.example/ours/", True),
        (endpoint.OPENAI, "https://gateway.example/theirs", False),
        (endpoint.ANTHROPIC, "https://api.anthropic.com/", True),
        (endpoint.ANTHROPIC, "https://gateway.example/ours", False),
        (FISH, None, True),
        (FISH, "wss://api.fish.audio", True),
        (FISH, "ws://api.fish.audio", False),
        (DASHSCOPE, "https://dashscope.aliyuncs.com/compatible-mode/v1", True),
        (DASHSCOPE, "https://ours.us-east-1.maas.aliyuncs.com/compatible-mode/v1", True),
        (DASHSCOPE, "http://dashscope-intl.aliyuncs.com/compatible-mode/v1", False),
        (DASHSCOPE, "https://dashscope.oss-cn-beijing.aliyuncs.com/v1", False),
        (endpoint.HERMES, "http://localhost:9000/v1", True),
        (endpoint.HERMES, "https://localhost.example", False),
        *((back_end, "http://127.0.0.1:9000", True) for back_end in BACK_ENDS),
        *((back_end, "https://agents.example", False) for back_end in BACK_ENDS),
    ],
)
def test_where_a_providers_key_may_go(monkeypatch, provider, url, is_sent):
    if url:
        monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/ours")
    assert Endpoint.of(provider, base_url=url).key == (f"secret-{provider.key_variable}" if is_sent else "")


async def test_the_url_in_a_providers_variable_gets_its_key_and_headers(server, dialect, monkeypatch):
    prefix = "ANTHROPIC" if dialect is ANTHROPIC else "OPENAI"
    monkeypatch.setenv(f"{prefix}_BASE_URL", server.url + dialect.root)
    server.script(dialect.path, dialect.refusal(401, "Bad key"))
    async with opened(talker=f"{dialect.name}:m") as models:
        with pytest.raises(ModelError, match=rf"check {prefix}_API_KEY\)"):
            await read(models.talker)
    headers = server.received[0].headers
    assert headers["authorization"] == f"Bearer secret-{prefix}_API_KEY"
    assert headers["x-gateway"] == f"secret-{prefix}_CUSTOM_HEADERS"


@pytest.mark.parametrize("role", ["talker", "reasoner"])
@pytest.mark.parametrize("other", [ANTHROPIC, RESPONSES], ids=lambda dialect: dialect.name)
async def test_a_fallback_reaches_its_own_provider(server, monkeypatch, role, other):
    prefix = "ANTHROPIC" if other is ANTHROPIC else "OPENAI"
    async with LoopbackProvider() as hosted:
        monkeypatch.setenv(f"{prefix}_BASE_URL", hosted.url + other.root)
        hosted.script(other.path, other.reply("Hi"))
        settings = {role: f"openai:m, {other.name}:m", f"{role}_url": server.url, f"{role}_key": "own"}
        async with opened(**{"talker": "openai:m", "talker_url": server.url} | settings) as models:
            assert await read(getattr(models, role)) == ["Hi"]
    assert [request.headers["authorization"] for request in (*server.received, *hosted.received)] == [
        "Bearer own",
        f"Bearer secret-{prefix}_API_KEY",
    ]


@pytest.mark.parametrize(
    ("names", "owners"),
    [
        ("anthropic:a,openai:b,openai:c", ["openai:b", "openai:c"]),
        ("local:a,anthropic:openai:b", ["anthropic:openai:b"]),
    ],
)
def test_who_owns_the_url(names, owners):
    assert [
        name
        for name, given in share_out("language model", names, {"base_url": "x"}).items()
        if "base_url" in given
    ] == owners


@pytest.mark.parametrize(
    ("settings", "path", "key"),
    [
        ({}, CHAT.path, "talkers"),
        ({"reasoner_key": "reasoners"}, CHAT.path, "reasoners"),
        ({"reasoner_url": "{url}/other"}, "/other/chat/completions", "none"),
    ],
)
async def test_a_reasoner_that_defaults_to_the_talker(server, settings, path, key):
    agent = Agent(asr=Recogniser(), tts=Voice(), tools=[hours])
    talker = {"talker": "openai:m", "talker_url": f"{server.url}/v1", "talker_key": "talkers"}
    settings = {name: value.format(url=server.url) for name, value in settings.items()}
    async with opened(agent, **talker, **settings) as models:
        with suppress(ModelError):
            await read(models.reasoner)
    assert [(sent.path, sent.headers["authorization"]) for sent in server.received] == [
        (path, f"Bearer {key}")
    ]


async def test_a_key_with_a_bad_character_is_named_and_not_quoted(server):
    with pytest.raises(AntiphonError, match=r"^talker_key holds a character that no key has\.$"):
        async with opened(talker="openai:m", talker_url=server.url, talker_key="two\nlines"):
            pass
