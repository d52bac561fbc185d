"""What simulated callers want from the clinic, and a scripted reasoner that can do it."""

import difflib
import json
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from antiphon.events import new_id
from antiphon.models.protocols import Delta, Request, ToolCall
from antiphon.reasoning.inbox import Batch
from antiphon.reasoning.tool_reasoner import ToolResult

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
TIMES = {9: "nine", 10: "ten", 11: "eleven", 14: "two", 15: "three", 16: "four"}
NAMES = ["David Miller", "Susan Baker", "Robert King", "Mary Johnson", "James Wilson", "Linda Parker"]


@dataclass(frozen=True)
class Errand:
    """`lines` are said in order, one each time the agent has finished. Then the caller answers questions."""

    kind: str  # book, cancel, or refuse: asks to book, then says no
    day: str
    hour: int
    patient: str
    lines: tuple[str, ...]
    synthetic: bool = True

    @property
    def name(self) -> str:
        return f"{self.kind}: {self.lines[0]}"


_PLOTS = [
    ("book", "Please book {day} at {time} for {name}."),
    ("book", "This is {name}. I'd like an appointment on {day} at {time}."),
    ("book", "I'd like to book an appointment."),
    ("book", "What times are free on {day}?", "Book me in at {time}. My name is {name}."),
    ("cancel", "Please cancel the appointment on {day} for {name}."),
    ("book", "Book {other_day} at {time} for {name}.", "Yes, but make it {day}."),
    ("refuse", "Can you book {day} at {time} for {name}?"),
    ("book", "Is there parking?", "Good. Book me for {day} at {time}, please."),
    ("cancel", "I need to cancel my appointment."),
    ("book", "Put me down for {day} at {time}."),
]


def errands(count: int) -> list[Errand]:
    made = []
    for index in range(count):
        kind, *lines = _PLOTS[index % len(_PLOTS)]
        day, other_day = (DAYS[(index + index // len(_PLOTS) + shift) % len(DAYS)] for shift in (0, 2))
        hour, name = list(TIMES)[index * 5 % len(TIMES)], NAMES[index // 2 % len(NAMES)]
        details = {"day": day, "other_day": other_day, "time": f"{TIMES[hour]} o'clock", "name": name}
        made.append(Errand(kind, day, hour, name, tuple(line.format(**details) for line in lines)))
    return made


class ScriptedReasoner:
    """A stand-in that knows the errands' days, times and names, and nothing else."""

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        last = request.messages[-1]
        turns = [
            e.notice.content for m in request.messages if isinstance(m, Batch) for e in m.entries if e.item_id
        ]
        if isinstance(last, Batch) and any(entry.item_id for entry in last.entries):
            yield _next_step(" ".join(turns), turns[-1])
            return
        tasks = [entry.task for entry in last.entries] if isinstance(last, Batch) else []
        for task in [last.task] if isinstance(last, ToolResult) else tasks:
            if task and task.status == "done":
                yield task.message


def _next_step(said: str, last_turn: str) -> Delta:
    words = re.findall(r"[A-Za-z]+|\d+", said)
    pairs = [" ".join(words[index : index + 2]).title() for index in range(len(words))]
    hours = {word: hour for hour, name in TIMES.items() for word in (name, str((hour - 1) % 12 + 1))}
    found = {
        "day": [word.title() for word in words if word.title() in DAYS],
        "time": [f"{TIMES[hours[word.lower()]]} o'clock" for word in words if word.lower() in hours],
        "name": [name for pair in pairs for name in difflib.get_close_matches(pair, NAMES, 1, 0.75)],
    }
    if "free" in last_turn:
        name, needs = "find_slots", ["day"]
    elif "cancel" in said.lower():
        name, needs = "cancel_appointment", ["day", "name"]
    else:
        name, needs = "book", ["day", "time", "name"]
    if missing := [need for need in needs if not found[need]]:
        return f"Could you tell me the {missing[0]}?"
    return ToolCall(new_id("call"), name, json.dumps({need: found[need][-1] for need in needs}))
