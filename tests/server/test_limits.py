"""Admission, size limits, the length of a call, and draining."""

import asyncio
import json
from socket import IPPROTO_TCP, TCP_NODELAY, create_connection

import pytest
import websockets
from aiortc import RTCSessionDescription
from app_server import an_offer, app_server, free_udp_port, next_event, until
from fakes import LONG_ANSWER, Model, Phone, fake_models, phone

from antiphon import Agent
from antiphon.pipeline.switchboard import Switchboard, Unavailable
from antiphon.server import serving
from antiphon.settings import Settings
from antiphon.transport import webrtc
from antiphon.transport.ice import peer_connection


async def test_of_simultaneous_calls_exactly_the_limit_get_in():
    async with app_server(max_calls=3) as server:
        tries = await asyncio.gather(*(server.connect() for _ in range(8)), return_exceptions=True)
        refused = [error.response for error in tries if isinstance(error, websockets.InvalidStatus)]
        assert [(r.status_code, b"busy" in r.body) for r in refused] == [(503, True)] * 5
        assert (await server.http.get("/readyz")).status_code == 200
        first, *others = (socket for socket in tries if not isinstance(socket, Exception))
        await first.close()
        await until(lambda: server.switchboard.admitted == 2)
        async with server.connect() as socket:
            assert await next_event(socket, "session.created")
        await asyncio.gather(*(socket.close() for socket in others))


async def test_a_handshake_holds_a_place_until_it_fails(monkeypatch):
    offer = await an_offer()
    async with app_server(max_calls=1) as server:
        assert (await server.http.post("/v1/realtime/calls", content="hello")).status_code == 400
        monkeypatch.setattr(webrtc, "CONNECT_SECONDS", 1)
        answers = await asyncio.gather(
            *(server.http.post("/v1/realtime/calls", content=offer) for _ in "abc")
        )
        assert sorted(answer.status_code for answer in answers) == [201, 503, 503]
        await until(lambda: not server.switchboard.admitted)


@pytest.mark.parametrize("way", ["route", "webrtc", "websocket"])
async def test_a_call_that_is_hung_up_while_its_agent_is_being_made_is_let_go(way):
    async def never(call):
        asked.set()
        await asyncio.Event().wait()

    asked, peer = asyncio.Event(), peer_connection("127.0.0.1")
    async with app_server(agent=Agent(for_call=never)) as server:
        try:
            if way == "websocket":
                peer = await server.connect()
                await peer.send('{"type": "antiphon.ping"}')
            else:
                peer.addTransceiver("audio")
                await peer.setLocalDescription()
                answer = await server.http.post("/v1/realtime/calls", content=peer.localDescription.sdp)
                await peer.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
            await until(asked.is_set)
            if way == "route":
                assert (await server.http.post(f"{answer.headers['location']}/hangup")).is_success
            else:
                await peer.close()
            await asyncio.wait_for(until(lambda: not server.switchboard.admitted), 10)
        finally:
            await peer.close()
        metrics = (await server.http.get("/metrics")).text
        assert "antiphon_live_calls 0" in metrics and "antiphon_failures_total 0" in metrics


async def test_what_a_client_sends_while_its_agent_is_being_made_is_answered_afterwards():
    async def slowly(call):
        await asyncio.sleep(0.3)
        return Agent()

    async with app_server(agent=Agent(for_call=slowly)) as server, server.connect() as socket:
        await socket.send('{"type": "antiphon.ping"}')
        await next_event(socket, "antiphon.pong", seen := [])
        assert seen[0]["type"] == "session.created"


async def test_a_call_that_fails_in_any_way_before_it_is_answered_is_let_go():
    async with app_server() as server:
        server.switchboard.before_answering = lambda call: 1 / 0
        async with server.connect() as socket:
            await socket.wait_closed()
        assert "antiphon_live_calls 0" in (await server.http.get("/metrics")).text


