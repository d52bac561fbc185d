"""What the other side's words show: who is speaking, and what a menu offers. Pure functions."""

import re
from dataclasses import dataclass

from antiphon.errands.errand import Answerer
from antiphon.language.digits import number_names
from antiphon.language.lexicon import Lexicon, made_of, split_words
from antiphon.language.sentences import sentences as split_sentences


def sentences(text: str) -> list[str]:
    return [part.strip() for part in split_sentences(text) if split_words(part)]


def likeness(one: str, other: str) -> float:
    """The share of words in common."""
    ours, theirs = set(split_words(one)), set(split_words(other))
    return len(ours & theirs) / max(1, len(ours | theirs))


@dataclass(frozen=True)
class Option:
    label: str
    keys: str = ""  # none if the label is to be spoken
    private: bool = False  # the keys are a code or an account number, and not a choice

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

    def only_asks_to_wait(self, text: str) -> bool:
        words = split_words(text)
        return self.has("wait", text) and made_of(words, self._lists["wait"], self._lists["around_wait"])

    def asks_if_robot(self, text: str) -> bool:
        words = split_words("".join(sentences(text)[-1:]))
        lists = self._lists["robot"], self._lists["about_you"], self._lists["around_robot"]
        return all(phrases.within(words) for phrases in lists[:2]) and made_of(words, *lists)

    def names_a_secret(self, text: str) -> bool:
        """A bare "code" may be an error's or a product's, and is left to the model."""
        sent_one = self.has("code", text) and self.has("sent", text) and not self.has("other_code", text)
        return sent_one or self.has("secret", text)

    def asks_whose_name(self, text: str) -> bool:
        last = "".join(sentences(text)[-1:])
        return self.has("name", last) and made_of(
            split_words(last), self._lists["name"], self._lists["around_name"]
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
        keys, texts = self._split_at_keys(text)
        labels_follow = all(map(self._leads, texts[1:]))  # "Press 1 for sales", not "For sales, press 1"
        options, taken = [], False
        for key, before, after in zip(keys, texts, texts[1:], strict=False):
            earlier = "".join(sentences(before.lstrip(".?!, "))[taken:][-1:])
            runs_on = self._leads(after) and after[0] not in ".?!,"
            taken = (labels_follow and runs_on) or (not self._leads(earlier) and (labels_follow or runs_on))
            label = sentences(after.lstrip(".?!, "))[0] if taken else earlier
            options.append(Option(label.strip(".?!, ") or key, key))
        return options

    def _leads(self, text: str) -> bool:
        return bool(self._lists["leads_option"].start(split_words(text)))

    def _split_at_keys(self, text: str) -> tuple[list[str], list[str]]:
        """The keys, and the text before each and after the last."""
        if not self.has("press", text):
            return [], [text]
        tokens = re.findall(r"[^\W_]+(?:['’]\w+)?|[.?!,#*]", text)
        words = ["".join(split_words(token)) or token for token in tokens]
        keys: list[str] = []
        texts, index = [""], 0
        while index < len(words):
            if verb := self._lists["press"].start(words[index:]):
                verb += words[index + verb : index + verb + 1] in (["."], [","])  # ASR heard a pause
            key, size = self._key(words[index + verb :], after_verb=bool(verb))
            # The verb may be lost to ASR, or left out, as in "press 1 for sales, 2 for support".
            following = " ".join(words[index + size : index + size + 1])
            alone = texts[-1].endswith(".") and following in ("", ".")
            if key and (verb or (len(key) == 1 and (alone or (keys and self._leads(following))))):
                keys.append(key)
                texts.append("")
                index += verb + size
            else:
                texts[-1] += tokens[index] if tokens[index] in ".?!," else f" {tokens[index]}"
                index += 1
        return keys, texts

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
