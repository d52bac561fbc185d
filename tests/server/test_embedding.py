"""The application inside another, and behind a proxy's prefix."""

import asyncio

import httpx2
import pytest
import websockets
from app_server import KEY, an_offer, hosted, next_event
from fakes import fake_models
from fastapi import FastAPI

from antiphon import Agent, create_app
from antiphon.errors import AntiphonError

SITE = "https://shop.example"


def voice_app(folder, **options):
    models = fake_models()
    own = {"asr": models.asr, "talker": models.talker, "tts": models.voice}
    agent = Agent(for_call=lambda call: Agent(greeting=f"Hello {call.user}."), **own)
    return create_app(agent, **{"data_dir": folder / "calls", "turn_scorer": "none"} | options)


def mounted(voice):
    (host := FastAPI(lifespan=voice.lifespan)).mount("/voice", voice)
    return host


async def greeting(url, **options):
    async with websockets.connect(
        f"{url.replace('http', 'ws')}/v1/realtime?user=forged", proxy=None, **options
    ) as socket:
        return (await next_event(socket, "response.output_audio_transcript.done"))["transcript"].strip()


async def test_it_opens_in_its_lifespan_and_guards_its_routes_under_a_prefix(tmp_path):
    voice = voice_app(tmp_path, api_key=KEY)
    assert not await asyncio.to_thread((tmp_path / "calls").exists)
    async with hosted(mounted(voice), "/voice") as client:
        assert (await client.get("/readyz")).json() == {"status": "ready"}
        assert 'src="page/main.js"' in (await client.get("/")).text
        assert (await client.get("/page/main.js")).status_code == 200
        assert (await client.get("/v1/calls")).status_code == 401
        client.headers["Authorization"] = f"Bearer {KEY}"
        assert (await client.get("/v1/calls")).json()["data"] == []
        token = (await client.post("/v1/realtime/client_secrets", json={})).json()["value"]
        client.headers["Authorization"] = f"Bearer {token}"
        assert (await client.get("/v1/calls")).status_code == 403
        headers = {"Content-Type": "application/sdp"}
        answer = await client.post("/v1/realtime/calls", content=await an_offer(), headers=headers)
        assert answer.headers["Location"].startswith("/voice/v1/realtime/calls/")


async def test_no_call_outlives_the_host(tmp_path):
    before = asyncio.all_tasks()
    async with hosted(mounted(voice_app(tmp_path)), "/voice") as client:
        assert (await client.post("/v1/realtime/calls", content=await an_offer())).status_code == 201
    assert not [task for task in asyncio.all_tasks() - before if "WebRtcCall" in repr(task)]


async def test_it_can_be_started_again_after_its_records_could_not_be_opened(tmp_path):
    voice = voice_app(tmp_path)
    (tmp_path / "calls").touch()
    for _ in "ab":
        with pytest.raises(AntiphonError, match="Cannot open the call records"):
            await voice.lifespan(voice).__aenter__()


async def test_the_hosts_own_checks_decide_who_calls_and_who_reads_records(tmp_path):
    voice = voice_app(
        tmp_path,
        caller=lambda request: request.cookies.get("user"),
        operator=lambda request: request.cookies.get("user") == "boss",
        widget_origins=[SITE],
    )
    ana = {"Cookie": "user=ana"}
    async with hosted(mounted(voice), "/voice") as client:
        url = str(client.base_url).rstrip("/")
        assert await greeting(url, additional_headers=ana) == "Hello ana."
        for options in {}, {"additional_headers": ana, "origin": SITE}:
            with pytest.raises(websockets.InvalidStatus, match="403"):
                await greeting(url, **options)
        for user, status in ("ana", 403), ("boss", 200):
            assert (await client.get("/v1/calls", headers={"Cookie": f"user={user}"})).status_code == status
        for headers, heard in (ana, "Hello ana."), (ana | {"Origin": SITE}, "Hello None."):
            secret = (await client.post("/v1/widget/secret", headers=headers)).json()["value"]
            assert await greeting(url, additional_headers={"Authorization": f"Bearer {secret}"}) == heard
        for headers in {}, {"Origin": "https://other.example"}:
            assert (await client.post("/v1/widget/secret", headers=headers)).status_code == 403


@pytest.mark.parametrize("path", ["", "/voice"], ids=["stripped", "kept"])
async def test_behind_a_proxys_prefix(path, tmp_path):
    async with hosted(voice_app(tmp_path, root_path="/voice/", api_key=KEY), path) as client:
        assert (await client.get("/page/main.js")).status_code == 200
        assert (await client.get("/v1/calls")).status_code == 401
        key = {"Authorization": f"Bearer {KEY}"}
        assert await greeting(str(client.base_url).rstrip("/"), additional_headers=key) == "Hello None."


async def test_a_bad_mount_says_what_is_wrong(tmp_path):
    (host := FastAPI()).mount("/voice", voice_app(tmp_path))
    async with hosted(host, "/voice") as client:
        assert "lifespan=voice.lifespan" in (await client.get("/readyz")).text
    with pytest.raises(AntiphonError, match=r"root_path.*like /voice"):
        voice_app(tmp_path, root_path="voice")


async def test_with_no_key_and_no_check_another_machine_is_refused(tmp_path):
    voice = voice_app(tmp_path)
    transport = httpx2.ASGITransport(voice, client=("203.0.113.5", 1))
    async with (
        voice.lifespan(None),
        httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client,
    ):
        assert (await client.get("/v1/calls")).status_code == 403
