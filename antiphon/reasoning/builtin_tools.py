"""Tools that come with Antiphon. An agent lists the ones it wants."""

import asyncio
from typing import Annotated

from pydantic import Field

from antiphon.reasoning.tools import ToolContext, tool


@tool
async def end_call(context: ToolContext) -> None:
    """Say goodbye and hang up."""
    context.hang_up()


@tool(background=True, timeout=None)
async def set_timer(
    context: ToolContext,
    seconds: Annotated[float, Field(ge=1, le=3600)],  # the line is kept open until it rings
    reminder: str = "",
    repeat: bool = False,
) -> str:
    """Set a timer or a reminder."""
    ringing = f"Your timer is up: {reminder.rstrip('.')}." if reminder else "Your timer is up."
    while True:
        await asyncio.sleep(seconds)
        if not repeat:
            return ringing
        context.notify(ringing)


@tool
async def date_and_time(context: ToolContext) -> str:
    """Get today's date and the time now."""
    now = context.call.now()
    return f"It is {now:%H:%M} on {now:%A, %B} {now.day}, {now.year}."
