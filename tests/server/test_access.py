"""Keys, tokens, origins and TLS."""

import base64
import json
import logging
import ssl
import subprocess
import time

import httpx2
import pytest
import websockets
from app_server import KEY, app_server, next_event, routes_of
from fakes import Model, fake_models
from openai import AsyncOpenAI
from support import need

from antiphon import Agent
from antiphon.errors import AntiphonError
from antiphon.server import serving
from antiphon.server.tokens import Token, Tokens
from antiphon.settings import Settings, load_settings

SECRET = "Never give a discount of more than a tenth."
SITE = "https://clinic.example"


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


def as_browser(server, token, query=""):
    protocols = ["realtime", f"openai-insecure-api-key.{token}"]
    return server.connect(f"/v1/realtime{query}", additional_headers={}, subprotocols=protocols)


async def mint(server, query="", **body):
    return (await server.http.post(f"/v1/realtime/client_secrets{query}", json=body)).json()["value"]


@pytest.fixture
async def server():
    async with app_server(api_key=KEY, allowed_origins=f"{SITE}/") as server:
        yield server


def test_only_loopback_is_served_without_a_key():
    with pytest.raises(AntiphonError, match="ANTIPHON_API_KEY"):
        serving.listen(Settings(host="0.0.0.0", port=0))


async def test_every_route_but_the_pages_and_probes_needs_the_key(server):
    token, reached = await mint(server), {"nothing": set(), "wrong": set(), "token": set()}
    for method, path in routes_of(server.app):
        for name, credential in {"nothing": "", "wrong": KEY[:-1], "token": token}.items():
            headers = {"Authorization": f"Bearer {credential}".strip()}
            if method == "WEBSOCKET":
                try:
                    async with server.connect(path, additional_headers=headers):
                        status = 101
                except websockets.InvalidStatus as error:
                    status = error.response.status_code
            else:
                status = (await server.http.request(method, path, headers=headers)).status_code
            if status not in (401, 403):
                reached[name].add(path)
    with_own_proof = {"/hooks/{name}", "/link/answer"}
    assert reached["nothing"] == reached["wrong"] == {"/", "/healthz", "/readyz"} | with_own_proof
    assert reached["token"] - reached["wrong"] == {
        "/v1/realtime",
        "/v1/realtime/calls",
        "/v1/realtime/calls/{call_id}/hangup",
        "/v1/realtime/ice_servers",
    }


async def test_a_token_carries_its_session_to_another_worker_and_hides_it(server):
    async with AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY) as client:
        secret = await client.realtime.client_secrets.create(
            expires_after={"anchor": "created_at", "seconds": 60},
            session={"type": "realtime", "instructions": SECRET},
        )
    assert secret.expires_at == pytest.approx(time.time() + 60, abs=30)
    assert b"discount" not in secret.to_json().encode() + base64.urlsafe_b64decode(secret.value[3:][:80])

    talker, seen = Model(), []
    async with (
        app_server(fake_models(talker), api_key=KEY) as other,
        as_browser(other, secret.value) as socket,
    ):
        assert socket.subprotocol == "realtime"
        change = {"type": "realtime", "instructions": "Give it away."}
        await socket.send(json.dumps({"type": "session.update", "session": change}))
        await next_event(socket, "error", seen)
        await socket.send(json.dumps({"type": "response.create"}))
        await next_event(socket, "response.output_audio.delta", seen)
    prompt = str(talker.requests[-1].messages)
    assert SECRET in prompt and "Give it away" not in prompt
    assert "discount" not in str(seen)


async def test_expired_altered_and_foreign_tokens_are_refused(server):
    good = await mint(server)
    tokens = {
        Tokens(server.switchboard.settings.api_key).seal(Token(int(time.time()) - 1, {}, {})): "expired",
        Tokens(None).seal(Token(int(time.time()) + 60, {}, {})): "not one of",
        good[:40] + good[40:].swapcase(): "not one of",
        good[:30]: "not one of",
    }
    for token, cause in tokens.items():
        response = await server.http.get("/v1/realtime/ice_servers", headers=bearer(token))
        assert response.status_code == 401 and cause in response.text and token not in response.text


async def test_a_session_too_large_for_a_header_is_refused_when_minting(server):
    words = " ".join(f"{n * 2654435761 % 2**32:x}" for n in range(3000))
    response = await server.http.post(
        "/v1/realtime/client_secrets", json={"session": {"instructions": words}}
    )
    assert response.status_code == 400 and "agent file" in response.text
    async with as_browser(server, await mint(server, session={"instructions": words[:7500]})) as socket:
        assert await next_event(socket, "session.created")


