"""A Chromium that reaches only the allowed sites, and sends them nothing but reads unless it is permitted."""

import asyncio
import io
import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from PIL import Image, ImageDraw
from playwright.async_api import ElementHandle, Error, JSHandle, Page, Request, Route, async_playwright
from pydantic import BaseModel

from antiphon import ToolError

READ_PAGE = (Path(__file__).parent / "read_page.js").read_text()
FLAGS = [
    "--no-proxy-server",  # a proxy would look names up in the resolver's place
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-shared-workers",  # their requests are not routed
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
    "--no-pings",
]
READS = ("GET", "HEAD", "OPTIONS")
QUIET, LONGEST_LOAD = 0.1, 10  # seconds


class Element(BaseModel):
    name: str
    kind: str
    value: str
    href: str
    options: list[str]
    box: tuple[float, float, float, float]
    searches: bool  # Enter in it submits a GET form that has no other field
    posts_to: str
    entries: list[str]  # what its form would send, apart from hidden fields
    missing: list[str]  # its form's fields that are not yet valid


class View(BaseModel):
    title: str
    text: str
    paragraphs: list[str]
    elements: list[Element]
    above: bool
    below: bool


def address(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def check_sites(sites: Sequence[str]) -> None:
    if not sites:
        raise ValueError("name at least one site")
    for site in sites:
        if not (re.match("https?://[^/]", site) and re.fullmatch(r"[a-z0-9.-]+:\d+", address(site))):
            raise ValueError(f"a site must be a URL such as https://www.example.com, not {site!r}")


def chromium() -> str | None:
    """None stands for the one that `playwright install chromium` fetches."""
    return shutil.which("chromium")


class GuardedBrowser:
    page: Page

    def __init__(self, sites: Sequence[str], logins: Path | None) -> None:
        self.sites, self._logins = sites, logins
        self._allowed = {address(site) for site in sites}
        self._exits = AsyncExitStack()
        self._loading: set[Request] = set()
        self._stirred = 0.0
        self._permit = ""
        self._nodes: JSHandle | None = None
        # These three are of the latest action.
        self.sent = self.strayed = False
        self.held_back = ""  # where its first refused write was going

    async def open(self) -> None:
        playwright = await self._exits.enter_async_context(async_playwright())
        # Routes see neither redirects nor sockets. The resolver sees every connection, even to a bare IP.
        rules = ", ".join([*(f"MAP {each} {each}" for each in self._allowed), "MAP * ~NOTFOUND"])
        browser = await playwright.chromium.launch(
            executable_path=chromium(),
            args=[*FLAGS, f"--host-resolver-rules={rules}"],
            chromium_sandbox=os.geteuid() != 0,  # Chromium has none for root
        )
        self._exits.push_async_callback(browser.close)
        context = await browser.new_context(
            viewport={"width": 1024, "height": 768},
            storage_state=self._logins,
            service_workers="block",
            accept_downloads=False,
        )
        context.set_default_timeout(LONGEST_LOAD * 1000)
        await context.route("**/*", self._route)
        # Nothing tells a socket's reads from its writes.
        await context.route_web_socket("**/*", lambda socket: socket.close())
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)
        self.page = await context.new_page()
        try:
            await self.page.goto(self.sites[0])
        except Error:
            raise ToolError("I couldn't open the site.") from None

    async def close(self) -> None:
        await self._exits.aclose()

    async def _route(self, route: Route) -> None:
        request = route.request
        if request.method not in READS:
            if address(request.url) not in self._allowed:
                return await route.abort("aborted")  # which leaves the page as it is
            if request.url.partition("?")[0] != self._permit.partition("?")[0]:  # a query may hold a nonce
                self.held_back = self.held_back or request.url
                return await route.abort("aborted")
            self._permit, self.sent = "", True
        await route.continue_()

    def _began(self, request: Request) -> None:
        self._loading.add(request)
        self.strayed |= request.is_navigation_request() and address(request.url) not in self._allowed

    def _ended(self, request: Request) -> None:
        self._loading.discard(request)
        self._stirred = time.monotonic()

    @asynccontextmanager
    async def acting(self, permit: str = "") -> AsyncIterator[None]:
        """Waits for the action's effect. A `permit` lets one write through, to that URL."""
        before = self.page.url
        self._loading.clear()
        self._permit, self.sent, self.held_back, self.strayed = permit, False, "", False
        try:
            yield
            await self._settle()
        finally:
            self._permit = ""
        shown = self.page
        for popup in [page for page in self.page.context.pages if page is not self.page]:
            if address(popup.url) in self._allowed:
                popup, self.page = self.page, popup
            await popup.close()
        if failed := address(self.page.url) not in self._allowed:  # Chromium's error page
            await self.page.goto(before)
        if self.strayed and not self.sent and self.page is shown and self.page.url == before:
            raise ToolError("That leads off the allowed sites.")
        if failed:
            raise Error("The page did not load.")

    async def _settle(self) -> None:
        began = self._stirred = time.monotonic()
        while (self._loading or time.monotonic() < self._stirred + QUIET) and (  # noqa: ASYNC110
            time.monotonic() < began + LONGEST_LOAD
        ):
            await asyncio.sleep(0.02)

    async def read(self) -> View:
        try:
            found = await self.page.evaluate_handle(READ_PAGE)
        except Error:  # the page has moved on by itself
            await self.page.wait_for_load_state()
            found = await self.page.evaluate_handle(READ_PAGE)
        if self._nodes:
            with suppress(Error):
                await self._nodes.dispose()
        self._nodes = found
        return View.model_validate(await found.evaluate("found => found.seen"))

    async def find(self, number: int, chosen: Element) -> ElementHandle:
        """A model and a caller take seconds, in which a page can change what they chose or agreed to."""
        now = (await self.read()).elements[number - 1 : number]
        if [each.model_copy(update={"box": chosen.box}) for each in now] != [chosen]:
            raise ToolError("The page has changed, so nothing was done.")
        assert self._nodes
        node = (await self._nodes.evaluate_handle("(found, at) => found.nodes[at]", number - 1)).as_element()
        assert node
        return node

    async def enter(self, number: int, chosen: Element, text: str) -> None:
        options = {option.casefold(): option for option in chosen.options}
        if chosen.kind == "menu" and text.casefold() not in options:
            raise ToolError(f"For {chosen.name}, choose one of: {', '.join(chosen.options)}.")
        node = await self.find(number, chosen)
        await (node.select_option(label=options[text.casefold()]) if options else node.fill(text))


def boxed(screenshot: bytes, elements: Sequence[Element]) -> bytes:
    picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for number, element in enumerate(elements, 1):
        draw.rectangle(element.box, outline="crimson", width=2)
        corner = max(element.box[0] - 8, 2), max(element.box[1] - 14, 0)
        draw.rectangle(draw.textbbox(corner, f" {number} ", font_size=16), fill="crimson")
        draw.text(corner, f" {number} ", fill="white", font_size=16)
    picture.save(saved := io.BytesIO(), "PNG", compress_level=1)
    return saved.getvalue()
