"""What passes between the int8 engine and its adapter."""

from dataclasses import dataclass
from typing import Literal

SHARED = "shared/"  # begins the name of an agent's prompt, which outlives any call
Chances = list[tuple[str, float]]  # the likeliest next tokens


@dataclass(frozen=True)
class Order:
    # `keep` reads a prompt that is worth a file. `peek` wants the chances after `opening` or the prompt.
    kind: Literal["read", "keep", "peek", "write"]
    sequence: str
    messages: list[tuple[str, str]]
    piece: int  # the most tokens to read in a pass
    opening: str | None = None  # of the last message
    grammar: str | None = None
    max_tokens: int = 0
    guess: str = ""


@dataclass
class Progress:
    text: str = ""
    chances: Chances | None = None
    tokens: tuple[int, int, int] | None = None  # in the prompt, of those already read, and written so far
    end: Literal["", "whole", "cut", "failed"] = ""  # with `failed`, the text says why
