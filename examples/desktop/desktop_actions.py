"""What the model is shown of the desktop, and what it can do there."""

import asyncio
from typing import Annotated, Any, Literal

from confinement import MOST_OUTPUT, Editor, Shell
from pydantic import Field
from virtual_screen import Screen, shown_size

from antiphon import Image, ToolContext, tool

BUTTONS = {"left": 1, "middle": 2, "right": 3, "up": 4, "down": 5}
TO_REDRAW = 0.2  # seconds
AT_ONCE = 20  # characters typed between chances to stop


async def look_at(screen: Screen) -> tuple[str, Image]:
    await asyncio.sleep(TO_REDRAW)
    picture = await asyncio.to_thread(screen.screenshot)
    return "The screen, {} by {}.".format(*shown_size(screen.size)), Image(picture)


def actions(screen: Screen, shell: Shell, editor: Editor, context: ToolContext) -> list[Any]:
    async def begin(doing: str) -> None:
        while context.held.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        context.progress(None, f"I'm {doing}.")

    async def send(doing: str, *arguments: object) -> str:
        await begin(doing)
        # Cut short, it could leave a key or a button down.
        return await asyncio.shield(screen.xdotool(*arguments))

    @tool
    async def move(x: int, y: int) -> None:
        """Move the pointer."""
        await send("using the mouse", *screen.move_to(x, y))

    @tool
    async def click(
        x: int, y: int, button: Literal["left", "middle", "right"] = "left", times: Literal[1, 2, 3] = 1
    ) -> None:
        """Click at a point."""
        await send("using the mouse", *screen.move_to(x, y), "click", "--repeat", times, BUTTONS[button])

    @tool
    async def drag(x: int, y: int, to_x: int, to_y: int) -> None:
        """Drag with the left button."""
        start, finish = screen.move_to(x, y), screen.move_to(to_x, to_y)
        await send("using the mouse", *start, "mousedown", 1, *finish, "mouseup", 1)

    @tool
    async def scroll(
        x: int, y: int, direction: Literal["up", "down"], notches: Annotated[int, Field(ge=1, le=20)] = 3
    ) -> None:
        """Turn the wheel at a point."""
        turn = "click", "--repeat", notches, "--delay", 10, BUTTONS[direction]
        await send("scrolling", *screen.move_to(x, y), *turn)

    @tool(timeout=120)
    async def type_text(text: Annotated[str, Field(max_length=2000)]) -> None:
        """Type in the window that is under the pointer."""
        for at in range(0, len(text), AT_ONCE):
            await send("typing", "type", "--", text[at : at + AT_ONCE].replace("\n", "\r"))

    @tool
    async def press(keys: Annotated[str, Field(pattern=r"^\w+(\+\w+)*$")]) -> str:
        """Press a key or a chord, by its X names, such as Return or ctrl+s."""
        return await send("typing", "key", "--", keys)

    @tool
    async def wait(seconds: Annotated[float, Field(gt=0, le=20)]) -> None:
        """Wait for the screen to change."""
        await asyncio.sleep(seconds)

    @tool(timeout=None)  # the shell has its own
    async def run(command: str) -> str:
        """Run a command in a persistent bash shell, which has no network and no display."""
        await begin("running a command")
        return await shell.run(command)

    @tool
    async def view_file(path: str, from_line: Annotated[int, Field(ge=1)] = 1) -> str:
        """Read a text file."""
        await begin("reading a file")
        text = "".join((await editor.read(path)).splitlines(keepends=True)[from_line - 1 :])
        if len(text) <= MOST_OUTPUT:
            return text or "(Nothing.)"
        next_line = from_line + text.count("\n", 0, MOST_OUTPUT)
        return f"{text[:MOST_OUTPUT]}\n(Cut off in line {next_line}.)"

    @tool
    async def create_file(path: str, text: str) -> None:
        """Write a new file."""
        await begin("writing a file")
        await editor.create(path, text)

    @tool
    async def replace_in_file(path: str, old: str, new: str) -> None:
        """Replace text that occurs exactly once in a file."""
        await begin("editing a file")
        await asyncio.shield(editor.replace(path, old, new))

    return [move, click, drag, scroll, type_text, press, wait, run, view_file, create_file, replace_in_file]
