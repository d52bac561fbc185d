"""A picture, from a client or a tool, for a model that can see."""

import base64
import re
from dataclasses import dataclass, field
from typing import Self

from antiphon.errors import AntiphonError

LARGEST = 5_000_000  # bytes; Anthropic's limit, which is the lowest
MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")
IN_WORDS = "(a picture)"


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    media_type: str = "image/png"

    def __post_init__(self) -> None:
        if self.media_type not in MEDIA_TYPES:
            raise AntiphonError(
                f"A picture must be one of {', '.join(MEDIA_TYPES)}, not {self.media_type!r:.40}"
            )
        if not 0 < len(self.data) <= LARGEST:
            raise AntiphonError(f"A picture must have 1 to {LARGEST:,} bytes, not {len(self.data):,}")

    @classmethod
    def at(cls, url: str) -> Self:
        """Any other kind of URL would have the server, or the provider, fetch what a stranger names."""
        if not (parts := re.match(r"data:([\w/+.-]+);base64,", url)):
            raise AntiphonError("A picture must be a data: URL, such as data:image/png;base64,…")
        try:
            return cls(base64.b64decode(url[parts.end() :], validate=True), parts[1].lower())
        except ValueError:
            raise AntiphonError("The picture's data is not base64") from None

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"
