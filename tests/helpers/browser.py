"""Chromium on loopback, and what the pages' tests share."""

from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect
from support import need, need_files

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"  # npm install --no-save axe-core
SIZES = {"laptop": {"width": 1366, "height": 650}, "phone": {"width": 360, "height": 640}}
at_both_sizes = pytest.mark.parametrize("size", SIZES)
FLAGS = [
    "--use-fake-device-for-media-stream",
    "--allow-loopback-in-peer-connection",
    # The rest keep Chromium's traffic on loopback.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)> <b>hello</b>"

# Adds up the time for which the page's speaker is given sound above -40 dB.
LISTEN = """() => {
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  window.source = context.createMediaStreamSource(document.getElementById("speaker").srcObject);
  window.source.connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  let loudMs = 0;
  setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    if (Math.hypot(...samples) / Math.sqrt(samples.length) > 0.01) loudMs += 50;
    if (loudMs >= 300) document.body.dataset.audible = "yes";
  }, 50);
}"""

ONLY_RELAYS = """window.peers = [];
RTCPeerConnection = class extends RTCPeerConnection {
  constructor(given) { peers.push(super({ ...given, iceTransportPolicy: "relay" })); }
};"""
# On a busy machine the page would give up on WebRTC.
PATIENT = "{ const wait = setTimeout; setTimeout = (act, ms) => wait(act, ms > 5000 ? ms * 10 : ms); }"

expect.set_options(timeout=60_000)


@pytest.fixture
async def new_page():
    errors = []
    async with async_playwright() as playwright:

        async def new_page(*flags, permissions=("microphone",), patient=True, size="laptop", **options):
            browser = await playwright.chromium.launch(
                executable_path=need("chromium"), args=[*FLAGS, *flags]
            )
            page = await browser.new_page(permissions=permissions, viewport=SIZES[size], **options)
            if patient:
                await page.add_init_script(PATIENT)
            page.on("pageerror", lambda error: errors.append(error))
            return page

        yield new_page
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def start_call(page):
    await button(page, "Call").click()
    await expect(page.get_by_role("status")).to_have_text("In a call")


async def type_message(page, text):
    await expect(button(page, "Send")).to_be_enabled()
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def assert_usable(page):
    """Nothing is wider than the screen, and axe-core finds nothing serious, in either colour scheme."""
    assert await page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    await page.evaluate(need_files(AXE).read_text())
    for scheme in "dark", "light":
        await page.emulate_media(color_scheme=scheme)
        found = (await page.evaluate("axe.run({ preload: false })"))["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [
            (node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]
        ]


async def tab_to(page, target):
    """Fails if the keyboard cannot reach it."""
    for _ in range(150):
        if await target.evaluate("node => node === node.getRootNode().activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {target}")