async def test_a_token_resumes_and_ends_only_its_own_calls(server):
    own, other = await mint(server), await mint(server)
    async with as_browser(server, own) as first:
        call_id = (await next_event(first, "session.created"))["session"]["id"]
        await first.send(json.dumps({"type": "response.create"}))
        await next_event(first, "response.created")
        token_id = server.switchboard.calls[call_id].info.parameters["token_id"]
        async with as_browser(server, other, f"?resume={call_id}&token_id={token_id}") as stranger:
            await next_event(stranger, "error")
            await stranger.wait_closed()
        hang_up = await server.http.post(f"/v1/realtime/calls/{call_id}/hangup", headers=bearer(other))
        call = server.switchboard.calls[call_id]
        assert hang_up.status_code == 404 and not call.ended.is_set()
        async with as_browser(server, own, f"?resume={call_id}"):
            await first.wait_closed()
        assert call.info.end_reason == "resumed"


async def test_parameters_given_when_minting_cannot_be_overridden():
    seen = []

    def for_call(call):
        seen.append((call.parameters["patient"], call.parameters["page"]))
        return Agent(greeting="Hello.")

    async with (
        app_server(agent=Agent(for_call=for_call), api_key=KEY) as server,
        as_browser(server, await mint(server, "?patient=7"), "?patient=8&page=home") as socket,
    ):
        await next_event(socket, "response.created")
    assert seen == [("7", "home")]


async def test_only_allowed_sites_may_call_from_their_pages(server):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    async with httpx2.AsyncClient(base_url=server.url, trust_env=False) as keyless:
        for origin, allowed in (SITE, SITE), ("https://other.example", None):
            preflight = await keyless.options("/v1/realtime/calls", headers=asking | {"Origin": origin})
            assert preflight.headers.get("access-control-allow-origin") == allowed
    async with server.connect(origin=SITE) as socket:
        assert await next_event(socket, "session.created")
    with pytest.raises(websockets.InvalidStatus, match="403"):
        await server.connect(origin="https://other.example")
    behind_a_proxy = {"Host": "voice.example", "Origin": "https://voice.example"}
    assert (await server.http.get("/v1/realtime/ice_servers", headers=behind_a_proxy)).status_code == 200


async def test_without_a_key_no_other_site_or_name_is_served():
    async with app_server() as server:
        for headers in {"Origin": SITE}, {"Origin": "null"}, {"Host": "clinic.example"}, {"Host": "[x"}:
            assert (await server.http.post("/v1/realtime/calls", headers=headers)).status_code in (400, 403)
            assert (await server.http.get("/", headers=headers)).status_code in (400, 403)
        with pytest.raises(websockets.InvalidStatus, match="403"):
            await server.connect(origin=SITE)
        for credential in "anything", await mint(server):
            async with server.connect(origin=server.url, additional_headers=bearer(credential)) as socket:
                assert await next_event(socket, "session.created")


async def test_credentials_reach_no_log_or_file(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "websockets.client")  # the test's own end
    caplog.handler.setLevel(logging.DEBUG)
    async with app_server(api_key=KEY, data_dir=tmp_path) as server:
        token = await mint(server)
        for connection in server.connect(), as_browser(server, token):
            async with connection as socket:
                await socket.send(json.dumps({"type": "response.create"}))
                await next_event(socket, "response.created")
        written = repr(server.switchboard.settings)
    written += caplog.text + "".join(file.read_text("latin-1") for file in tmp_path.glob("*.*"))
    assert "call_" in written and KEY not in written and token not in written


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"api_key": "hunter2"}, "16 or more"),
        ({"allowed_origins": "clinic.example"}, "scheme"),
        ({"udp_ports": "50010-50000"}, "first and the last"),
        ({"udp_ports": "many"}, "udp_ports"),
        ({"stun_url": "stun.example"}, "stun:HOST"),
        ({"turn_url": "turn:relay.example"}, "turn_secret"),
        ({"public_address": "voice.example"}, "address"),
    ],
)
def test_a_bad_setting_is_explained_and_no_key_is_echoed(setting, cause):
    with pytest.raises(AntiphonError, match=cause) as error:
        load_settings(setting)
    assert "hunter2" not in str(error.value)


async def test_tls(tmp_path):
    files = {"tls_cert": tmp_path / "cert.pem", "tls_key": tmp_path / "key.pem"}
    with pytest.raises(AntiphonError, match="tls_cert"):
        await app_server(**files).__aenter__()
    options = "-x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [
        need("openssl"),
        "req",
        *options.split(),
        "-out",
        files["tls_cert"],
        "-keyout",
        files["tls_key"],
    ]
    subprocess.run(command, check=True, capture_output=True)  # noqa: ASYNC221
    trust = ssl.create_default_context(cafile=files["tls_cert"])
    async with app_server(api_key=KEY, **files) as server, server.connect(ssl=trust) as socket:
        assert server.url.startswith("https://") and await next_event(socket, "session.created")
