"""What the model is shown when it fills in a form."""

from collections.abc import Iterable, Mapping

from antiphon.models.protocols import Message, ToolSpec
from antiphon.reasoning.forms.notation import described
from antiphon.reasoning.forms.results import is_outcome, outcome_text
from antiphon.reasoning.history import Item, spoken

JOB = """\
You take notes on a phone call. Write the form of the action that the caller wants now, \
going by their last words.
Fill in each field from anywhere in the call, with the latest value \
that the caller gave or accepted. Write an amount as a bare number.
Write null for a field that was not given. Never guess a value. Write none if they want no action now."""

ACTIONS = """\
Actions:
find_classes: Find classes in a subject.
- subject (text)
- level ("beginner" or "advanced")
- day (date)
- price (text) The most that it may cost
enrol: Enrol someone in a class.
- class_name (text)
- student (text)
- places (number)
- day (date)

Call:
"""
FOUND = """\
Result of find_classes(subject="pottery", day="Tuesday", price="50"):
1. class_name: Clay Club, level: beginner, price: 30
2. class_name: Wheel Works, level: beginner, price: 45
Agent: There is Clay Club, for 30 dollars."""
FIND = 'find_classes(subject={}, level={}, day={}, price="50")'
ENROL = 'enrol(class_name="Wheel Works", student={}, places={}, day="{}")'
EXAMPLES = [
    ("Caller: Hi, I'm looking for a class, at 50 dollars or less.", FIND.format("null", "null", "null")),
    (
        "Agent: In which subject?\nCaller: Pottery, on Tuesday.",
        FIND.format('"pottery"', "null", '"Tuesday"'),
    ),
    (f"{FOUND}\nCaller: Anything else?\nAgent: Wheel Works is 45.\nCaller: Is that for beginners?", "none"),
    ("Agent: It is.\nCaller: Good, put me down for that.", ENROL.format("null", "null", "Tuesday")),
    ("Agent: What name, and how many places?\nCaller: First, do you have a car park?", "none"),
    (
        "Agent: We do.\nCaller: Under Mia Wong, two. Make it Friday, though.",
        ENROL.format('"Mia Wong"', 2, "Friday"),
    ),
    (
        "Agent: You are enrolled.\nCaller: Thanks. Is there anything in drawing? I'm quite experienced.",
        FIND.format('"drawing"', '"advanced"', '"Friday"'),
    ),
    ("Agent: There is Life Studies.\nCaller: Are the paints included?", "none"),
]


def messages(
    specs: Iterable[ToolSpec], items: Iterable[Item], forms: Mapping[str, str], hint: str
) -> tuple[Message, ...]:
    """It only grows at the end, so the model's cache of it survives. `forms` are by the item before each."""
    messages = [Message("system", JOB)]
    for index, (said, form) in enumerate(EXAMPLES):
        messages += [Message("user", ACTIONS * (not index) + said), Message("assistant", form)]
    actions = "\n".join(map(described, specs))
    lines = [f"A new call, to another business.\n\nActions:\n{actions}\n\nCall:"]
    for item in items:
        if is_outcome(item):
            lines.append(outcome_text(item))
        elif item.author != "aside":
            lines += [f"{who.title()}: {' '.join(text.split())}" for who, text in spoken([item])]
        if item.id in forms and lines:
            messages += [Message("user", "\n".join(lines)), Message("assistant", forms[item.id])]
            lines = []
    return (*messages, Message("user", "\n".join([*lines, hint] if hint else lines)))
