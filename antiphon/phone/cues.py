"""What the other side's words show: who is speaking, and what a menu offers. Pure functions."""

import re
from dataclasses import dataclass

from antiphon.phone.errand import Answerer
from antiphon.voice.digits import number_names
from antiphon.voice.lexicon import Lexicon, split_words


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<=[.?!])\s+", text.strip()) if split_words(part)]


def likeness(one: str, other: str) -> float:
    """The share of words in common."""
    ours, theirs = set(split_words(one)), set(split_words(other))
    return len(ours & theirs) / max(1, len(ours | theirs))


@dataclass(frozen=True)
class Option:
    label: str
    keys: str = ""  # none if the label is to be spoken

    def is_like(self, other: "Option") -> bool:
        return self.keys == other.keys and likeness(self.label, other.label) >= 0.5


class Cues:
    def __init__(self, lexicon: Lexicon, language: str) -> None:
        self._lists, self._language = lexicon.cues, language

    def has(self, cue: str, text: str) -> bool:
        return self._lists[cue].within(split_words(text))

    def closes_with(self, cue: str, text: str) -> bool:
        """Whether the last sentence has it, not counting a "thank you"."""
        parts = sentences(text)
        return self.has(
            cue, " ".join(parts[-2:] if len(split_words("".join(parts[-1:]))) < 3 else parts[-1:])
        )

    def answerer(self, text: str) -> Answerer | None:
        """Who would say this, by the latest evidence in it. None if it could be anyone."""
        words = split_words(text)
        reach = {name: phrases.reach(words) for name, phrases in self._lists.items()}
        asks = text.endswith("?")
        if reach["screener"] and not (asks or reach["voicemail"] > reach["screener"]):
            return "screener"
        if asks and not (reach["say"] or reach["say_why"]):
            return "person"
        if reach["tone"] or reach["mailbox_full"]:
            return "voicemail"
        if self.options(text) or reach["enter"] or reach["say_why"] or reach["menu"]:
            return "menu"
        waits = self.closes_with("hold", text) or self.closes_with("wait", text)
        if waits and max(reach["hold"], reach["wait"]) > max(reach["person"], reach["voicemail"]):
            return "hold"
        return "voicemail" if reach["voicemail"] else "person" if reach["person"] else None

    def options(self, text: str) -> list[Option]:
        """Each option as often as it was offered."""
        return self._keyed_options(text) or self._spoken_options(text)

    def _keyed_options(self, text: str) -> list[Option]:
        tokens = re.findall(r"[^\W_]+(?:['’]\w+)?|[.?!,#*]", text)
        words = ["".join(split_words(token)) or token for token in tokens]
        keys: list[str] = []
        between: list[list[str]] = [[]]  # the text before each key, and after the last
        index = 0
        while index < len(words):
            verb = self._lists["press"].start(words[index:])
            key, size = self._key(words[index + verb :], after_verb=bool(verb))
            # In "press 1 for sales, 2 for support", only the first key has a verb.
            listed = keys and between[-1] and self._lists["leads_option"].start(words[index + size :])
            if key and (verb or (listed and key.isdecimal() and len(key) == 1)):
                keys.append(key)
                between.append([])
                index += verb + size
            else:
                between[-1].append(tokens[index])
                index += 1
        texts = [re.sub(r" (?=[.?!,])", "", " ".join(part)) for part in between]
        options, taken = [], False
        for key, before, after in zip(keys, texts, texts[1:], strict=False):
            earlier = sentences(before.lstrip(".?!, "))[taken:][-1:]
            later = sentences(after.lstrip(".?!, "))[:1]
            leads = bool(self._lists["leads_option"].start(split_words(after)))
            was_led = any(self._lists["leads_option"].start(split_words(part)) for part in earlier)
            taken = bool(later) and (not earlier or (leads and not was_led and after[0] not in ".?!,"))
            options.append(Option("".join(later if taken else earlier).strip(".?!, ") or key, key))
        return options

    def _key(self, words: list[str], *, after_verb: bool) -> tuple[str, int]:
        """The key that the words begin with, and how many of them name it."""
        for cue, key in ("pound", "#"), ("star", "*"):
            if size := self._lists[cue].start(words) or words[:1] == [key]:
                return key, size
        word = "".join(words[:1])
        misheard = {"to": "2", "too": "2", "for": "4", "won": "1"} if after_verb else {}
        return word if word.isdecimal() else (number_names(self._language) | misheard).get(word, ""), 1

    def _spoken_options(self, text: str) -> list[Option]:
        labels: list[str] = []
        for sentence in sentences(text):
            tokens = re.findall(r"[^\W_]+(?:['’]\w+)?|,", sentence)
            words = ["".join(split_words(token)) or token for token in tokens]
            if start := self._lists["say"].reach(words):
                rest = ("," if self.has("either", token) else token for token in tokens[start:])
                labels += " ".join(rest).split(",")
        return [Option(label.strip()) for label in labels if label.strip()]
