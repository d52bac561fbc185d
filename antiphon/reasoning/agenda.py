"""What the caller is owed. A remark stays here until it has been played, or has been superseded."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable

from antiphon.reasoning.script import Author, Script

MOST_CUTS = 2  # a caller who has cut it off twice does not want it
MOST_OWED = 32
LONGEST_STALL = 1.5  # its author has gone back to work, and must not keep the floor meanwhile
SENTENCE_END = re.compile(r"[.?!](?:\s|$)")


class Remark(Script):
    """Text that may still be arriving. It can be read more than once, as it may be cut."""

    def __init__(
        self, line: str = "", author: Author = "reasoner", *, lasting: bool = False, hangs_up: bool = False
    ) -> None:
        super().__init__(line, author, hangs_up=hangs_up)
        self.lasting = lasting  # it reports a write, a failure or news, so nothing supersedes it
        self.complete = bool(line)
        self.settled = self.held = False
        self.cuts = 0
        self._grew = asyncio.Event()

    @property
    def due(self) -> bool:
        return not (self.settled or self.held) and bool(self.words)

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        self._grew.set()

    def finish(self) -> None:
        self.complete = True
        self.settled |= not self.words  # it was cut after what has turned out to be its last word
        self._grew.set()

    async def text(self) -> AsyncGenerator[str, None]:
        read = 0
        while read < len(self.pieces) or not self.complete:
            if read == len(self.pieces):
                self._grew.clear()
                try:
                    await asyncio.wait_for(self._grew.wait(), LONGEST_STALL)
                except TimeoutError:
                    self.finish()
            else:
                read += 1
                yield self.pieces[read - 1]

    def ended(self, heard: str, *, whole: bool) -> None:
        self.cuts += bool(heard)
        self.settled = whole or self.hangs_up or self.author == "aside" or self.cuts >= MOST_CUTS
        self.held = bool(heard)  # until the agent has spoken again, or "stop" would only restart it
        text = "".join(self.pieces)
        ends = [match.end() for match in SENTENCE_END.finditer(text)][: len(SENTENCE_END.findall(heard))]
        if ends and not self.settled:
            self.pieces[:] = [text[ends[-1] :]]
            self.settled = self.complete and not self.words


class Agenda:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.remarks: list[Remark] = []
        self._on_change = on_change

    def next(self) -> Remark | None:
        self.remarks = [remark for remark in self.remarks if not remark.settled]
        questions = [remark for remark in self.remarks if remark.asks_consent]
        # One consent at a time, so that a "yes" can mean only one thing; and the goodbye comes last.
        due = [remark for remark in self.remarks if remark.due and remark not in questions[1:]]
        return min(due, key=lambda remark: (remark.hangs_up, remark.asks_consent), default=None)

    def add(self, remark: Remark) -> None:
        if len(self.remarks) >= MOST_OWED:
            self.remarks.remove(min(self.remarks, key=lambda old: (old.asks_consent, old.lasting)))
        self.remarks.append(remark)
        self._on_change()

    def release(self) -> None:
        for remark in self.remarks:
            remark.held = False

    def supersede(self) -> list[str]:
        """Drops what a new request may have outdated, and returns the text that was never heard."""
        dropped = [remark for remark in self.remarks if not (remark.lasting or remark.settled)]
        for remark in dropped:
            remark.settled = True
        self._on_change()
        return [remark.words for remark in dropped if remark.author == "reasoner"]
