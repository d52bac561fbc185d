"""Times of day as callers name them. As with days, a word that is not understood refuses the whole."""

import re
from datetime import time
from functools import cache

from num2words import num2words

from antiphon.language.lexicon import Lexicon, load_lexicon, split_words

LONGEST_PHRASE = 4  # words
_CLOCK = re.compile(
    r"(?P<hour>0?\d\d?)(?: (?P<minute>\d\d))?"
    r"|(?P<by>\d\d?) (?P<way>past|to) (?P<from>0?\d\d?)"
    r"|(?P<base>0?\d\d?) (?P<sign>plus|less) (?P<more>\d\d?)"
)


def time_of(said: str, lexicon: Lexicon) -> time:
    """Raises ValueError rather than guess. Figures such as 09:30 or 11:00 are on the 24-hour clock."""
    if re.fullmatch(r"\d\d:\d\d(:[\d.]+)?(Z|[+-][\d:]+)?", said.strip()):
        return time.fromisoformat(said.strip())
    match times_meant(said, lexicon):
        case [only]:
            return only
        case []:
            raise ValueError(f"{said!r} does not name one time of day")
    raise ValueError(f"{said!r} could be before or after noon")


def times_meant(said: str, lexicon: Lexicon) -> list[time]:
    """None, one, or the two that a bare "seven" may be."""
    words, known, symbols = time_words(said), vocabulary(lexicon.language), list[str]()
    while words:
        size = next((n for n in range(LONGEST_PHRASE, 0, -1) if tuple(words[:n]) in known), 0)
        if not (size or words[0].isdecimal()):
            return []
        symbols += known[tuple(words[:size])].split() if size else words[:1]
        del words[: size or 1]
    halves = {symbol for symbol in symbols if symbol in ("am", "pm", "night")}
    if len(halves - {"night"}) > 1 or not (
        clock := _CLOCK.fullmatch(" ".join(s for s in symbols if s not in halves))
    ):
        return []
    written = clock["hour"] or clock["from"] or clock["base"]
    hour, minutes = int(written), int(clock["minute"] or clock["by"] or clock["more"] or 0)
    if hour > 24 or minutes > 59 or (hour > 12 and "am" in halves) or (clock["by"] and minutes % 5):
        return []
    if hour > 12 or hour == 0 or (written[0] == "0" and not halves):  # noon is "012"
        hours = [hour]
    elif halves:
        late = "pm" in halves or (halves == {"night"} and 5 <= hour < 12)
        hours = [hour % 12 + 12 * late]
    else:
        hours = [hour % 12, hour % 12 + 12]
    back = clock["way"] == "to" or clock["sign"] == "less"
    totals = [(60 * hour + (-minutes if back else minutes)) % 1440 for hour in hours]
    if back and hour == 12 and halves & {"am", "pm"}:  # the half of the day is the time's, not twelve's
        totals = [(720 if "am" in halves else 1440) - minutes]
    return [time(*divmod(total % 1440, 60)) for total in totals]


def time_words(text: str) -> list[str]:
    spaced = re.sub(
        r"\b(\d\d?)([0-5]\d)\b", r"\1 \2", re.sub(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)", " ", text)
    )
    return [word.removesuffix("ish") or "about" for word in split_words(spaced.replace('"', "'"))]


@cache
def vocabulary(language: str) -> dict[tuple[str, ...], str]:
    names = {num2words(number, lang=language): str(number) for number in range(60)}
    names |= {f"oh {num2words(number, lang=language)}": f"0{number}" for number in range(1, 10)}
    words = load_lexicon(language).time_words
    names |= {name: symbol for symbol, listed in words.items() for name in listed.split(",")}
    return {tuple(split_words(name)): symbol for name, symbol in names.items()}
