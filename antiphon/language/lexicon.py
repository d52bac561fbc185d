"""The words of one language that matter for taking turns. The lists are in lexicons/*.toml."""

import functools
import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from importlib.resources import files

# "Mm-hm", "uh-huh", "hmm", "ahã": spelt in many ways, and alike in most languages.
_MURMUR = re.compile(r"[mh]+|[mh]*[aeu]+h+[aeumh]*|[mh]*u+m+[hm]*|h[aeu]+|o+h+")

# "Uh-uh" and "mm-mm" mean no, and "huh?" or "ugh" no yes. They differ from "uh-huh" by one sound.
_DISSENT = re.compile(
    r"\b(?:[hn]?[ua]+h+ ?[ua]+h*(?! h)|u+h+ ?o+h+|h?m+ m+|u+n+h* ?u+n+h*|(?<!h )(?<!u )hu+h+|ha+h*)\b"
)


def split_words(text: str) -> list[str]:
    """Lower-case words without accents or punctuation, since ASR is not consistent about them."""
    bare = "".join(c for c in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", re.sub("['’]", "", bare))


class Phrases:
    def __init__(self, listed: str = "") -> None:
        self._phrases = {tuple(split_words(phrase)) for phrase in listed.split(",") if phrase.strip()}

    def start(self, words: list[str]) -> int:
        """How many words the longest phrase that begins them has, or 0."""
        return max((len(p) for p in self._phrases if tuple(words[: len(p)]) == p), default=0)

    def begun_by(self, words: list[str]) -> bool:
        """Whether more words could make a phrase of them."""
        return any(len(words) < len(p) and p[: len(words)] == tuple(words) for p in self._phrases if words)

    def end(self, words: list[str]) -> bool:
        return any(tuple(words[-len(p) :]) == p for p in self._phrases)

    def within(self, words: list[str]) -> bool:
        return any(self.start(words[i:]) for i in range(len(words)))

    def reach(self, words: list[str]) -> int:
        """How many words come up to the end of the last phrase among them, or 0."""
        return max((i + size for i in range(len(words)) if (size := self.start(words[i:]))), default=0)


def made_of(words: list[str], *lists: Phrases) -> bool:
    """Whether the words hold nothing but murmurs and phrases from these lists."""
    while words:
        size = max(phrases.start(words) for phrases in lists) or bool(_MURMUR.fullmatch(words[0]))
        if not size:
            return False
        words = words[size:]
    return True


@dataclass(frozen=True)
class Lexicon:
    lines: dict[str, str]  # what the agent says without asking a model
    calendar: dict[str, list[str]]
    day_words: dict[str, str]
    time_words: dict[str, str]
    value_words: dict[str, str]
    language: str = "en"  # of the lines and the days
    region: str = "US"  # of phone numbers and postal codes
    known: bool = False
    digit_words: dict[str, int] = field(default_factory=dict)  # how many digits each stands for
    number_words: dict[str, int] = field(default_factory=dict)  # as in "the six-digit code"
    heard_over_the_agent: list[str] = field(default_factory=list)
    backchannels: Phrases = field(default_factory=Phrases)
    stops: Phrases = field(default_factory=Phrases)
    cancels: Phrases = field(default_factory=Phrases)
    yes: Phrases = field(default_factory=Phrases)
    no: Phrases = field(default_factory=Phrases)
    courtesies: Phrases = field(default_factory=Phrases)
    pronouns: Phrases = field(default_factory=Phrases)
    farewells: Phrases = field(default_factory=Phrases)
    fillers: Phrases = field(default_factory=Phrases)
    dangling: Phrases = field(default_factory=Phrases)
    open_questions: Phrases = field(default_factory=Phrases)
    asks_phone_number: Phrases = field(default_factory=Phrases)
    asks_postal_code: Phrases = field(default_factory=Phrases)
    asks_card: Phrases = field(default_factory=Phrases)
    asks_email: Phrases = field(default_factory=Phrases)
    asks_story: Phrases = field(default_factory=Phrases)
    asks_no_value: Phrases = field(default_factory=Phrases)
    asks_for: Phrases = field(default_factory=Phrases)
    asks_number: Phrases = field(default_factory=Phrases)
    asks_spelling: Phrases = field(default_factory=Phrases)
    digit_nouns: Phrases = field(default_factory=Phrases)
    claims: Phrases = field(default_factory=Phrases)
    questions: Phrases = field(default_factory=Phrases)
    reservations: Phrases = field(default_factory=Phrases)
    requests: Phrases = field(default_factory=Phrases)
    informs: Phrases = field(default_factory=Phrases)
    conditions: Phrases = field(default_factory=Phrases)
    joiners: Phrases = field(default_factory=Phrases)
    cues: dict[str, Phrases] = field(default_factory=dict)  # what is heard on a call that the agent placed

    def is_backchannel(self, text: str) -> bool:
        return made_of(split_words(text), self.backchannels) and not self._dissents(text)

    def is_stop(self, text: str) -> bool:
        return self._is_only(text, self.stops, self.no, self.courtesies, self.backchannels)

    def is_cancel(self, text: str) -> bool:
        return self._is_only(text, self.cancels, self.stops, self.no, self.courtesies)

    def is_yes(self, text: str, to: str = "") -> bool:
        """`to` names the action, so that "yes, book it" is a yes to `book` and "yes, cancel it" is not."""
        echoed = Phrases(",".join(split_words(to)[:1]))
        plain = self._is_only(text, self.yes, self.courtesies, echoed, self.pronouns)
        return plain and "?" not in text and not self._dissents(text)

    def is_no(self, text: str) -> bool:
        return self._is_only(text, self.no, self.cancels, self.courtesies)

    def is_farewell(self, text: str) -> bool:
        return self._is_only(text, self.farewells, self.courtesies, self.backchannels)

    def _dissents(self, text: str) -> bool:
        return bool(_DISSENT.search(" ".join(split_words(text))))

    def _is_only(self, text: str, needed: Phrases, *allowed: Phrases) -> bool:
        words = split_words(text)
        return needed.within(words) and made_of(words, needed, *allowed)


@functools.cache
def load_lexicon(language: str) -> Lexicon:
    """A language with no file gets empty lists, and English lines, day names and telephone cues."""
    file = files(__package__) / "lexicons" / f"{language}.toml"
    if not file.is_file():
        english = load_lexicon("en")
        tables = english.calendar, english.day_words, english.time_words, english.value_words
        return Lexicon(english.lines, *tables, cues=english.cues)
    data = tomllib.loads(file.read_text(encoding="utf-8"))
    region = data.pop("region")
    lists = {name: Phrases(value) for name, value in data.items() if isinstance(value, str)}
    data.update(lists, cues={name: Phrases(value) for name, value in data["cues"].items()})
    return Lexicon(language=language, known=True, region=region, **data)
