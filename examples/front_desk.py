"""A hotel's front desk that passes a caller to billing and back.

Run it with `antiphon serve examples/front_desk.py`.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from antiphon import Agent, CallInfo, ToolContext, ToolError, tool

BALANCES = {12: 240, 14: 0, 21: 95}  # by room


@dataclass
class Guest:
    """What the call's tools share, whichever agent has it."""

    room: int = 0


class Outcome(BaseModel):
    """What the hotel keeps of a call."""

    topic: Literal["billing", "housekeeping", "other"]
    room: int | None = None


@tool
def send_towels(room: int) -> str:
    """Have fresh towels sent up."""
    return f"Towels are on their way to room {room}."


@tool
def pass_to_billing(room: int, context: ToolContext) -> str:
    """Ask about a bill, or pay it."""
    if room not in BALANCES:
        raise ToolError(f"Nobody is staying in room {room}.")
    context.call.state(Guest).room = room
    context.switch_agent(billing)
    return "I'll pass you to billing."


@tool
def balance(context: ToolContext) -> str:
    """Find out how much is owed."""
    room = context.call.state(Guest).room
    return f"Room {room} owes ${BALANCES[room]}."


@tool(confirm="Shall I charge the balance to the card on file?")
def pay(context: ToolContext) -> str:
    """Pay the bill."""
    BALANCES[context.call.state(Guest).room] = 0
    return "It is paid."


@tool
def back_to_the_desk(context: ToolContext) -> None:
    """Go back to the front desk, for anything but the bill."""
    context.switch_agent(agent)


def log(call: CallInfo) -> None:
    print(call.summary, call.extracted, [f"{use.name}: {use.status}" for use in call.tool_calls])


billing = Agent(
    instructions="You work in billing at the Alder Hotel. Answer in one short sentence.",
    greeting="Billing, how can I help?",
    tts="piper:en_US-john-medium",
    tools=[balance, pay, back_to_the_desk],
)
agent: Agent = Agent(
    instructions="You are the front desk of the Alder Hotel. Breakfast is from 7 to 10. Answer briefly.",
    greeting="Front desk, how can I help?",
    tools=[send_towels, pass_to_billing],
    extract=Outcome,
    on_end=log,
)
