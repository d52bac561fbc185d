"""E-mail addresses, as people say them."""

import re
from itertools import pairwise

from antiphon.language.values.words import MARKS, Word

# These are read back as words. Any other domain is spelt.
PROVIDERS = ("gmail", "yahoo", "hotmail", "outlook", "icloud", "aol", "proton")
WELL_KNOWN = (*PROVIDERS, "com", "org", "net", "gov", "co")


def address_in(words: list[Word]) -> str:
    """The last one, or as much of it as has been said."""
    at = max((index for index, word in enumerate(words) if _mark(word) == "@"), default=len(words))
    leads = [index for index, word in enumerate(words[:at]) if _leads_in(words, index)]
    name = _written(words[max(leads, default=-1) + 1 : at])
    if at == len(words):
        return name
    return f"{name}@{_written(_domain(words[at + 1 :]))}"


def is_part_of_address(words: list[Word]) -> bool:
    """An "at" alone is too common a word to tell by."""
    is_spelt = len(words) > 1 and all(word.characters for word in words if word.text != "-")
    at_a_provider = any(_mark(at) == "@" and name.text.lower() in PROVIDERS for at, name in pairwise(words))
    marks = [_mark(word) for word in words]
    return is_spelt or at_a_provider or "." in marks or "_" in marks or marks[-1:] == ["@"]


def _domain(words: list[Word]) -> list[Word]:
    """It ends with the word after its last dot, or with the letters that spell that word."""
    for index, (dot, word) in enumerate(pairwise(words), 2):
        if _mark(dot) == ".":
            end = index
            while (
                len(word.text) == 1
                and end < len(words)
                and len(words[end].text) == 1
                and _mark(words[end]) != "."
            ):
                end += 1
            if end == len(words) or _mark(words[end]) != ".":
                return words[:end]
    return words


def _mark(word: Word) -> str:
    return word.text if word.sign == "written" else word.sign if word.sign in MARKS else ""


def _leads_in(words: list[Word], index: int) -> bool:
    """In "info.is@", "is" is a part of the address."""
    is_lead = words[index].sign in ("is", "lead", "not", "repair", "@") or words[index].text.lower() == "to"
    joints = words[max(index - 1, 0) : index] + [
        w for w in words[index + 1 : index + 2] if w.sign == "written"
    ]
    return is_lead and not any(map(_mark, joints))


def _written(words: list[Word]) -> str:
    parts = []
    for index, word in enumerate(words):
        beside = words[max(index - 1, 0) : index] + words[index + 1 : index + 2]
        if word.text == "-" and any(len(other.characters) == 1 for other in beside):
            continue  # ASR's, between the letters of a spelling
        spelling = all(other.characters or other.text == "-" for other in beside)
        if word.sign == "skip" and not any(other.sign == "written" for other in beside):
            continue
        is_word = not word.characters or (word.sign == "alike" and not (spelling and len(words) > 2))
        is_word |= word.sign == "number" and any(o.text in ("@", ".", "_") for o in beside)
        parts.append(_mark(word) or (word.text if is_word else word.characters))
    return re.sub(r"[\s'’]", "", "".join(parts)).lower()
