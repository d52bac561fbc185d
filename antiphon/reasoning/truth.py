"""Keeps a model's words from being played until what they claim is known to be so.

Word rules only choose what to hold back. A model then judges the sentence, and most sentences never wait.
"""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from copy import copy
from dataclasses import replace
from functools import cache, partial

from antiphon.language.digits import digit_runs
from antiphon.language.lexicon import split_words
from antiphon.language.sentences import sentences
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import Delta, LanguageModel, Message, Request, ToolCall
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.judge import UNSURE, Judge, Test
from antiphon.reasoning.tasks import Task, is_sentence
from antiphon.reasoning.tools import words_of
from antiphon.voice.markers import without_markers

_WORD = re.compile(r"[$€£]?\w[\w'’]*(?:[.,:]\d+)*|[$€£]")
_MARKER = re.compile(r"\[[^\]]*\]?")
_ROW_NUMBER = re.compile(r"(?m)^\d+\. ")
NO_NUMBERS = r'root ::= " " [^0-9$€£.!?\n]{1,80} [.!?]'


def _case(record: str, sentence: str) -> str:
    return f"Record: {record}\nAgent: {sentence.strip()}"


OVERCLAIMS = Test(
    "Does the agent say that it has done something, or promise to do something, that is not in the record? "
    "Answer yes or no. Questions, offers and plain facts are a no.",
    (
        (_case("nothing", "I've put you down for Monday."), True),
        (_case("nothing", "A court can be reserved for up to two hours."), False),
        (_case("nothing", "I'll send that right away."), True),
        (_case("done: order chairs, 2, blue", "You're all set, the chairs are ordered."), False),
        (_case("done: order chairs, 2, blue", "I have added a lamp as well."), True),
        (_case("nothing", "I can cancel that if you like."), False),
        (_case("nothing", "Let me look that up for you."), True),
        (_case("under way: find parcel, 118", "I'm looking for it now."), False),
        (_case("done: reserve court, Sunday", "Yes, that's reserved."), False),
        (_case('found: {"parcel": 118, "status": "sent"}', "Your parcel has been sent."), False),
        (_case("nothing", "I'm processing that now."), True),
        (_case('found: [{"class": "Clay Club"}]', "I found Clay Club."), False),
        (_case("nothing", "Your payment is confirmed."), True),
        (_case("nothing", "I have no details about that."), False),
    ),
)
ABOUT_US = Test(
    "Someone who answers a business's phone says this. Is it a detail of that business, its offers or a "
    "customer's account? Answer yes or no. General knowledge, advice and arithmetic are a no.",
    (
        ("We are at 48 Oak Road.", True),
        ("Water boils at 100 degrees.", False),
        ("That will be $6.50.", True),
        ("Most people should sleep for about 8 hours.", False),
        ("The gym opens at 6 am.", True),
        ("The capital of Peru is Lima.", False),
        ("You could try the Grand Hotel, which has a room.", True),
        ("12 times 12 is 144.", False),
    ),
)


class Unfounded(Exception):
    """The rest of the reply must not be said."""

    def __init__(self, *, claim: bool) -> None:
        self.claim = claim  # of an action; or else it is a number or a name with no source


