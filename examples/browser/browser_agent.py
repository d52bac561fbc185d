"""An agent that uses a web browser for the caller. README.md has its settings."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from browser_actions import Browsing
from guarded_browser import GuardedBrowser, check_sites

from antiphon import Agent, CallInfo, ToolContext, tool

INSTRUCTIONS = (
    "You use a web browser for the caller, to look things up, fill in forms and shop. "
    "Answer in one short sentence."
)
BROWSING = (
    "You are using a website. Follow links to the right page, fill in its fields, then press its button. "
    "Do only what was asked. Think in ten words at most."
)


class Tab:
    """A call's browser, which starts when it is first needed."""

    def __init__(self) -> None:
        self.browser: GuardedBrowser | None = None
        self.opening: asyncio.Task[None] | None = None

    async def open(self, sites: Sequence[str], logins: Path | None) -> GuardedBrowser:
        if self.opening and self.opening.done() and self.opening.exception():
            await self.close()
        if not (self.browser and self.opening):
            self.browser = GuardedBrowser(sites, logins)
            self.opening = asyncio.create_task(self.browser.open())
        await asyncio.shield(self.opening)  # a "stop" must not leave half a browser
        return self.browser

    async def close(self) -> None:
        if self.browser and self.opening:
            await asyncio.gather(self.opening, return_exceptions=True)
            browser, self.browser = self.browser, None
            await browser.close()


def browsing_agent(
    sites: Sequence[str], shots: Path, logins: Path | None = None, max_steps: int = 20
) -> Agent:
    check_sites(sites)

    @tool(halts=True, timeout=900)
    async def browse(request: str, context: ToolContext) -> str:
        """Search the website, find out anything, fill in a form or shop.

        The request is the caller's whole sentence, with every detail.
        """
        said = next((words for who, words in reversed(context.call.transcript) if who == "caller"), "")
        if request.casefold().rstrip(".?!") in said.casefold():  # a small model copies only one sentence
            request = said
        browser = await context.call.state(Tab).open(sites, logins)
        work = Browsing(browser, request, shots / context.call.id, context)
        return await context.carry_out(
            request,
            work.actions,
            look=work.look,
            quotes=work.quotes,
            instructions=BROWSING,
            max_steps=max_steps,
        )

    async def on_end(call: CallInfo) -> None:
        await call.state(Tab).close()

    return Agent(instructions=INSTRUCTIONS, greeting="What shall I do online?", tools=[browse], on_end=on_end)


agent = browsing_agent(
    os.environ.get("BROWSER_SITES", "http://127.0.0.1:8800").split(),
    Path(os.environ.get("BROWSER_SCREENSHOTS", Path(__file__).parent / "screenshots")),
    Path(logins) if (logins := os.environ.get("BROWSER_LOGINS")) else None,
)
