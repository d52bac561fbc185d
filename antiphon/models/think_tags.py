"""Separates inline <think> blocks from the words of a streamed reply."""

from collections.abc import Iterator

from antiphon.models.protocols import Thinking


class ThinkTags:
    """Holds text back only while it could be the start of a tag."""

    def __init__(self) -> None:
        self._inside = False
        self._held = ""

    def feed(self, text: str) -> Iterator[str | Thinking]:
        self._held += text
        while (tag := "</think>" if self._inside else "<think>") in self._held:
            yield from self._release(self._held.index(tag))
            self._held = self._held.removeprefix(tag)
            self._inside = not self._inside
        start = self._held.rfind("<")
        may_be_tag = start >= 0 and tag.startswith(self._held[start:])
        yield from self._release(start if may_be_tag else len(self._held))

    def flush(self) -> Iterator[str | Thinking]:
        return self._release(len(self._held))

    def _release(self, count: int) -> Iterator[str | Thinking]:
        text, self._held = self._held[:count], self._held[count:]
        if text:
            yield Thinking(text) if self._inside else text