class Truth:
    def __init__(self, work: CallWork, judge: Judge, *, has_reasoner: bool) -> None:
        self._work, self._judge, self._has_reasoner = work, judge, has_reasoner
        self._checks_claims = has_reasoner
        self._subject: Task | None = None
        self._verbs = tuple(words_of(t.name)[0].removesuffix("e") for t in work.tools if t.confirm)
        self._calendar = " ".join(name for names in work.lexicon.calendar.values() for name in names)

    def about(self, task: Task) -> "Truth":
        """For words about a result. A write's vouches for the claim, and none is general knowledge."""
        truth = copy(self)
        truth._checks_claims, truth._subject = not (task.is_write and task.status == "done"), task
        return truth

    async def checked(
        self, tokens: AsyncGenerator[str, None], request: Request, *, small: bool
    ) -> AsyncGenerator[str, None]:
        """The same text, or `Unfounded`. Only a `small` model's numbers and names are looked into."""
        prompt = _ROW_NUMBER.sub("", "\n".join(message.content for message in request.messages))
        sources = cache(partial(self._has, sources=prompt)) if small else None
        sentence, passed = "", 0
        async with aclosing(tokens):
            async for token in tokens:
                *whole, sentence = sentences(sentence + token) or [sentence + token]
                for each in whole:
                    await self._settle(each, sources)
                    if each[passed:]:
                        yield each[passed:]
                    passed = max(0, passed - len(each))
                if (safe := self._safe_length(sentence, sources)) > passed:
                    yield sentence[passed:safe]
                    passed = safe
        await self._settle(sentence, sources)
        if sentence[passed:]:
            yield sentence[passed:]

    async def mended(
        self, tokens: AsyncGenerator[str, None], model: LanguageModel, request: Request, opening: str = ""
    ) -> AsyncGenerator[str, None]:
        """For a small model with nobody to hand over to. `opening` is what it wrote before these tokens."""
        said, lines = "", self._work.lines
        try:
            async with aclosing(self.checked(tokens, request, small=True)) as checked:
                async for token in checked:
                    said += token
                    yield token
        except Unfounded as unfounded:
            rest = "" if unfounded.claim else await self._without_it(model, request, opening + said)
            instead = self._what_was_done() if unfounded.claim and not self._subject else lines["unknown"]
            vouched_for = self._subject and not self._checks_claims
            yield rest or _break_after(said) + (lines["done"] if vouched_for else instead)

    async def screened(
        self, deltas: AsyncGenerator[Delta, None], request: Request
    ) -> AsyncGenerator[Delta, None]:
        """For a reasoner that calls tools. Its words end at a false claim, but its calls are all made."""
        calls: list[ToolCall] = []

        async def words() -> AsyncGenerator[str, None]:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta
                elif isinstance(delta, ToolCall):
                    calls.append(delta)

        lookups = [task for task in self._work.tasks.having("done") if not task.is_write]
        truth, said = self.about(lookups[-1]) if lookups else self, ""
        async with aclosing(deltas):
            try:
                async with aclosing(truth.checked(words(), request, small=False)) as checked:
                    async for token in checked:
                        said += token
                        yield token
            except Unfounded:
                calls += [delta async for delta in deltas if isinstance(delta, ToolCall)]
                if not calls:
                    yield _break_after(said) + self._what_was_done()
        for call in calls:
            yield call

    def _what_was_done(self) -> str:
        lines, writes = self._work.lines, [task for task in self._work.tasks.on_record() if task.is_write]
        if (task := self._work.subject) and task.status == "failed":
            return task.apology(lines)
        if not writes:
            return lines["cannot"]
        told = writes[-1].message
        return without_markers(told) if is_sentence(told) else lines["only_agreed"]

    async def _without_it(self, model: LanguageModel, request: Request, written: str) -> str:
        """The sentence's end in words that have a source: "Mill Street" for "123 Mill Street"."""
        if not written.endswith(" "):
            return ""
        begun = (*request.messages, Message("assistant", written.rstrip()))
        rest = await complete(model, replace(request, messages=begun, grammar=NO_NUMBERS))
        told = " ".join(message.content for message in request.messages if message.role != "assistant")
        return rest if was_said(rest, told, self._work.lexicon.language) else ""

    def _safe_length(self, sentence: str, sources: Callable[[str], bool] | None) -> int:
        for word in _WORD.finditer(_unmarked(sentence)):
            rest = split_words(sentence[word.start() :])
            may_grow = word.end() >= len(sentence) - 1
            if self._checks_claims and (self._claims(rest) or self._work.lexicon.claims.begun_by(rest)):
                return word.start()
            if sources is not None and self._needs_a_source(word) and (may_grow or not sources(word[0])):
                return word.start()
        return len(sentence)

    async def _settle(self, sentence: str, sources: Callable[[str], bool] | None) -> None:
        sentence = _unmarked(sentence)
        words = split_words(sentence)
        if self._checks_claims and any(self._claims(words[index:]) for index in range(len(words))):  # noqa: SIM102
            if await self._judge.odds(OVERCLAIMS, _case(self._record(), sentence)) >= UNSURE:
                raise Unfounded(claim=True)
        details = filter(self._needs_a_source, _WORD.finditer(sentence))
        if sources is not None and not all(sources(word[0]) for word in details):
            is_a_result = self._subject or self._work.running  # or a guess at one that has yet to come
            if is_a_result or await self._judge.odds(ABOUT_US, sentence.strip()) >= UNSURE:
                raise Unfounded(claim=False)

    def _claims(self, words: list[str]) -> bool:
        """Whether they begin like a report or a promise."""
        return bool(words) and (
            words[0].startswith(self._verbs) or bool(self._work.lexicon.claims.start(words))
        )

    def _needs_a_source(self, word: re.Match[str]) -> bool:
        in_mid_sentence = bool(word.string[: word.start()].strip())
        is_name = in_mid_sentence and word[0][0].isupper() and not re.match(r"I\b", word[0])
        return bool(re.search(r"[\d$€£]", word[0])) or (is_name and self._has_reasoner)

    def _has(self, word: str, sources: str) -> bool:
        language = self._work.lexicon.language
        if not (numbers := re.findall(r"\d+", word)):
            name = re.sub(r"['’].*|(?<=\w{4})(?:s|es|ing)$", "", word).lower()
            return name in f"{sources} {self._calendar} am pm ok".lower()
        known = {number.lstrip("0") for number in ["0", *re.findall(r"\d+", sources)]}
        known |= {str(int(hour) % 12 or 12) for hour in re.findall(r"\b(\d\d):\d\d", sources)}
        runs = " ".join(run.digits for run in digit_runs(sources, language))
        return (
            all(number.lstrip("0") in known or (len(number) > 2 and number in runs) for number in numbers)
            or "".join(numbers) in known
            or was_said(word, sources, language)
        )

    def _record(self) -> str:
        work = self._work
        tasks = [("done", task) for task in work.tasks.on_record()[-4:]]
        tasks += [("under way", task) for task in work.tasks.having("running")]
        lines = [f"{state}: {task.in_words}" for state, task in tasks]
        lines += [f"found: {self._subject.message}"] if self._subject else []
        # What a client's functions have done is in no task.
        lines += [f"done: {item.text}" for item in work.history.items[-2:] if item.author == "result"]
        return "; ".join(line[:200] for line in lines) or "nothing"


def _break_after(said: str) -> str:
    return "… " * bool(re.search(r"[\w,]\s*$", said))


def _unmarked(sentence: str) -> str:
    return _MARKER.sub(lambda marker: " " * len(marker[0]), sentence)