async def test_calls_take_their_ports_from_the_range_until_it_runs_out():
    offer, port = await an_offer(), free_udp_port()
    async with app_server(udp_ports=f"{port}-{port}") as server:
        first, second = [await server.http.post("/v1/realtime/calls", content=offer) for _ in "ab"]
        assert f" 127.0.0.1 {port} typ host" in first.text
        assert second.status_code == 503 and "udp_ports" in second.text
        assert server.switchboard.admitted == 1


async def test_messages_and_bodies_over_the_limit_are_refused():
    async def endless():
        for _ in range(50):
            yield b"x" * 1000

    async with app_server(max_message_bytes=2000, max_body_bytes=2000) as server:
        for content in b"x" * 2001, endless():
            assert (await server.http.post("/v1/realtime/calls", content=content)).status_code == 413
        async with server.connect() as socket:
            await socket.send("x" * 2000)
            await next_event(socket, "error")
            await socket.send("x" * 2001)
            await socket.wait_closed()
        assert socket.close_code == 1009
        await until(lambda: not server.switchboard.admitted)


async def test_a_caller_on_the_wire_hears_the_goodbye_at_the_deadline():
    async with app_server(drain_seconds=0) as server, server.connect() as socket:
        await until(lambda: server.live_calls())
        draining, seen = asyncio.create_task(server.switchboard.drain()), []
        assert (await next_event(socket, "antiphon.hangup", seen))["reason"] == "shutdown"
        await draining
        assert "shutting down" in (await server.http.get("/readyz")).text
    assert sum(event["type"] == "response.output_audio.delta" for event in seen) > 50
    assert "Goodbye" in json.dumps([event for event in seen if event["type"] == "response.done"])


@pytest.mark.looptime
async def test_a_call_that_reaches_its_time_limit_is_cut_and_told_why():
    async with phone(fake_models(Model(LONG_ANSWER)), max_call_seconds=5) as caller:
        await caller.say("Tell me everything.")
        await caller.until(lambda: caller.now > 5.5)
        await caller.say("But wait a moment.")  # which neither stops the goodbye nor gets an answer
        await caller.call.ended.wait()
    cut, goodbye = caller.replies
    assert LONG_ANSWER.startswith(cut) and cut != LONG_ANSWER
    assert goodbye.endswith("time limit. Goodbye.") and caller.call.info.end_reason == "time_limit"


@pytest.mark.looptime
async def test_a_broken_voice_does_not_keep_a_call_past_its_limit():
    async with phone(max_call_seconds=5) as caller:
        caller.models.voice.delay = 1000
        await caller.until(caller.call.ended.is_set)
    assert caller.call.info.end_reason == "time_limit"


@pytest.mark.looptime
async def test_draining_waits_for_the_last_call_and_no_longer():
    models = fake_models()
    switchboard = Switchboard(Agent(), Settings(check_in_after=0), lambda call: None)
    callers = [Phone(models), Phone(models)]

    async def run(call):
        with switchboard.admit():
            async with switchboard.answer(call):
                await call.ended.wait()

    async with switchboard.open(models), asyncio.TaskGroup() as tasks:
        for caller in callers:
            tasks.create_task(run(caller.call))
        await asyncio.sleep(1)
        draining = tasks.create_task(switchboard.drain())
        await asyncio.sleep(1)
        with pytest.raises(Unavailable, match="shutting down"):
            switchboard.admit()
        callers[0].call.end("caller_left")
        await asyncio.sleep(100)
        callers[1].type("Are you there?")
        assert await callers[1].hear_reply() == "That is fine." and not draining.done()
        callers[1].call.end("caller_left")
        await asyncio.wait_for(draining, 1)


def test_connections_send_small_writes_at_once():
    with (
        serving.listen(Settings(port=0)) as listener,
        create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        assert connection.getsockopt(IPPROTO_TCP, TCP_NODELAY)
