"""An agent that uses a desktop of its own. It needs a reasoner that can see. README.md has its settings."""

import asyncio
import os
import shlex
import shutil
from pathlib import Path

from confinement import WORK, Editor, Sandbox, Shell
from desktop_actions import actions, look_at
from virtual_screen import Screen

from antiphon import Agent, CallInfo, ToolContext, tool

FOLDER = Path(os.environ.get("DESKTOP_FOLDER", Path(__file__).parent / "work"))
APPLICATIONS = [
    shlex.split(each) for each in os.environ.get("DESKTOP_APPS", "xedit").split(";") if each.strip()
]
WIDTH, HEIGHT = map(int, os.environ.get("DESKTOP_SIZE", "1280x800").split("x"))
SHELL_SECONDS = float(os.environ.get("DESKTOP_SHELL_SECONDS", "120"))
WORKING = (
    f"You are using a Linux desktop. The files are in {WORK}. Coordinates are the picture's pixels. "
    "Check in each new picture that the last action worked. For files, prefer the shell and the editor."
)

FOLDER.mkdir(parents=True, exist_ok=True)
SANDBOX = Sandbox(FOLDER)
SANDBOX.check()
for program in "Xvfb", "xdotool", *(command[0] for command in APPLICATIONS):
    if not shutil.which(program):
        raise RuntimeError(f"{program} is not installed")


class Desk:
    """A call's display and shell, which start when they are first needed."""

    def __init__(self) -> None:
        self.screen, self.shell = Screen(FOLDER, (WIDTH, HEIGHT)), Shell(SANDBOX, SHELL_SECONDS)
        self._opening: asyncio.Task[None] | None = None

    async def open(self) -> None:
        if self._opening and self._opening.done() and self._opening.exception():
            await self.close()
        self._opening = self._opening or asyncio.create_task(self.screen.open(APPLICATIONS))
        await asyncio.shield(self._opening)  # a "stop" must not leave half a desktop

    async def close(self) -> None:
        opening, self._opening = self._opening, None
        if opening:
            await asyncio.gather(opening, return_exceptions=True)
        await self.shell.close()
        await self.screen.close()


@tool(halts=True, timeout=1800)
async def use_computer(request: str, context: ToolContext) -> str:
    """Do something on the computer, with its applications, files or shell.

    The request is the caller's whole sentence, with every detail.
    """
    await (desk := context.call.state(Desk)).open()
    offered = actions(desk.screen, desk.shell, Editor(SANDBOX), context)
    return await context.carry_out(
        request, offered, look=lambda: look_at(desk.screen), instructions=WORKING, max_steps=40
    )


async def on_end(call: CallInfo) -> None:
    await call.state(Desk).close()


agent = Agent(
    instructions="You use a computer for the caller. Answer in one short sentence.",
    greeting="What shall I do on the computer?",
    tools=[use_computer],
    on_end=on_end,
)
