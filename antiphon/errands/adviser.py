"""An errand's narrow jobs for a model: saying why we call, choosing in a menu, and reporting.

A small local model writes under a grammar, and whatever any model writes is checked against its sources.
"""

import json
import re
from collections.abc import Sequence
from typing import Literal

from antiphon.errands.closing_turn import closing_turn
from antiphon.errands.cues import Option, likeness, sentences
from antiphon.errands.errand import Errand
from antiphon.errors import first_line
from antiphon.events import Failed
from antiphon.language.lexicon import split_words
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import Message, ModelError, Request, abilities_of
from antiphon.pipeline.call import Call
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.voice.markers import without_markers

DEADLINE, MENU_DEADLINE = 60.0, 20.0  # a menu does not wait
LONGEST_TRANSCRIPT = 4000  # characters
NONE = "None of these"
PURPOSE = (
    "Say in one short sentence why you are calling, for a client's errand. Leave out private instructions."
)
CHOICE = "You are calling a phone menu. Name the errand's topic, then copy the option that fits it best."
REPORT = "You read the transcript of a phone call, and answer questions about it from the transcript alone."
MET = "Did the other side do or tell what the errand asks for? Answer yes or no."
VERDICT = (
    "You read how a phone call ended, and say whether the caller's errand was done, refused or left "
    "unfinished."
)
PRIVACY = (
    "Could this voicemail reveal something about a person's health, money, family or legal affairs? "
    "Answer private or harmless."
)
SUMMARY = "Say in one short sentence what came of the call."
PURPOSE_EXAMPLES = (
    "Book me a table for two on Saturday. Take Sunday if you must.",
    "I'm calling to book a table for two on Saturday.",
    "Is my bike ready?",
    "I'm calling to ask whether their bike is ready.",
)


def _menu(need: str, *labels: str) -> str:
    return "\n- ".join([f"Errand: {need}\nOptions:", *labels, NONE])


CHOICE_EXAMPLES = (
    _menu("Ask if they found my hat", "To rent a car", "For lost property", "For jobs"),
    "Topic: lost items\nOption: For lost property",
    _menu("Ask how much next term costs", "For admissions", "For the library", "For tuition and fees"),
    "Topic: money that I owe\nOption: For tuition and fees",
    _menu("Have my poodle's fur trimmed", "For grooming", "For emergencies", "For boarding"),
    "Topic: pet haircut\nOption: For grooming",
)


def _ending(goal: str, said: str) -> str:
    return f'Errand: {goal}\nTheir last words: "{said}"'


VERDICT_EXAMPLES = (
    _ending("Get my watch repaired", "Tell me what is wrong with it."),
    "unfinished",
    _ending("Get two tickets for the play", "That one is sold out."),
    "refused",
    _ending("Ask when the pool opens", "At eight on weekdays."),
    "done",
    _ending("Send flowers to my aunt", "Fine, they go out at noon."),
    "done",
)


def _question(asked: str, *notes: str) -> str:
    return "\n- ".join(["Notes:", *notes]) + f"\nQuestion: {asked}"


NOTE = "Someone is asked a question about a client. Copy the client's note that answers it, or write none."
NOTE_EXAMPLES = (
    _question("What size are they?", "I am allergic to wool.", "I take a size ten."),
    "I take a size ten.",
    _question("What is her name?", "The cat is a tabby.", "She is nine."),
    "none",
    _question("Why do they need a new one?", "I lost the old card.", "Send it to my office."),
    "I lost the old card.",
    _question("Economy or business?", "I like an aisle seat.", "I am vegetarian."),
    "none",
    _question("Is that the small room or the large one?", "I want the small room, with a balcony."),
    "I want the small room, with a balcony.",
    _question("How much did it cost?", "It was bought in May."),
    "none",
)
NO_NOTE = 0.9  # its odds of "none" are near 1 where no note answers


def _stems(text: str) -> set[str]:
    return {word[:5] for word in split_words(text) if len(word) >= 5}


def grounded(text: str, source: str) -> bool:
    """Whether most of its longer words, and all of its numbers, are in the source."""
    known = {word[:5] for word in split_words(source)}
    found = [word[:5] in known for word in split_words(text) if len(word) > 3]
    return 2 * sum(found) >= len(found) and set(re.findall(r"\d+", text)) <= set(re.findall(r"\d+", source))


