"""The routes, the webhook and the command, against the real server and a fake carrier."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager

import pytest
from app_server import KEY, app_server
from fake_carrier import BUSY, NUMBER, ask_owner, errand_models, phone_server, picked_up
from line_support import until
from openai import OpenAI
from support import environment

from antiphon.cli.placed_call import _own_settings
from antiphon.errors import AntiphonError
from antiphon.phone import webhooks
from antiphon.settings import Settings

ORDER = {"to": "(555) 123-4567", "goal": "Move my appointment"}
SECRET = "whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cw=="


@asynccontextmanager
async def following(server, call_id):
    """Yields a function that waits for the next update of a type."""
    async with server.http.stream("GET", f"/v1/calls/{call_id}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        lines = response.aiter_lines()

        async def next_update(kind):
            while await anext(lines) != f"event: {kind}":
                pass
            return json.loads((await anext(lines)).removeprefix("data:"))

        yield next_update


async def test_an_owner_places_follows_answers_and_transfers_a_call(carrier):
    async with phone_server(transfer_to="555 765 4321") as server:
        post, key = server.http.post, {"Idempotency-Key": "one"}
        placed, again = [await post("/v1/calls", json=ORDER, headers=key) for _ in range(2)]
        call_id, path = placed.json()["id"], placed.headers["location"]
        assert (placed.status_code, again.status_code, again.json()["id"]) == (202, 200, call_id)
        assert (await post("/v1/calls", json=ORDER | {"retries": 1}, headers=key)).status_code == 409
        async with following(server, call_id) as next_update:
            await next_update("ringing")
            assert (await post(f"{path}/transfer")).status_code == 409
            live = await picked_up(server)
            code = ask_owner(live)
            answer = {"question_id": (await next_update("needs_input"))["question_id"], "text": "482 913"}
            assert [(await post(f"{path}/answer", json=answer)).status_code for _ in range(2)] == [204, 409]
            assert code.result().text == "482913"
            assert (await post(f"{path}/steer", json={"text": "Monday will do"})).status_code == 204
            assert (await server.http.delete(path)).status_code == 409
            for barred in "+442079460000", "sip:911@pbx.test":
                assert (await post(f"{path}/transfer", json={"to": barred})).status_code == 403
            assert (await post(f"{path}/transfer")).status_code == 204
            ended = await next_update("ended")
        assert [target for target, _ in live.line.transfers] == ["+15557654321"]
        assert (ended.pop("type"), ended["reason"]) == ("ended", "transferred")
        assert (await server.http.get(path)).json().items() >= ended.items()
        assert (await post(f"{path}/hangup")).status_code == 409
        assert (await server.http.delete(path)).is_success
        assert (await server.http.get(f"{path}/events")).status_code == 404
    assert [line.remote for line in carrier.lines] == [NUMBER]


async def test_a_bad_order_is_refused_with_its_cause(carrier):
    refusals = [
        ({"to": "911"}, 403, "emergency"),
        ({"to": "+442079460000"}, 403, "allowed_destinations"),
        ({"to": "123-4567"}, 400, "whole telephone number"),
        ({"goal": " "}, 400, "goal"),
        ({"gaol": "x"}, 400, "gaol"),
        ({"at": "2031-03-03T09:00"}, 400, "timezone"),
        ({"at": "9999-12-31T23:59:59-10:00"}, 400, "a year"),
        ({"webhook": "http://127.0.0.1:1/"}, 400, "webhook_secret"),
    ]
    async with phone_server() as server:
        for change, status, cause in refusals:
            response = await server.http.post("/v1/calls", json=ORDER | change)
            assert (response.status_code, cause in response.text) == (status, True), response.text
    async with app_server() as server:
        response = await server.http.post("/v1/calls", json=ORDER, headers={"Antiphon-Terminal": "a guess"})
        assert response.status_code == 403
    assert not carrier.lines


async def test_a_browser_call_can_be_followed_and_ended(carrier):
    async with app_server() as server, server.connect() as socket:
        [call_id] = await until(lambda: list(server.live_calls()))
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}
        await socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
        async with following(server, call_id) as next_update:
            assert (await next_update("caption"))["text"] == "Hi"
            assert (
                await server.http.post(f"/v1/calls/{call_id}/steer", json={"text": "x"})
            ).status_code == 409
            await server.http.post(f"/v1/calls/{call_id}/hangup")
            assert (await next_update("ended"))["reason"] == "cancelled"


async def test_webhooks_are_signed_ordered_and_retried_a_few_times(carrier, monkeypatch):
    monkeypatch.setattr(webhooks, "PAUSES", (0.01, 0.02))
    received, carrier.endings = [], [BUSY]

    async def receive(reader, writer):
        _, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        received.append((headers, await reader.readexactly(int(headers["content-length"]))))
        writer.write(b"HTTP/1.1 500 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(receive, "127.0.0.1") as receiver:
        url = f"http://127.0.0.1:{receiver.sockets[0].getsockname()[1]}"
        async with phone_server(webhook_secret=SECRET) as server:
            await server.http.post("/v1/calls", json=ORDER | {"webhook": url})
            await until(lambda: sum(b'"ended"' in body for _, body in received) == 3)
    verifier = OpenAI(api_key="unused", base_url=url).webhooks
    for headers, body in received:
        verifier.verify_signature(body, headers, secret=SECRET)
    assert [json.loads(body).get("outcome") for _, body in received][-4:] in (
        ["busy"] * 3,
        [None, *["busy"] * 3],
    )
    assert len({headers["webhook-id"] for headers, _ in received[-3:]}) == 1


async def command(server, folder, *arguments, **variables):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "antiphon", "call", ORDER["to"], "--goal", ORDER["goal"], *arguments),
        env=environment(folder, ANTIPHON_PORT=server.url.rpartition(":")[2], **variables),
        cwd=folder,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )


async def test_the_command_uses_a_running_server_asks_its_user_and_hangs_up_on_ctrl_c(carrier, tmp_path):
    async with app_server(errand_models(), data_dir=tmp_path, api_key=KEY) as server:
        process = await command(server, tmp_path, "--json", "--field", "day", ANTIPHON_API_KEY=KEY)
        process.stdin.write(b"482913\n")
        live = await picked_up(server)
        live.line.say("Hello?")
        shown = await asyncio.wait_for(process.stderr.readuntil(b"Them:  Hello?"), 60)
        assert (await asyncio.wait_for(ask_owner(live), 60)).text == "482913"
        process.send_signal(signal.SIGINT)
        output, rest = await process.communicate()
    result = json.loads(output)
    assert (process.returncode, result["outcome"], result["reason"]) == (0, "completed", "cancelled")
    assert result["fields"] == {"day": "Friday"} and result["transcript"][0]["text"] == "Hello?"
    assert b"What is the code?" in rest and b"482913" not in shown + rest + output


async def test_the_command_tells_busy_by_its_exit_status(carrier, tmp_path):
    carrier.endings = [BUSY]
    async with phone_server() as server:
        process = await command(server, tmp_path, "--url", server.url)
        output, _ = await process.communicate()
    assert process.returncode == 3 and "busy, SIP 486" in output.decode().splitlines()[-1]


async def test_the_command_wants_the_servers_port_only_for_twilio():
    settings = Settings(twilio_account="AC1", port=8123)
    assert _own_settings(settings, "sip:desk@pbx.test", beside_a_server=True).port == 0
    assert _own_settings(settings, NUMBER, beside_a_server=False).port == 8123
    with pytest.raises(AntiphonError, match="Twilio leads to the running server"):
        _own_settings(settings, NUMBER, beside_a_server=True)
