"""What a reply is to say."""

from collections.abc import AsyncGenerator


class Script:
    """A stream of text, then a fixed line; either may be empty. This plain kind has only the line.

    Reading a script has no effect on the call. Effects belong in `commit` and `ended`.
    """

    def __init__(self, line: str = "", *, hangs_up: bool = False) -> None:
        self.line = line  # read once the stream is over, so the stream may still choose it
        self.hangs_up = hangs_up
        self.asks_consent = False
        self.pieces: list[str] = []

    async def text(self) -> AsyncGenerator[str, None]:
        for piece in self.pieces:
            yield piece

    def commit(self) -> None:
        """It has been given the floor."""

    def ended(self, heard: str, *, whole: bool) -> None:
        """It has been played, or cut after `heard`."""
