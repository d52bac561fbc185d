"""Where a text's words, clauses and sentences end."""

import re
from enum import IntEnum
from itertools import zip_longest

LONGEST_WORD = 120  # characters; text with no spaces must still be cut somewhere

# Other scripts' marks. They never lie inside a word, so they end one even with no space after them.
_WIDE_ENDS, _WIDE_COMMAS = "。｡！？।॥።፧؟۔։\u037e។៕။།᠃᙮܀", "，、；،؛፣፤၊"
WIDE_MARKS = _WIDE_ENDS + _WIDE_COMMAS
WORD = re.compile(rf"\s*[^\s{WIDE_MARKS}]{{0,{LONGEST_WORD}}}[{WIDE_MARKS}]?")
WRAPPING = "\"'“”‘’()[]*_`"
# These lead into the next word, so a phrase never ends on one.
LEADS_ON = re.compile(
    r"(?:Dr|Dra|Mr|Mrs|Ms|Mx|Prof|Sr|Sra|Srta|Mt|Rev|Capt|Lt|Sgt|[Aa]pt|Ste|[Ee]xt|vs|approx|e\.g|i\.e"
    r"|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.?"
    r"|January|February|March|April|May|June|July|August|September|October|November|December"
    r"|[A-Z]{0,2}[$€£#]"
)
# Their full stop ends a sentence only if the next word says so.
ABBREVIATED = re.compile(
    r"(?:.*\b[A-Za-z]\.[A-Za-z]|[A-Za-z]|etc|St|No|Ave|Rd|Blvd|Inc|Ltd|Jr|oz|lbs?|ft|min|hrs?|www"
    r"|Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun)\."
)


class Break(IntEnum):
    """What lies after a word, from the worst place to cut to the best."""

    INSIDE_VALUE = 0
    WORD = 1
    CLAUSE = 2
    SENTENCE = 3


def break_between(word: str, following: str) -> Break:
    """`following` is as much of the next word as is known, with its leading space."""
    bare, upcoming = word.strip().strip(WRAPPING), following.strip().strip(WRAPPING)
    if re.match(r"\s*\n", following):
        return Break.SENTENCE
    if LEADS_ON.fullmatch(bare) or re.fullmatch(r"\s*\n\s*\d+\.", word):
        return Break.INSIDE_VALUE
    if ABBREVIATED.fullmatch(bare):
        if not upcoming or upcoming[0].isdigit() or re.fullmatch(r"[A-Z]\.|St\.", bare):
            return Break.INSIDE_VALUE
        return Break.SENTENCE if upcoming[0].isupper() else Break.WORD
    if bare.endswith(tuple(".!?…" + _WIDE_ENDS)):
        return Break.SENTENCE
    if bare.endswith(tuple(",;:—" + _WIDE_COMMAS)):
        return Break.CLAUSE
    # A number's reading depends on the next word: "9 a.m.", "2.5 mg", "$3 million", "555 0134".
    return Break.INSIDE_VALUE if re.search(r"\d", bare) or bare in ("-", "–") else Break.WORD


def sentences(text: str) -> list[str]:
    """Each with its leading space, so that they join up to the text again. The last may be unfinished."""
    words, found = [word for word in WORD.findall(text) if word], [""]
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        found[-1] += word
        if following.strip() and break_between(word, following) is Break.SENTENCE:
            found.append("")
    return found if text else []


def without_stops(text: str) -> str:
    """Nor capitals. Marks inside a word stay, since 1.5 is not 1:5."""
    return " ".join(word.rstrip(".,?!…") for word in text.casefold().split())
