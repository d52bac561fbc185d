"""Control markers such as [EMO:happy] and [PAUSE:300ms], parted from the text as it streams."""

import re
from dataclasses import dataclass, replace

EMOTIONS = ("neutral", "happy", "frustrated", "thinking", "sad", "calm", "excited")
STYLES = ("formal", "casual")
SPEEDS = {"slow": 0.8, "normal": 1.0, "fast": 1.2}
SOUNDS = ("thinking", "breath", "sigh", "laugh")
SLOWEST, FASTEST = 0.5, 2.0
DEFAULT_PAUSE, LONGEST_PAUSE = 0.5, 5.0

# An open bracket holds back at most this many characters, so it cannot stall speech.
_LONGEST_MARKER = 32
_NAMES = "|".join(("emo", "emotion", "speed", "style", "pause", *SOUNDS))
_KNOWN = re.compile(rf"\s*/?\s*({_NAMES})(?:s|ter)?\s*(?:[:=](.*)|(\d.*))?", re.I)
_UNKNOWN = re.compile(r"\s*/?\s*(?:[A-Z][A-Z_ ]+[A-Z]\s*(?:[:=].*)?|[A-Za-z_]+[:=]\S+\s*)")
_UNCLOSED = re.compile(rf"\s*(?:(?i:{_NAMES})\s*[:=]\s*[\w.]*|[A-Z_]{{3,}}\b(?:[:=][\w.]*)?|[A-Z]+$)")
_AMOUNT = re.compile(r"(\d*\.?\d+)\s*([a-z]*)")
_THINK, _END_THINK = "<think>", "</think>"


@dataclass(frozen=True)
class Manner:
    """How to speak from here on."""

    emotion: str = "neutral"
    speed: float = 1.0
    style: str | None = None


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Sound:
    name: str  # one of SOUNDS


Piece = str | Manner | Pause | Sound


class MarkerParser:
    """Parses one reply. However the text is chunked, the same text and markers come out."""

    def __init__(self) -> None:
        self._held = ""
        self._thinking = False
        self._manner = Manner()

    def feed(self, text: str, *, last: bool = False) -> list[Piece]:
        self._held += text
        pieces: list[Piece] = []
        while self._held and (step := self._step(last)):
            used, piece = step
            self._held = self._held[used:]
            if piece:
                pieces.append(piece)
        return pieces

    def _step(self, last: bool) -> tuple[int, Piece | None] | None:
        """How many held characters are settled, and what they mean. None until more text decides."""
        held = self._held
        if held[0] == "<":
            start = held[: len(_END_THINK)].lower()
            for tag in (_THINK, _END_THINK):
                if start.startswith(tag):
                    self._thinking = tag == _THINK
                    return len(tag), None
                if tag.startswith(start) and not last:
                    return None
        elif held[0] == "[" and not self._thinking:
            return self._bracket(held[1 : _LONGEST_MARKER + 1], last)
        plain = 1 + len(re.split(r"[\[<]", held[1:], maxsplit=1)[0])
        return plain, None if self._thinking else held[:plain]

    def _bracket(self, window: str, last: bool) -> tuple[int, Piece | None] | None:
        inside = re.split(r"[\[\]<\n]", window, maxsplit=1)[0]
        if inside == window and len(window) < _LONGEST_MARKER and not last:
            return None
        if window[len(inside) :].startswith("]"):
            if _KNOWN.fullmatch(inside) or _UNKNOWN.fullmatch(inside) or inside.lower() in EMOTIONS:
                return len(inside) + 2, self._meaning(inside)
        elif unclosed := _UNCLOSED.match(inside):
            return unclosed.end() + 1, self._meaning(unclosed[0])
        return 1, "["

    def _meaning(self, marker: str) -> Piece | None:
        known = _KNOWN.fullmatch(marker)
        if not known or "/" in marker:
            return None
        name, value = known[1].lower(), (known[2] or known[3] or "").strip().lower()
        amount = _AMOUNT.fullmatch(value)
        if name in SOUNDS:
            return Sound(name)
        if name == "pause":
            return Pause(min(_seconds(amount), LONGEST_PAUSE) if amount else DEFAULT_PAUSE)
        if name == "speed" and (amount or value in SPEEDS):
            speed = float(amount[1]) if amount else SPEEDS[value]
            self._manner = replace(self._manner, speed=min(max(speed, SLOWEST), FASTEST))
        elif name == "style" and value in STYLES:
            self._manner = replace(self._manner, style=value)
        elif name.startswith("emo") and value in EMOTIONS:
            self._manner = replace(self._manner, emotion=value)
        else:
            return None
        return self._manner


def _seconds(amount: re.Match[str]) -> float:
    number, unit = float(amount[1]), amount[2]
    return number / 1000 if unit.startswith("m") or (not unit and number > LONGEST_PAUSE) else number


def marker_prompt(names: frozenset[str]) -> str:
    """What to tell the talker about these markers. Every token of it is prefilled, so it is terse."""
    examples = {
        "emo": "[EMO:happy|frustrated|neutral]",
        "speed": "[SPEED:slow|fast]",
        "style": "[STYLE:formal|casual]",
        "pause": "[PAUSE]",
    } | {sound: f"[{sound.upper()}]" for sound in SOUNDS}
    offered = " ".join(example for name, example in examples.items() if name in names)
    return f"Voice tags, used rarely and never to open a reply: {offered}" if offered else ""
