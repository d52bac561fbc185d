"""A dictated value is found by code. What the model wrote only says which one is meant."""

from collections.abc import Mapping

from antiphon.language.lexicon import Lexicon
from antiphon.language.values.corrections import ALIKE, respelt
from antiphon.language.values.formats import Format, Value, likeness

MOST_TEXTS = 40


def value_meant(
    written: str, format: Format, texts: list[str], known: Mapping[str, Value], lexicon: Lexicon
) -> Value | None:
    """`texts` end with the caller's last turn. `known` maps values to their corrections. It blocks."""
    offered = {heard: value for heard, value in known.items() if value.dictated_as.kind == format.kind}
    if format.kind == "name":
        name = format.checked(written, lexicon)
        spelt = name and respelt(name, texts[-1], lexicon)
        alike = (value for heard, value in offered.items() if likeness(heard, written) == 1)
        return spelt if spelt and likeness(spelt, written) >= ALIKE else next(alike, None)
    for text in texts[-MOST_TEXTS:]:
        for value in format.values_in(text, lexicon):
            offered[value] = value if text is texts[-1] else offered.pop(value, value)
    written = next(iter(format.values_in(written, lexicon)), written)
    best = max(reversed(offered), key=lambda heard: likeness(heard, written), default=None)
    return offered[best] if best and likeness(best, written) >= ALIKE else None
