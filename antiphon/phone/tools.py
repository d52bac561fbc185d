"""The tools that use the telephone."""

import logging
import re
from typing import Annotated

from pydantic import AfterValidator

from antiphon.errors import AntiphonError
from antiphon.reasoning.tools import Telephone, ToolContext, ToolError, tool

log = logging.getLogger(__name__)


class _Digits(str):
    """Is read back digit by digit, and not as an amount."""

    def __format__(self, spec: str) -> str:
        return re.sub(r"(?<=\d)(?=\d)", " ", re.sub(r"(?<=\d)[\s().-]+(?=\d)", ", ", self))


Number = Annotated[str, AfterValidator(_Digits)]


def telephone_of(context: ToolContext) -> Telephone:
    if not context.telephone:
        raise ToolError("I have no telephone here.")
    return context.telephone


@tool(confirm="Shall I call {number}, with this goal: {goal}?", timeout=None)
async def initiate_phone_call(call: ToolContext, number: Number, goal: str, context: str = "") -> str:
    """Have a phone number called, with a goal such as to book a table.

    `goal` is what the other side is asked to do, and `context` any facts that they may need.
    """
    return await telephone_of(call).call_out(number, goal, context, call)


@tool(timeout=90)
async def transfer_to_person(context: ToolContext) -> None:
    """Speak to a human being instead. It transfers the call."""
    try:
        await telephone_of(context).transfer()
    except AntiphonError as error:
        log.warning("%s could not be transferred: %s", context.call.id, error)
        raise ToolError("Sorry, I couldn't put you through to anyone.") from None


@tool(timeout=None)
async def bring_in_person(context: ToolContext, reason: str = "") -> str:
    """Get a human being to join the call. They are told the reason first."""
    try:
        return await telephone_of(context).bring_in(reason)
    except AntiphonError as error:
        log.warning("%s: nobody could be brought in: %s", context.call.id, error)
        raise ToolError("Sorry, I can't bring anyone in.") from None
