"""How long a silence ends the caller's turn. Pure functions of the words and what was asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from antiphon.language.digits import trailing_digits
from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.sentences import sentences
from antiphon.language.values import Style
from antiphon.language.values.asking import NUMBER, format_named, style_of
from antiphon.language.values.formats import Format
from antiphon.models.turn.scorers import logit, sigmoid

SHORT = 0.2
UNSURE = 0.7
STORY = 1.05  # between the sentences of an answer to "How can I help?"; five in six pauses are shorter
SPELLING = 1.3
LONG = 1.45
UNFINISHED = 2.3  # all but three pauses in a hundred are shorter
DICTATION = 1.9
CONSENT = 1.0
WAITS = {0.02: UNFINISHED, 0.1: LONG, 0.3: LONG, 0.5: UNSURE, 0.9: SHORT}  # by the chance that it is whole
FADED_DB = 10
LONG_TURN = 6.0  # seconds, after which any turn is taken for a story


@dataclass(frozen=True)
class Expectation:
    """What the agent's last words asked for."""

    kind: Literal["nothing", "anything", "story", "yes_or_no", "value", "consent"] = "nothing"
    format: Format | None = None  # of the value
    begun: str = ""  # its characters from earlier turns

    def style(self, lexicon: Lexicon) -> Style:
        return self.format.style(lexicon) if self.format and self.format != NUMBER else ""


def expectation_after(said: str, lexicon: Lexicon) -> Expectation:
    last = sentences(said.strip())[-2:]
    questions = [sentence for sentence in last if sentence.strip().endswith("?")]
    words = split_words("".join(questions[-1:] or last[-1:]))
    asks = questions or lexicon.asks_for.within(words)
    if asks and (format := format_named(words, lexicon)):
        return Expectation("value", format)
    if asks and lexicon.asks_story.within(words):
        return Expectation("story")
    if not questions:
        return Expectation()
    return Expectation("anything" if lexicon.open_questions.within(words) else "yes_or_no")


def _being_dictated(text: str, expects: Expectation, lexicon: Lexicon) -> list[Format]:
    """What the text may end in the middle of: what was asked for, or else what it names or looks like."""
    words = split_words(text)
    if (asked := expects.format) and asked.is_under_way(text, lexicon):
        return [asked]
    if style_of(text, lexicon) in ("letters", "explained"):
        return [Format("spelling")]
    if trailing_digits(text, lexicon) < 3:
        return []
    if (named := format_named(words, lexicon)) and named.is_under_way(text, lexicon):
        return [named] if named != NUMBER else [Format("phone"), Format("card")]
    is_date_or_amount = re.search(r"(?:(?:[^\W\d]|\d/|\b\d\d?,) ?(?:19|20)\d\d|\d,\d00|/\d\d)\W*$", text)
    return [] if is_date_or_amount else [Format("phone"), Format("card")]


def is_dictating(text: str, expects: Expectation, lexicon: Lexicon) -> bool:
    return bool(_being_dictated(text, expects, lexicon))


def _wait_in_dictation(text: str, format: Format, begun: str, lexicon: Lexicon) -> float:
    if format.kind in ("name", "spelling"):
        return SPELLING
    progress = format.progress(format.joined(begun, text, lexicon), lexicon)
    if progress == "enough" and format != NUMBER:
        return UNSURE
    return SHORT if progress == "whole" else SPELLING if progress == "wrong" else DICTATION


def plain_wait(text: str, expects: Expectation, lexicon: Lexicon) -> float | None:
    """The wait where no model is needed to tell, else None."""
    if lexicon.is_yes(text) or lexicon.is_no(text):
        if expects.kind == "consent":
            return CONSENT
        if expects.kind == "yes_or_no":
            return SHORT
    words = split_words(text)
    if lexicon.fillers.end(words):
        return UNFINISHED
    if waits := [
        _wait_in_dictation(text, format, expects.begun * (format == expects.format), lexicon)
        for format in _being_dictated(text, expects, lexicon)
    ]:
        return SHORT if SHORT in waits else max(waits)
    if lexicon.dangling.end(words):
        return UNFINISHED
    if not (asked := expects.format) or asked.kind == "name" or lexicon.is_no(text) or text.endswith("?"):
        return None
    has_it = asked != NUMBER and asked.kind != "spelling" and asked.values_in(text, lexicon)
    # A character that ASR took for a word must not end the value.
    return (
        DICTATION if not has_it and (asked.kind in ("spelling", "email") or re.search(r"\d", text)) else None
    )


def together(*chances: float) -> float:
    """Of judges that hear different things: the words, and the voice."""
    return sigmoid(sum(map(logit, chances)))


def judged_wait(
    text: str,
    finished: float,
    fade_db: float,
    expects: Expectation,
    pauses: Sequence[float],
    rambles: bool = False,
) -> float:
    """The wait for a turn scorer's opinion, given the pauses that this caller has made in mid-turn."""
    odds = min(logit(finished), 3)
    # A sentence dies away. A voice that stops at full strength has broken off, and ASR tends to
    # turn what it has into something whole: "Can I get a" becomes "Can I get it?".
    odds -= 0.8 * max(0, FADED_DB - fade_db)
    # Whisper puts a full stop after almost anything, so only its absence is evidence.
    if text.endswith(("...", "…", ",", "-")):
        odds -= 3
    elif not text.endswith((".", "?", "!", "。", "？")):
        odds -= 1.5
    if expects.kind not in ("nothing", "story"):
        odds += 1  # an answer is often a fragment
    wait = float(np.interp(sigmoid(odds), [*WAITS], [*WAITS.values()]))
    if expects.kind == "story" or rambles:
        wait = max(wait, STORY)
    return max(wait, min(median(pauses), LONG) + 0.1) if len(pauses) >= 2 else wait