class Adviser:
    def __init__(self, call: Call, prepared: PreparedAgent) -> None:
        models = prepared.models
        self._call, self._model, self._lexicon = call, models.reasoner or models.talker, prepared.lexicon
        self._role: Literal["talker", "reasoner"] = "reasoner" if models.reasoner else "talker"
        self._small, self._cache = abilities_of(self._model).small, abilities_of(self._model).cache
        self._english = prepared.settings.language == "en"

    def plain_purpose(self, goal: str) -> str:
        return self._lexicon.lines["request"].format(goal=without_markers("".join(sentences(goal)[:1])))

    async def purpose(self, goal: str) -> str:
        lead = self._lexicon.lines["purpose"]
        examples = PURPOSE_EXAMPLES if self._english else ()
        grammar = f'root ::= {json.dumps(lead, ensure_ascii=False)} " " [^\\n.]+ "."'
        said = await self._ask(f'{PURPOSE} Begin with "{lead}".', *examples, goal, grammar=grammar)
        rest = said.removeprefix(lead)
        if rest != said and said.endswith(".") and grounded(rest, f"{goal} their whether about"):
            # A small model turns the owner's "my" into "your".
            return without_markers(said if "your" in split_words(goal) else said.replace(" your ", " their "))
        return self.plain_purpose(goal)

    async def is_private(self, purpose: str) -> bool:
        return "private" in split_words(
            await self._ask(PRIVACY, purpose, grammar='root ::= "private" | "harmless"')
        )

    async def choose(self, options: list[Option], need: str) -> Option | None:
        named = [option for option in options if _stems(option.label) & _stems(need)]
        if self._small and len(named) == 1:  # surer than a small model, and instant
            return named[0]
        labels = [*(option.label for option in options), NONE]
        question = _menu(need, *labels[:-1])
        listed = " | ".join(json.dumps(label, ensure_ascii=False) for label in labels)
        grammar = f'root ::= "Topic: " [a-z ]{{3,24}} "\\nOption: " ({listed})'
        said = await self._ask(CHOICE, *CHOICE_EXAMPLES, question, grammar=grammar, deadline=MENU_DEADLINE)
        said = said.rpartition("Option:")[2]
        best, score = max(enumerate(likeness(said, label) for label in labels), key=lambda pair: pair[1])
        return options[best] if score and best < len(options) else None

    async def note_for(self, question: str, context: str) -> str:
        """The owner's sentence that answers it. A small model picks one more surely than it words a reply."""
        cache, notes = self._cache, [note.strip() for note in sentences(context)]
        if not (cache and notes):
            return ""
        turns = *NOTE_EXAMPLES, _question(question, *notes)
        try:
            chances = await cache.likeliest(self._request(NOTE, turns, None))
        except ModelError:
            return ""
        if sum(chance for token, chance in chances if token.strip().lower() == "none") >= NO_NOTE:
            return ""
        listed = " | ".join(json.dumps(note, ensure_ascii=False) for note in notes)
        return await self._ask(NOTE, *turns, grammar=f"root ::= {listed}", deadline=MENU_DEADLINE)

    async def read_ahead(self) -> None:
        if self._cache:
            await self._cache.prefill(self._request(NOTE, (*NOTE_EXAMPLES, ""), None), at_once=True)

    async def report(
        self, errand: Errand, transcript: list[tuple[str, str]]
    ) -> tuple[bool | None, str, dict[str, str | None]]:
        """Whether the goal was met, a summary, and the fields. One growing prompt keeps the model's cache."""
        said = "\n".join(
            f"{'Caller' if who == 'agent' else 'Other side'}: {text}" for who, text in transcript
        )
        said = said[-LONGEST_TRANSCRIPT:]
        opening = f"The caller's errand: {errand.goal}\n\nTranscript:\n{said}\n\n"
        turns: list[str] = []

        async def ask(question: str, grammar: str) -> str:
            turns.append(question if turns else opening + question)
            turns.append(await self._ask(REPORT, *turns, grammar=f"root ::= {grammar}"))
            return turns[-1]

        fields: dict[str, str | None] = dict.fromkeys(errand.fields)
        if self._small:
            met, summary = await self._by_their_last_words(transcript, errand.goal)
        elif summary := await ask(f"{SUMMARY} {self._lexicon.lines['language']}".strip(), r"[A-Z¿¡] [^\n]+"):
            verdict = split_words(await ask(MET, '"Yes" | "No"'))
            met = verdict[0] == "yes" if verdict else None
        else:
            return None, "", fields
        for name, description in errand.fields.items():
            question = f"Give only this value, or unknown if it was not said: {description or name}"
            value = (await ask(question, r"[^\n]+")).strip('". ')
            if value and "unknown" not in split_words(value):
                fields[name] = value if not self._small or grounded(value, said) else None
        return met, summary, fields

    async def _by_their_last_words(
        self, transcript: list[tuple[str, str]], goal: str
    ) -> tuple[bool | None, str]:
        """In a whole transcript a small model always finds success, and mixes up who called whom."""
        last, verdict = closing_turn(transcript, self._lexicon), "unfinished"
        if last and not last.endswith("?"):
            grammar = 'root ::= "done" | "refused" | "unfinished"'
            verdict = await self._ask(VERDICT, *VERDICT_EXAMPLES, _ending(goal, last), grammar=grammar)
        met = verdict == "done" if verdict else None
        words = ["They did not confirm it."] * (met is False) + [f'They last said: "{last}"'] * bool(last)
        return met, " ".join(words)

    async def _ask(self, system: str, *turns: str, grammar: str, deadline: float = DEADLINE) -> str:
        """The model's reply to alternating turns; empty if it fails."""
        call = self._call
        try:
            return await complete(self._model, self._request(system, turns, grammar), deadline)
        except Exception as error:  # the model may be the user's own object
            if not call.ended.is_set():
                why = "it took too long" if isinstance(error, TimeoutError) else first_line(error)
                call.publish(Failed(call.clock(), f"The reasoner failed: {why}"))
            return ""

    def _request(self, system: str, turns: Sequence[str], grammar: str | None) -> Request:
        messages = [Message("assistant" if index % 2 else "user", text) for index, text in enumerate(turns)]
        return Request((Message("system", system), *messages), self._role, self._call.id, (), grammar, 100)
