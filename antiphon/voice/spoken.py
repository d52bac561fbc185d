"""Written words as a person would say them."""

import re
from collections.abc import Mapping, Sequence


class SpokenForm:
    def __init__(self, language: str = "en", pronunciations: Mapping[str, str] | None = None) -> None:
        self.language = language

    def say(self, words: Sequence[str], before: str = "") -> list[str]:
        """What to say for each written word, which may be nothing."""
        return [re.sub(r"[*_`#\[\]]", "", word).strip() if re.search(r"\w", word) else "" for word in words]
