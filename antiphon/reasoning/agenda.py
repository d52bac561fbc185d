"""What the caller is owed. A remark stays here until it has been played, or has been superseded."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from antiphon.language.sentences import sentences
from antiphon.reasoning.script import Author, Played, Script
from antiphon.reasoning.tasks import Task

MOST_CUTS = 2  # a caller who has cut it off twice does not want it
MOST_OWED = 32
LONGEST_STALL = 1.5  # its author has gone back to work, and must not keep the floor meanwhile
MOST_FAILURES = 3  # after so many it waits until the voice has managed something else


class Remark(Script):
    """Text that may still be arriving. It can be read more than once, as it may be cut."""

    def __init__(
        self, line: str = "", author: Author = "reasoner", *, lasting: bool = False, hangs_up: bool = False
    ) -> None:
        super().__init__(line, author, hangs_up=hangs_up)
        self.lasting = lasting  # it reports a write, a failure or news, so nothing supersedes it
        self.complete = bool(line)
        self.settled = self.held = False
        self.cuts = self._failures = 0
        self.reports: list[Task] = []  # whose outcomes it tells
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

    def ended(self, played: Played) -> None:
        heard, whole = played.of_script.strip(), played.whole and not played.failed
        for task in self.reports if heard else ():
            task.told_at = min(task.told_at, asyncio.get_running_loop().time())
        self.cuts += bool(heard) and not played.failed
        self.settled = whole or self.hangs_up or self.author == "aside" or self.cuts >= MOST_CUTS
        self._hold_after(played)
        if not self.settled:
            self._strike_off(heard)

    def _hold_after(self, played: Played) -> None:
        """Until the agent has spoken again, or "stop" would only restart it."""
        self._failures += played.failed
        cut = bool(played.heard.strip()) and not played.whole
        self.held = cut or (played.failed and self._failures >= MOST_FAILURES)

    def _strike_off(self, heard: str) -> None:
        """Only whole sentences, so that it is never taken up in the middle of one."""
        written = sentences("".join(self.pieces))
        pairs = zip(sentences(heard), written, strict=False)
        if done := max((n for n, pair in enumerate(pairs, 1) if _is_all_of(*pair)), default=0):
            self.pieces[:] = ["".join(written[done:])]
            self.settled = self.complete and not self.words


def _is_all_of(said: str, sentence: str) -> bool:
    return said.split()[-2:] == sentence.split()[-2:] and not said[-1].isalnum()


class Agenda:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.remarks: list[Remark] = []
        self.on_change = on_change
        self.holds_goodbye: Callable[[], bool] = lambda: False

    def next(self) -> Remark | None:
        self.remarks = [remark for remark in self.remarks if not remark.settled]
        questions = [remark for remark in self.remarks if remark.asks_consent]
        # One consent at a time, so that a "yes" can mean only one thing; and the goodbye comes last.
        due = [remark for remark in self.remarks if remark.due and remark not in questions[1:]]
        due = [remark for remark in due if not (remark.hangs_up and (questions or self.holds_goodbye()))]
        return min(due, key=lambda remark: (remark.hangs_up, remark.asks_consent), default=None)

    def add(self, remark: Remark) -> None:
        if len(self.remarks) >= MOST_OWED:
            self.remarks.remove(min(self.remarks, key=lambda old: (old.asks_consent, old.lasting)))
        self.remarks.append(remark)
        self.on_change()

    def release(self) -> None:
        for remark in self.remarks:
            remark.held = False

    def supersede(self) -> list[str]:
        """Drops what a new request may have outdated, and returns the text that was never heard."""
        dropped = [remark for remark in self.remarks if not (remark.lasting or remark.settled)]
        for remark in dropped:
            remark.settled = True
        self.on_change()
        return [remark.words for remark in dropped if remark.author == "reasoner"]
