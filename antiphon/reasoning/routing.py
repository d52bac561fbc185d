"""How the talker says whether it answers a turn itself or hands it to the reasoner.

It opens each reply with a label: `chat:` or `info:` before its own answer, or a tool's name alone. A
small model tells topics apart far better than it judges what it knows, and a label costs two tokens.
"""

import json
import re
from collections.abc import Sequence

from antiphon.language.sentences import sentences
from antiphon.models.protocols import Message, ToolSpec
from antiphon.voice.markers import without_markers

FACTS, UNKNOWN = "info", "unknown"
OWN_LABELS = ("chat", FACTS)
SURE = 0.7
MOST_EXAMPLES = 6
# Stands in for the tools of a reasoner that keeps its own.
ANY_TASK = ToolSpec("task", "Have something done, found out or worked out.", {})


def purpose(spec: ToolSpec) -> str:
    """The first sentence of a description, fit to follow "I need to"."""
    sentence = "".join(sentences(spec.description.strip())[:1]).rstrip(".")[:160]
    return sentence[:1].lower() + sentence[1:]


def read_aloud(passage: str) -> str:
    text = " ".join(without_markers(passage).split())
    return text + "." * text[-1:].isalnum()


class Routes:
    def __init__(self, specs: Sequence[ToolSpec], *, has_reasoner: bool = False) -> None:
        self.labels = [*(spec.name for spec in specs), *[UNKNOWN] * has_reasoner]
        facts = (
            f"{FACTS}: a question whose answer is written above, or general advice.\n"
            f"{UNKNOWN}: any other question about us. Never guess.\n"
            if has_reasoner
            else f"{FACTS}: questions about us, such as place, hours, prices and rules, and general advice.\n"
        )
        self.instructions = (
            "Start every reply with the label that fits the caller's message:\n"
            f"chat: greetings, thanks and small talk.\n{facts}"
        ) + "\n".join(f"{spec.name}: the caller wants to {purpose(spec)}." for spec in specs)
        asks = [
            (f"Can you {purpose(spec)}?" if index % 2 else f"I need to {purpose(spec)}", spec.name)
            for index, spec in enumerate(specs[:MOST_EXAMPLES])
        ]
        examples = [
            ("Hey", "chat: Hello! How can I help?"),
            *asks[:1],
            ("Do you speak English?", f"{FACTS}: Yes, I do."),
            *asks[1:],
            ("Who founded you?", UNKNOWN if has_reasoner else f"{FACTS}: Sorry, I don't know that."),
            ("No problem", "chat: Anything else?"),
        ]
        self.examples = [
            m for ask, reply in examples for m in (Message("user", ask), Message("assistant", reply))
        ]
        own, others = (" | ".join(map(json.dumps, labels)) for labels in (OWN_LABELS, self.labels))
        self.grammar = f'root ::= ({own}) ": " [^\\n]+ | {others}'
        self.hand_off_grammar = f"root ::= {others}"

    def quoting(self, passages: Sequence[str]) -> str:
        """A grammar under which the talker's own answer can only be these, each at most once.

        In its own words, a small model turns "gluten, and no nuts" into "gluten-free".
        """
        quotes = [json.dumps(f" {read_aloud(text)}", ensure_ascii=False) for text in dict.fromkeys(passages)]
        ways = (" ".join([first, *(f"{it}?" for it in quotes if it != first)]) for first in quotes)
        return f'{self.hand_off_grammar} | "{FACTS}:" ({" | ".join(ways)})'

    def is_in_doubt(self, chances: Sequence[tuple[str, float]]) -> bool:
        """Whether a reply that opens with these odds had better be left to the reasoner."""

        def odds(*labels: str) -> float:
            return sum(
                p for token, p in chances if token and any(label.startswith(token) for label in labels)
            )

        chat, facts, unknown = odds("chat"), odds(FACTS), odds(UNKNOWN)
        own = chat + facts + (unknown if chat > facts + unknown else 0)  # small talk needs no source
        return own < SURE * odds(*OWN_LABELS, *self.labels)

    def split(self, text: str, *, ended: bool) -> tuple[str, str] | None:
        """The label and what follows it; None while the text could still become a longer label."""
        text = text.lstrip()
        openings = [*(f"{label}:" for label in OWN_LABELS), *self.labels]
        if not ended and any(opening != text and opening.startswith(text) for opening in openings):
            return None
        first = re.match(r"[\w.-]*:?", text)
        assert first
        if first[0] in openings or first[0].rstrip(":.") in self.labels:
            return first[0].rstrip(":."), text[first.end() :]
        return "", text  # a hosted model may forget the label
