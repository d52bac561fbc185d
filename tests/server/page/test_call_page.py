"""The call page in Chromium: with real models, on hard networks with fake ones, and with scripted events."""

import asyncio
import json
import re
from importlib.resources import files
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from app_server import KEY, app_server, until
from browser import LISTEN, MARKUP, ONLY_RELAYS, button, start_call, type_message
from playwright.async_api import expect
from relays import TURN_SECRET, coturn

from antiphon.transport.webrtc import WebRtcPeer


async def test_a_spoken_request_is_answered_aloud(new_page, real_server, spoken_request):
    page = await new_page(f"--use-file-for-fake-audio-capture={spoken_request}%noloop")
    await page.goto(real_server)
    await start_call(page)
    await expect(page.locator("#captions .caller:not(.provisional) .words").first).to_have_text(
        re.compile(r"\w")
    )
    await page.evaluate(LISTEN)  # only now, so that a greeting does not count

    await expect(page.locator("body")).to_have_attribute("data-audible", "yes")
    assert not await page.evaluate("document.getElementById('speaker').paused")
    await expect(page.locator("#captions .caller + .agent .words").first).to_have_text(re.compile(r"\w"))
    await expect(page.locator(".turn .gap").first).to_have_text(re.compile(r"\d ms"))
    await expect(page.locator(".turn .spans .bar").first).to_be_visible()
    await expect(page.get_by_role("alert")).to_be_empty()
    await button(page, "Hang up").click()
    await expect(button(page, "Call")).to_be_enabled()


async def test_typing_starts_a_call_and_html_stays_text(new_page, real_server):
    page = await new_page()
    await page.goto(real_server)
    await type_message(page, MARKUP)
    await expect(page.locator("#captions .caller + .agent .words").first).to_have_text(re.compile(r"\S"))
    await expect(page.locator("#captions .caller .words")).to_have_text([MARKUP])
    await expect(page.locator("#captions img, #captions b")).to_have_count(0)


async def test_a_refused_microphone_is_explained(new_page, real_server):
    page = await new_page("--deny-permission-prompts", permissions=())
    await page.goto(real_server)
    await button(page, "Call").click()
    await expect(page.get_by_role("alert")).to_contain_text("The microphone was refused")
    await expect(button(page, "Send")).to_be_enabled()


async def test_without_udp_a_keyed_call_is_held_over_a_websocket(new_page):
    async with app_server(api_key=f"{KEY}/=", max_calls=2) as server:
        page = await new_page(patient=False)
        await page.add_init_script(ONLY_RELAYS)  # and there is none
        await page.goto(server.url)
        await button(page, "Call").click()
        for key in "not-the-key", f"{KEY}/=":
            await page.get_by_label("This server needs its key").fill(key)
            async with page.expect_response("**/ice_servers"):
                await page.keyboard.press("Enter")
        await expect(page.locator("#captions")).to_contain_text("uses a WebSocket")

        await until(lambda: server.live_calls())
        [call], heard = server.live_calls().values(), []
        call.taps.append(SimpleNamespace(heard=heard.append, played=lambda frame: None))
        await until(lambda: any(abs(frame).max() > 0.01 for frame in heard))  # the fake microphone beeps
        assert call.transport == "websocket" and {len(frame) for frame in heard} == {480}
        assert server.switchboard.admitted == 1
        await button(page, "Mute").click()
        await page.evaluate(LISTEN)
        await type_message(page, "Hello")
        await expect(page.locator("body")).to_have_attribute("data-audible", "yes")
        assert KEY not in page.url + await page.content()
        await button(page, "Hang up").click()
        await asyncio.wait_for(call.ended.wait(), 60)


async def test_a_link_with_a_token_calls_through_turn_and_resumes_when_cut_off(new_page, tmp_path):
    with coturn(tmp_path) as relay:
        async with app_server(api_key=KEY, turn_url=f"turn:{relay}", turn_secret=TURN_SECRET) as server:
            assert TURN_SECRET not in (await server.http.get("/v1/realtime/ice_servers")).text
            token = (await server.http.post("/v1/realtime/client_secrets")).json()["value"]
            page = await new_page()
            await page.add_init_script(ONLY_RELAYS)
            await page.goto(f"{server.url}/#token={token}")
            await type_message(page, "Hello")
            await expect(page.locator("#captions .agent .words")).to_have_text("That is fine.")
            [first] = server.live_calls().values()
            assert first.transport == "webrtc" and token not in page.url

            await page.evaluate("""Object.defineProperty(peers[0], "connectionState", { value: "failed" })
                .dispatchEvent(new Event("connectionstatechange"))""")
            await until(lambda: server.live_calls().keys() - {first.id})
            second = list(server.live_calls().values())[-1]
            assert "Hello" in str(second.info.transcript)
            await expect(page.get_by_role("status")).to_have_text("In a call")


