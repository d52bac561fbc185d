"""The tools that outlast a call. An agent lists the ones it wants."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Annotated

from pydantic import Field

from antiphon.errors import AntiphonError
from antiphon.phone.tools import Number, telephone_of
from antiphon.reasoning.happening import BetweenCalls, Event, Repeat
from antiphon.reasoning.tools import ToolContext, ToolError, tool


def _desk(context: ToolContext) -> BetweenCalls:
    if not context.call.between_calls:
        raise ToolError("I can't do that here.")
    return context.call.between_calls


def _moment(day: date, time: time, context: ToolContext) -> datetime:
    zone = context.call.timezone
    if (at := datetime.combine(day, time, zone).astimezone(zone)) < context.call.now():
        raise ToolError("That time has passed.")
    return at


@tool
async def notify_owner(
    message: Annotated[str, Field(max_length=1000)], context: ToolContext, urgent: bool = False
) -> str:
    """Tell the owner something."""
    call = context.call
    about, key = (
        (f"the {call.event.heading}", call.event.id) if call.event else ("a call", context.idempotency_key)
    )
    await _desk(context).tell_owner(f"About {about}. {message}", key, urgent=urgent)
    return "The owner will be told."


@tool(confirm="Shall I set a reminder for {day} at {time}, repeating {repeat}: {note}?")
async def set_reminder(
    note: str, day: date, time: time, context: ToolContext, repeat: Repeat = "never"
) -> str:
    """Set a reminder for a later day or hour, which may repeat."""
    at = _moment(day, time, context)
    await _desk(context).set_timer(Event("reminder", note), at, context.idempotency_key, repeat=repeat)
    return "The reminder is set."


@tool
async def chase_if_no_answer(days: Annotated[float, Field(gt=0, le=60)], context: ToolContext) -> str:
    """Come back to this thread after some days, unless they have answered."""
    if not (event := context.call.event) or event.data.get("is_chase"):
        raise ToolError("There is nothing here to chase.")
    chase = replace(
        event,
        id="",
        content=f"No answer has come in {days:g} days. Chase it.",
        data=event.data | {"is_chase": True},
    )
    await _desk(context).set_timer(chase, context.call.now() + timedelta(days), event.id, is_chase=True)
    return f"I will come back to it in {days:g} days."


@tool(confirm="Shall I call {number} on {day} at {time}, with this goal: {goal}?")
async def schedule_phone_call(
    call: ToolContext, number: Number, goal: str, day: date, time: time, context: str = ""
) -> str:
    """Have a phone number called at a later day or hour, with a goal."""
    try:
        await telephone_of(call).call_later(
            number, goal, context, _moment(day, time, call), call.idempotency_key
        )
    except AntiphonError as error:
        raise ToolError(f"I can't make that call: {error}.") from None
    return "The call is set."
