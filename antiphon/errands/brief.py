"""What the agent knows on an errand, and the fixed things that it says about it."""

import re
from contextlib import suppress
from itertools import groupby

from antiphon.errands.adviser import Adviser
from antiphon.errands.cues import Cues
from antiphon.errands.errand import Errand
from antiphon.models.protocols import ModelError
from antiphon.pipeline.call import Call
from antiphon.pipeline.prepared_agent import PreparedAgent

MOST_NOTES = 8


class ErrandBrief:
    def __init__(self, errand: Errand, call: Call, prepared: PreparedAgent) -> None:
        self.errand, self.settings = errand, prepared.settings
        self.adviser, self.cues = Adviser(call, prepared), Cues(prepared.lexicon, prepared.settings.language)
        self.purpose = self.adviser.plain_purpose(errand.goal)
        self.notes: list[str] = []  # the owner's steering
        self._private = True  # until a model has found otherwise
        self._lines, self._speaker = prepared.lexicon.lines, prepared.speaker
        self.named_owner = errand.owner or prepared.settings.owner
        self.owner = self.named_owner or self._lines["owner"]

    async def prepare(self) -> None:
        """While it rings, so that the first words need no model."""
        self.purpose = await self.adviser.purpose(self.errand.goal)
        with suppress(ModelError):  # the reply will meet the same fault, and report it
            await self._speaker.line(self.introduction)
        self._private = await self.adviser.is_private(self.purpose)
        with suppress(ModelError):
            await self.adviser.read_ahead()

    def add_note(self, text: str) -> None:
        self.notes = [*self.notes, text][-MOST_NOTES:]

    def line(self, name: str, **values: str) -> str:
        return self._lines[name].format(owner=self.owner, **values)

    @property
    def facts(self) -> str:
        return " ".join([self.errand.goal, self.errand.context, *self.notes])

    @property
    def names(self) -> list[str]:
        """The owner's, and whatever in the facts might be another's, such as a child's."""
        facts = ". ".join([self.errand.goal, self.errand.context, *self.notes])
        runs = groupby(re.findall(r"[\w'’-]+|[,.?!]", facts), key=lambda word: word[0].isupper())
        found = [self.named_owner, *(" ".join(run) for capital, run in runs if capital)]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def who(self) -> str:
        who = self.line("disclosure" if self.settings.disclose else "hello")
        return f"{who} {self.line('recorded')}" if self.settings.keep == "audio" else who

    @property
    def introduction(self) -> str:
        return f"{self.who} {self.purpose}"

    @property
    def message(self) -> str:
        """Anyone may hear a voicemail, so it has none of the context, and no purpose that sounds private."""
        private = self.cues.has("private", self.purpose) or re.search(r"(?:\d\W?){5}", self.purpose)
        return f"{self.who if private or self._private else self.introduction} {self.line('call_back')}"

    def spelt(self, code: str) -> str:
        """Slowly and in groups, for someone who is writing it down."""
        groups = re.findall(r".{4}$|.{1,3}", code.upper())
        return self.line("code", code="[SPEED:slow] " + " ".join(", ".join(group) + "." for group in groups))
