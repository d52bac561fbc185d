"""Calls from the widget on another origin, from a mounted application, and from Firefox."""

import asyncio
import itertools
import json
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
import websockets
from app_server import KEY, app_server, hosted, until
from browser import ONLY_RELAYS, assert_usable, button, tab_to, type_message
from fakes import fake_models
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.async_api import expect
from record_support import child
from relays import TURN_SECRET, coturn
from support import need, self_signed

from antiphon import Agent, create_app

SITE = """<!doctype html><html lang="en"><title>Shop</title><style>button {{ display: none }}</style>
<main><h1>Shop</h1></main><script src="{server}/page/widget.js" data-label="Call the shop" defer></script>"""
FIREFOX = {
    "network.dns.disabled": True,  # so that it reaches nothing but loopback
    "network.proxy.type": 0,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.peerconnection.ice.loopback": True,
    "media.peerconnection.ice.relay_only": True,
}


@pytest.mark.parametrize("transport", ["webrtc", "websocket"])
async def test_the_widget_calls_from_another_origin_without_the_key(new_page, transport):
    site = FastAPI()
    site.get("/")(lambda: HTMLResponse(SITE.format(server=server.url)))
    async with hosted(site) as shop:
        origin = str(shop.base_url).rstrip("/")
        async with app_server(
            agent=Agent(greeting="Hello there."), api_key=KEY, widget_origins=[origin]
        ) as server:
            page, sent = await new_page(size="phone", patient=transport == "webrtc"), []
            if transport == "websocket":
                await page.add_init_script(ONLY_RELAYS)  # and there is none
            page.on("request", lambda request: sent.append(request.headers.get("authorization", "")))
            await page.goto(origin)
            await tab_to(page, button(page, "Call the shop"))
            await page.keyboard.press("Enter")
            await expect(page.locator(".agent .words").first).to_have_text("Hello there.")
            [call] = server.live_calls().values()
            await until(lambda: call.incoming.received)
            await assert_usable(page)
            assert call.transport == transport and all(
                each.startswith("Bearer ek_") for each in filter(None, sent)
            )
            assert (
                await page.evaluate(f"fetch('{server.url}/v1/calls').then((answer) => answer.status)") == 403
            )
            await button(page, "Hang up").click()
            await asyncio.wait_for(call.ended.wait(), 60)


async def test_the_pages_work_mounted_under_a_path_for_the_hosts_user(new_page, tmp_path):
    models = fake_models()
    own = {"asr": models.asr, "talker": models.talker, "tts": models.voice}
    agent = Agent(for_call=lambda call: Agent(instructions=f"You serve {call.user}."), **own)
    checks = {"caller": lambda request: request.cookies.get("user"), "operator": lambda _: True}
    voice = create_app(agent, **checks, data_dir=tmp_path, turn_scorer="none")
    (host := FastAPI(lifespan=voice.lifespan)).mount("/voice", voice)
    async with hosted(host, "/voice") as client:
        page = await new_page()
        await page.context.add_cookies([{"name": "user", "value": "ana", "url": str(client.base_url)}])
        await page.goto(str(client.base_url).rstrip("/"))
        await type_message(page, "Hello")
        await expect(page.locator("#captions .agent .words")).to_have_text("That is fine.")
        assert models.talker.requests[-1].messages[0].content.startswith("You serve ana.")
        await page.get_by_role("link", name="Past calls").click()
        await expect(page.locator("#calls a")).to_contain_text("webrtc")


@asynccontextmanager
async def firefox(folder, url):
    """Playwright drives only its own build. Yields a function that waits for a condition in the page."""
    (folder / "user.js").write_text(
        "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX.items())
    )
    command = need("firefox-esr"), "--headless", "--profile", folder, "--remote-debugging-port", "0"
    async with (
        child(*command, stderr=subprocess.PIPE, env={"HOME": str(folder)}) as process,
        asyncio.timeout(120),
    ):
        while not (address := re.search(rb"ws://\S+", await process.stderr.readuntil())):
            pass
        async with websockets.connect(f"{address[0].decode()}/session", proxy=None) as socket:
            numbers = itertools.count()

            async def ask(method, **params):
                await socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
                return json.loads(await socket.recv())["result"]

            async def wait_for(expression):
                script = {
                    "expression": f"Boolean({expression})",
                    "awaitPromise": False,
                    "userActivation": True,
                }
                while not (await ask("script.evaluate", target=tab, **script))["result"]["value"]:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

            await ask("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
            tab = {"context": (await ask("browsingContext.create", type="tab"))["context"]}
            await ask("browsingContext.navigate", url=url, wait="complete", **tab)
            yield wait_for
            await ask("browser.close")


async def test_firefox_calls_over_https_through_turn(tmp_path):
    certificate, key = self_signed(tmp_path)
    with coturn(tmp_path) as relay:
        settings = {
            "tls_cert": certificate,
            "tls_key": key,
            "turn_url": f"turn:{relay}",
            "turn_secret": TURN_SECRET,
        }
        async with (
            app_server(agent=Agent(greeting="Hello there."), **settings) as server,
            firefox(tmp_path, server.url) as wait_for,
        ):
            await wait_for("!document.getElementById('call').disabled")
            await wait_for("!document.getElementById('call').click()")
            await wait_for("document.querySelector('#captions .agent')")
            [call] = server.live_calls().values()
            assert server.url.startswith("https") and call.transport == "webrtc"
            await until(lambda: call.incoming.received)