class ScriptedServer:
    """Answers the page's requests from inside Playwright, and sends the events that a test chooses."""

    def __init__(self):
        self.ready = True
        self.refusal = None
        self.peer = WebRtcPeer("127.0.0.1", lambda audio: None, lambda message: None)

    async def open(self, page, url="http://127.0.0.1:8000/"):
        await page.route("**/*", self.respond)
        await page.route_web_socket("**/*", lambda socket: socket.close())
        await page.goto(url)
        return page

    async def respond(self, route):
        path = urlsplit(route.request.url).path
        if path == "/readyz":
            await route.fulfill(status=200 if self.ready else 503)
        elif path == "/v1/realtime/ice_servers":
            await route.fulfill(json={"iceServers": []})
        elif path == "/v1/phone/calls":
            await route.fulfill(json={"data": []})
        elif path != "/v1/realtime/calls":
            file = files("antiphon.server") / "page" / (path.rpartition("/")[2] or "index.html")
            await route.fulfill(path=file, headers={"Content-Security-Policy": "default-src 'self'"})
        elif self.refusal:
            await route.fulfill(status=503, json={"error": {"message": self.refusal}})
        else:
            await route.fulfill(status=201, body=await self.peer.answer(route.request.post_data))

    def send(self, type, **fields):
        self.peer.send(json.dumps({"type": type, **fields}))


@pytest.fixture
async def server():
    server = ScriptedServer()
    yield server
    await server.peer.close()


async def test_a_call_starts_when_its_channel_opens_before_the_answer_is_reported_as_set(new_page, server):
    page = await new_page()
    await page.add_init_script("""RTCPeerConnection = class extends RTCPeerConnection {
      createDataChannel(label) {
        const channel = super.createDataChannel(label);
        this.opened = new Promise((resolve) => channel.addEventListener("open", () => setTimeout(resolve)));
        return channel;
      }
      setRemoteDescription(answer) { return super.setRemoteDescription(answer).then(() => this.opened); }
    };""")
    await server.open(page)
    await button(page, "Call").click()
    await expect(page.get_by_role("status")).to_have_text("In a call")


async def test_captions_mark_cuts_and_drop_what_was_withdrawn(new_page, server):
    page = await server.open(await new_page())
    await start_call(page)
    server.send("antiphon.partial", item_id="noise", text="uh")
    server.send("input_audio_buffer.speech_stopped", item_id="noise")
    server.send("conversation.item.input_audio_transcription.completed", item_id="half", transcript="Book")
    server.send("conversation.item.deleted", item_id="half")
    server.send("conversation.item.input_audio_transcription.completed", item_id="whole", transcript=MARKUP)
    server.send("response.output_audio_transcript.delta", item_id="reply", delta="Nine,")
    server.send("antiphon.cut", item_id="reply", heard="Nine,", unheard="ten or eleven")
    server.send("response.output_audio_transcript.done", item_id="reply", transcript="Nine,")
    await expect(page.locator("#captions .words")).to_have_text([MARKUP, "Nine,"])
    await expect(page.locator("#captions s")).to_contain_text("ten or eleven")


async def test_tasks_errors_and_the_hang_up_reason_are_shown(new_page, server):
    page = await server.open(await new_page())
    await page.set_viewport_size({"width": 320, "height": 640})
    await start_call(page)
    for progress in (None, 0.5):
        server.send(
            "antiphon.task", task_id="1", tool="find_slots", status="running", progress=progress, message=""
        )
    server.send("error", error={"message": MARKUP})
    await expect(page.get_by_role("progressbar", name="find slots")).to_have_attribute("value", "0.5")
    await expect(page.get_by_role("alert")).to_have_text(MARKUP)
    assert await page.evaluate("document.documentElement.scrollWidth") == 320

    server.send("antiphon.hangup", reason="nobody_spoke")
    await server.peer.close()
    await expect(page.locator("#captions")).to_contain_text("Nobody spoke")
    await expect(page.get_by_role("progressbar")).to_have_count(0)
    await expect(button(page, "Call")).to_be_enabled()


async def test_mute_silences_the_microphone_and_hanging_up_reaches_the_server(new_page, server):
    peaks = asyncio.Queue()
    server.peer = WebRtcPeer("127.0.0.1", lambda audio: peaks.put_nowait(abs(audio).max()), print)

    async def next_second_is_loud():
        return max([await peaks.get() for _ in range(50)]) > 0.01

    page = await server.open(await new_page())
    await start_call(page)
    async with asyncio.timeout(60):
        for loud, press in [(True, "Mute"), (False, "Unmute"), (True, "Hang up")]:
            while await next_second_is_loud() != loud:  # the fake microphone beeps twice a second
                pass
            await button(page, press).press("Space")
        await server.peer.disconnected()
    await expect(button(page, "Call")).to_be_focused()


async def test_the_page_waits_for_the_models_and_shows_a_refusal(new_page, server):
    server.ready, server.refusal = False, "Too many calls."
    page = await server.open(await new_page())
    await expect(page.get_by_role("status")).to_have_text("Warming up")
    await expect(button(page, "Call")).to_be_disabled()
    server.ready = True
    await button(page, "Call").click()
    await expect(page.get_by_role("alert")).to_contain_text("Too many calls.")


async def test_an_insecure_origin_is_explained(new_page, server):
    page = await server.open(await new_page(permissions=()), "http://antiphon.test/")
    await button(page, "Call").click()
    await expect(page.get_by_role("alert")).to_contain_text("only over HTTPS or on localhost")
