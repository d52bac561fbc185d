"""Finds payment cards' numbers and security codes in what two people say, however it is spread out."""

import re
from collections import deque
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from antiphon.language.digits import Run, digit_runs

MASK = "•••"
SHORTEST, LONGEST = 13, 19
REMEMBERED = 200  # passages
LONGEST_BREAK = 3  # passages without digits, in the middle of one speaker's number
CODE_WITHIN = 8  # passages after the number
# One number in ten passes Luhn's check, so digits that were not said as one number must fit an issuer too.
_ISSUED = re.compile(r"(?:[456]\d|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}")
_CARD = re.compile(r"card|visa\b|amex|tarjeta|cart[ãa]o", re.I)
_CODE = re.compile(r"security.(?:code|number)|(?<![a-z])c\W?[vs]\W?[vc2]|seguridad|seguran[çc]a", re.I)
_HINT = re.compile(
    r"(?<!last.)(?:three|four|3|4).digit|the.back|(?<!zip.)(?<!postal.)(?<!post)code|\bcid\b", re.I
)


@dataclass(eq=False)
class Passage:
    """Later words can show that it held a part of a card, so `masked` can change."""

    speaker: str
    text: str
    about: str  # the question before it, or the name of its field
    runs: list[Run]
    hidden: set[Run] = field(default_factory=set)

    @property
    def masked(self) -> str:
        text = self.text
        for start, end, _ in sorted(self.hidden, reverse=True):
            text = text[:start] + MASK + text[end:]
        return text


class Cards:
    """One conversation's."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._passages: deque[Passage] = deque(maxlen=REMEMBERED)
        self._numbers: deque[str] = deque(maxlen=8)
        self._codes: deque[str] = deque(maxlen=8)
        self._since_number = CODE_WITHIN

    def read(self, speaker: str, text: str, about: str = "") -> Passage:
        asked = (other.text for other in reversed(self._passages) if other.speaker != speaker and other.text)
        passage = Passage(speaker, text, about or next(asked, "")[-200:], digit_runs(text, self._language))
        if text:
            self._passages.append(passage)
            self._since_number += 1
        if passage.runs:
            known = [*self._numbers, *self._codes]
            self._find_number(passage)
            self._find_code(passage)
            for other in [passage] if known == [*self._numbers, *self._codes] else self._passages:
                other.hidden |= {run for run in other.runs if self._is_known(run.digits)}
        return passage

    def _find_number(self, passage: Passage) -> None:
        pieces = self._latest_runs(passage.speaker)
        named = _CARD.search(f"{passage.about} {passage.text}")
        for end in range(max(0, len(pieces) - len(passage.runs)), len(pieces)):
            digits = ""
            for start in range(end, -1, -1):
                if len(digits) >= LONGEST + len(pieces[end][1].digits):
                    break
                digits = pieces[start][1].digits + digits
                first, last = len(pieces[start][1].digits), len(pieces[end][1].digits)
                alone = start == end and SHORTEST <= len(digits) <= LONGEST
                # A number that was misheard fails the check, and the recording still holds the true one.
                number = digits if alone and (named or passes_luhn(digits)) else _issued(digits, first, last)
                if number:
                    self._since_number = 0
                    self._numbers += [number] * (number not in self._numbers)
                    for holder, run in pieces[start : end + 1]:
                        holder.hidden.add(run)
                    rest = digits.partition(number)[2]
                    self._codes += [rest[-3:]] * (len(rest) in (3, 7) and rest[-3:] not in self._codes)

    def _latest_runs(self, speaker: str) -> list[tuple[Passage, Run]]:
        pieces: list[tuple[Passage, Run]] = []
        gap = 0
        for passage in (passage for passage in reversed(self._passages) if passage.speaker == speaker):
            gap = 0 if passage.runs else gap + 1
            if gap > LONGEST_BREAK or len(pieces) > 4 * LONGEST:
                break
            pieces[:0] = [(passage, run) for run in passage.runs]
        return pieces

    def _find_code(self, passage: Passage) -> None:
        context = f"{passage.about} {passage.text}"
        named = _CODE.search(context) or ((self._numbers or _CARD.search(context)) and _HINT.search(context))
        sizes = (3, 4) if any(number[:2] in ("34", "37") for number in self._numbers) else (3,)
        for run in (run for run in passage.runs if run not in passage.hidden):
            before, said = passage.text[: run.start], passage.text[run.start : run.end]
            if ":" in said or before.rstrip().endswith(tuple("$€£")):
                continue
            bare = len(f"{before} {passage.text[run.end :]}".split()) <= 4
            follows = not self._since_number or (bare and self._since_number < CODE_WITHIN)
            size = len(run.digits)  # four more if it ran on from the expiry date
            if (named and size in (3, 4, 7, 8)) or (follows and (size in sizes or size - 4 in sizes)):
                passage.hidden.add(run)
                self._codes += [run.digits] * (run.digits not in self._codes)

    def _is_known(self, digits: str) -> bool:
        """A code, or a stretch of a number. Its last four digits alone give nothing away."""
        return digits in self._codes or any(
            SequenceMatcher(None, digits[:200], number).find_longest_match().size >= 6
            or (len(digits) >= 4 and digits in number[:-1] and not number.endswith(digits))
            for number in self._numbers
        )


def _issued(digits: str, first: int, last: int) -> str:
    """A number that begins in the first run, of `first` digits, and ends in the last, touching an end."""
    for size in 16, 15, 14:
        spare = len(digits) - size
        for number in [digits[:size]] * (0 <= spare < last) + [digits[-size:]] * (0 <= spare < first):
            if _ISSUED.fullmatch(number) and passes_luhn(number):
                return number
    return ""


def passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + index % 2) for index, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0
