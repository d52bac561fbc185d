"""A call that a caller has asked the agent to make, and to report on."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Protocol

from antiphon.errors import AntiphonError
from antiphon.phone.progress import Update
from antiphon.pipeline.call import Call
from antiphon.reasoning.tools import ToolContext, ToolError
from antiphon.records.placed import Description, Order

REACHED = ("completed", "voicemail")


class Placing(Protocol):
    async def place(self, order: Order, key: str | None) -> tuple[Description, bool]: ...

    async def hang_up(self, call_id: str) -> bool: ...

    def updates(self, call_id: str) -> AsyncGenerator[Update, None]: ...


async def call_out(
    dialler: Placing, caller: Call, number: str, goal: str, facts: str, context: ToolContext
) -> str:
    try:
        order = Order(to=number, goal=goal, context=facts)
        placed, is_new = await dialler.place(order, context.idempotency_key)
        while not is_new and placed.get("outcome", "completed") not in REACHED:  # "try them again"
            placed, is_new = await dialler.place(order, f"after {placed['id']}")
    except AntiphonError as error:
        raise ToolError(f"I can't make that call: {error}.") from None
    except ValueError:
        raise ToolError("I need a number and a short goal to make a call.") from None
    waits = (
        asyncio.create_task(_result(dialler, placed["id"], context)),
        asyncio.create_task(caller.ended.wait()),
    )
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if not waits[0].done():
            return "The phone call is still going on."
        result = waits[0].result()
    except asyncio.CancelledError:  # "cancel that"
        await dialler.hang_up(placed["id"])
        raise
    finally:
        for wait in waits:
            wait.cancel()
    reason = result["reason"].replace("_", " ")
    if result["outcome"] not in REACHED:
        raise ToolError(f"The call did not go through: {reason}.")
    return str(result["summary"] or f"The call is over: {reason}.")


async def call_later(dialler: Placing, number: str, goal: str, facts: str, at: datetime, key: str) -> None:
    try:
        await dialler.place(Order(to=number, goal=goal, context=facts, at=at), key)
    except ValueError:
        raise ToolError("I need a number, a short goal and a time within a year.") from None


async def _result(dialler: Placing, call_id: str, context: ToolContext) -> Update:
    while True:
        update = None
        async for update in dialler.updates(call_id):
            if update["type"] == "ended":
                return update
            if update["type"] in ("ringing", "connected", "on_hold", "needs_input"):
                context.progress(None, update.get("text") or update["type"].replace("_", " "))
        if not update:  # it was deleted while it waited
            raise ToolError("The call did not go through: cancelled.")
        await asyncio.sleep(1)  # another worker has it
