"""What the model is shown of a page, and the actions that it is offered there."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from inspect import Parameter, Signature
from pathlib import Path
from textwrap import shorten
from typing import Any, Literal
from urllib.parse import urlsplit

from guarded_browser import Element, GuardedBrowser, View, boxed
from playwright.async_api import Error

from antiphon import Image, Tool, ToolContext, ToolError, tool

MOST_TEXT, MOST_ELEMENTS, LONGEST_LINE = 2000, 40, 130  # together, under the limit on a result
MOST_OPTIONS = 12  # a longer menu takes text
LONGEST_QUOTE = 300


def offer(action: Callable[..., Any], confirm: Any = False, **choices: list[str]) -> list[Tool]:
    """As a tool that takes only these choices, or not at all if there are none."""
    for parameter, valid in choices.items():
        action.__annotations__[parameter] = Literal[tuple(valid)]
    return [tool(confirm=confirm)(action)] if all(choices.values()) else []


def offer_form(action: Callable[..., Any], fields: dict[str, Element]) -> list[Tool]:
    """As a tool that takes every field. A small model fills in a form better than it picks a field."""
    action.__annotations__ = {
        name: (Literal[tuple(each.options)] if 0 < len(each.options) <= MOST_OPTIONS else str) | None
        for name, each in fields.items()
    }
    vars(action)["__signature__"] = Signature(
        [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in fields]
    )
    return [tool(action)] if fields else []


def line(label: str, element: Element) -> str:
    if element.kind == "password":
        return f"{label} password, which only the owner may type"
    value = json.dumps(element.value[:50], ensure_ascii=False) if element.value else "empty"
    state = f": {value}" if element.kind in ("field", "menu", "checkbox") else ""
    options = f", of {', '.join(element.options)}" if element.options else ""
    return f"{label} {element.kind}{state}{options}"[:LONGEST_LINE]


class Browsing:
    """One request's work. The browser, and the page that it is on, outlast it."""

    view: View

    def __init__(self, browser: GuardedBrowser, goal: str, shots: Path, context: ToolContext) -> None:
        self._browser, self._goal, self._shots, self._context = browser, goal, shots, context
        self._seen: set[str] = set()  # URLs
        self._may_start_over = True  # once, or a small model goes round in circles
        self._may_fill = True  # not straight after a filling-in that changed nothing, for the same reason
        self._looked_over = ""  # the page whose fields were last filled in
        self._numbered: dict[str, tuple[int, Element]] = {}
        self._scripted_writes: dict[tuple[str, str], str] = {}  # where each goes, by page and label

    async def look(self) -> tuple[str, Image]:
        view = self.view = await self._browser.read()
        elements = view.elements[:MOST_ELEMENTS]
        self._seen.add(self._browser.page.url)
        # The name comes first, since a small model finds a name more surely than its number.
        self._numbered = {f"{each.name} [{n}]": (n, each) for n, each in enumerate(elements, 1)}
        picture = await asyncio.to_thread(self._save, await self._browser.page.screenshot(), elements)
        self._context.progress(None, f"I'm on the {view.title or 'next'} page.")
        lines = [
            line(label, each) for label, (_, each) in self._numbered.items() if not self._leads_back(each)
        ]
        lines += [f"{each.name} has not been pressed." for each in elements if each.posts_to][:1]
        lines.append(f"Goal: {self._goal[:300]}\nIf this page answers it, or says that it is done, finish.")
        text = json.dumps(view.text[:MOST_TEXT], ensure_ascii=False)[: MOST_TEXT + 100]
        return "\n".join([f"The page says: {text}", *lines]), Image(picture)

    def quotes(self) -> list[str]:
        """None while a form that it has filled in is waiting to be sent."""
        if self._looked_over == self._browser.page.url and any(each.posts_to for each in self.view.elements):
            return []
        return [
            shorten(each, LONGEST_QUOTE, placeholder="…") for each in self.view.paragraphs[:MOST_ELEMENTS]
        ]

    def _save(self, screenshot: bytes, elements: list[Element]) -> bytes:
        self._shots.mkdir(mode=0o700, parents=True, exist_ok=True)
        picture = boxed(screenshot, elements)
        (self._shots / f"{len([*self._shots.iterdir()]) + 1:03}.png").write_bytes(picture)
        return picture

    def actions(self) -> list[Tool]:
        browser = self._browser
        fields = {
            f"{re.sub('[^a-z]+', '_', each.name.lower()).strip('_')[:30] or 'field'}_{number}": (number, each)
            for number, each in self._numbered.values()
            if each.kind in ("field", "menu")
        }

        async def click(element: str) -> str:
            """Follow a link or press a button."""
            number, chosen = self._numbered[element]
            place = browser.page.url, element
            permit = chosen.posts_to or self._scripted_writes.get(place, "")
            async with self._acting(permit):
                await (await browser.find(number, chosen)).click()
            if browser.held_back and not permit and browser.page.url == place[0]:
                self._scripted_writes[place] = browser.held_back
                return "Nothing was sent, since it needs consent. Click it again to ask for that."
            if permit and not browser.sent:
                raise ToolError("Nothing was sent.")
            if browser.sent:
                self._looked_over = ""
            return "It was sent." if browser.sent else await self._effect()

        async def fill(**values: str | None) -> str:
            """Type in the fields and choose from the menus, as the goal says."""
            given = [(*fields[name], text) for name, text in values.items() if text is not None]
            self._looked_over = browser.page.url
            for number, chosen, text in given:
                async with self._acting():
                    await browser.enter(number, chosen, text)
                if browser.held_back:
                    return "It is filled in, but the page was not allowed to send it."
            if len(given) == 1 and given[0][1].searches:  # which saves a step
                async with self._acting():
                    await browser.page.keyboard.press("Enter")
                return "Searched. The results are on the page."
            self._may_fill = await browser.read() != self.view
            return "Filled in."

        async def scroll(direction: str) -> str:
            """See more of the page."""
            async with self._acting():
                await browser.page.evaluate(
                    "sign => scrollBy({ top: sign * innerHeight * 0.8, behavior: 'instant' })",
                    1 if direction == "down" else -1,
                )
            return await self._effect()

        async def start_over(page: str) -> str:
            """Go back, only if this page is the wrong one."""
            self._may_start_over = False
            async with self._acting():
                await browser.page.goto(starts[page])
            return await self._effect()

        starts = {url if len(browser.sites) > 1 else "home": url for url in self._starts()}
        starts = {name: url for name, url in starts.items() if url != browser.page.url}
        unchecked = bool(fields) and self._looked_over != browser.page.url
        # It would leave a form that it has just chosen to open, untried.
        may_leave = self._may_start_over and not (unchecked and len(self._seen) > 1)
        may_fill, self._may_fill = self._may_fill, True
        return [
            *offer_form(fill, {name: each for name, (_, each) in fields.items() if may_fill}),
            *offer(click, self._read_back, element=self._clickable(unchecked=unchecked)),
            *offer(scroll, direction=["up"] * self.view.above + ["down"] * self.view.below),
            *offer(start_over, page=[*starts] * may_leave),
        ]

    def _clickable(self, *, unchecked: bool) -> list[str]:
        """A form's button waits until it is complete, and its preset values have been looked over."""
        return [
            label
            for label, (_, each) in self._numbered.items()
            if each.kind in ("link", "button", "checkbox")
            and not (self._leads_back(each) or each.missing or (unchecked and each.posts_to and each.entries))
        ]

    def _starts(self) -> list[str]:
        return [site if urlsplit(site).path else f"{site}/" for site in self._browser.sites]

    def _leads_back(self, element: Element) -> bool:
        """A small model follows any link rather than finish, so going home is made a last resort."""
        return element.href in self._starts() and element.href in self._seen

    def _read_back(self, element: str) -> str | Literal[False]:
        _, chosen = self._numbered[element]
        if not (chosen.posts_to or (self._browser.page.url, element) in self._scripted_writes):
            return False
        entries = f", with {'; '.join(chosen.entries)}" if chosen.entries else ""
        return f"On the {self.view.title or 'current'} page, shall I press {chosen.name}{entries}?"

    @asynccontextmanager
    async def _acting(self, permit: str = "") -> AsyncIterator[None]:
        while self._context.held.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        try:
            async with self._browser.acting(permit):
                yield
        except Error as error:
            if self._browser.sent:
                raise  # so that the caller is told that the outcome is in doubt
            raise ToolError(error.message.partition("\n")[0]) from None

    async def _effect(self) -> str:
        now = await self._browser.read()
        if now.title != self.view.title:
            return f"Opened {json.dumps(now.title, ensure_ascii=False)}."
        return "Nothing changed." if now == self.view else "Done."
