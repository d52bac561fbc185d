"""What some models refuse and others need. Each is learnt from a refusal, and not from a name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from itertools import groupby

from antiphon.models.protocols import Message, Request

CALL_BEGINS = "[The call begins.]"  # for a model that needs the user first, where the agent has spoken first
MUST_CALL = "Your next message must be a call of one of the tools."


class Quirk(Enum):
    """Each has the words of the refusal that reveals it."""

    NO_EFFORT_WITH_TOOLS = r"tools?\b.*reasoning_effort|reasoning_effort.*\btools?"
    NEW_NAME_FOR_CAP = r"max_tokens.*max_completion_tokens"
    NO_FORCED_TOOL = r"tool_choice|forced tool"
    ALTERNATING_ROLES = r"must alternate"
    THINKING_ALWAYS_RETURNED = r"missing.*reasoning_content|reasoning_content.*(must be|is missing)"
    THINKING_NEVER_RETURNED = r"reasoning_content"
    BARE_SAMPLES = r"pcm16"
    NAMED_VOICE = r"(missing|required).*voice|voice.*required"


def revealed_by(refusal: str) -> Quirk | None:
    return next((quirk for quirk in Quirk if re.search(quirk.value, refusal, re.IGNORECASE)), None)


def suited(request: Request, quirks: set[Quirk]) -> Request:
    """For those that are the same in every API."""
    if request.must_call and Quirk.NO_FORCED_TOOL in quirks:
        messages = (*request.messages, Message("user", f"[{MUST_CALL}]"))
        request = replace(request, messages=messages, must_call=False)
    if Quirk.ALTERNATING_ROLES in quirks:
        request = replace(request, messages=alternating(request.messages))
    return request


def alternating(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The user first, and no speaker twice in a row."""
    system = [message for message in messages[:1] if message.role == "system"]
    turns = [*messages[len(system) :]]
    if turns and turns[0].role != "user":
        turns.insert(0, Message("user", CALL_BEGINS))
    joined = []
    for role, group in groupby(turns, lambda message: message.role):
        run = [*group]
        if role == "tool" or any(message.audio for message in run):
            joined += run
        else:
            calls = tuple(call for message in run for call in message.tool_calls)
            joined.append(Message(role, "\n".join(m.content for m in run if m.content), calls))
    return (*system, *joined)
