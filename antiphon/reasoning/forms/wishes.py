"""What a turn asks to have done: the forms that are new, and that the caller means."""

import asyncio

from antiphon.models.protocols import LanguageModel, Request, ToolSpec
from antiphon.reasoning.agreement import has_question
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.additions import only_the_additions
from antiphon.reasoning.forms.filler import Filler
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.intents import (
    FINDS_OUT,
    GIVES_UP,
    HALF_OF_DAY,
    IS_AFTER,
    ONCE_MORE,
    WANTS,
    WANTS_MORE,
    search_case,
    wish_case,
)
from antiphon.reasoning.forms.mentions import other_half, spelt
from antiphon.reasoning.forms.notation import fields_of
from antiphon.reasoning.forms.outcomes import Outcomes
from antiphon.reasoning.forms.results import is_outcome
from antiphon.reasoning.forms.second_look import BELONGS, LONGEST, NOTED
from antiphon.reasoning.forms.second_request import HOW_MANY, Asked
from antiphon.reasoning.forms.sieve import IDENTIFIERS
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import Item, spoken
from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.judge import LIKELY, SURE, UNSURE, Judge
from antiphon.reasoning.routing import purpose
from antiphon.reasoning.tools import Tool, words_of

# No form is written if the odds of "none" reach this. It is the higher where a request was expected.
NONE_IF_EXPECTED, NONE_OTHERWISE = 0.9, 0.5
WORTH_READING_BACK = 0.3  # odds that a write is wanted, where the other reply is "I can't do that"
HARMLESS = 0.85  # odds that a tool which has no read-back only looks something up
AFTERNOON = range(12, 18)
NEW_REQUEST = "(The earlier request is over. This is a new one, so go by these last words.)"
MOST_CAUGHT_UP = 3  # turns of a history that began elsewhere


def _before(items: list[Item]) -> str:
    """What the agent had said before the last item."""
    return "".join(text for who, text in spoken(items[-2:]) if who == "agent").strip()


class Wishes:
    def __init__(self, work: CallWork, model: LanguageModel, outcomes: Outcomes) -> None:
        self._work, self._outcomes, self._judge = work, outcomes, Judge(model, work.call.id)
        self._unwanted: list[Form] = []  # written for the latest turn, which did not seem to ask for them
        self._specs = [tool.spec for tool in work.tools]
        self.filler = Filler(model, self._specs, Request((), "reasoner", work.call.id), lambda: work.calendar)
        self.filler.corrections = work.dictation.known

    def openings(self) -> list[Request]:
        tests = [WANTS, FINDS_OUT, ONCE_MORE, WANTS_MORE, NOTED, BELONGS, HOW_MANY]
        tests += [IS_AFTER] * bool(self._work.recall)
        return [self.filler.request([]), *(test.request() for test in tests)] if self._specs else []

    async def of(self, turn: Entry, goal: Form | None) -> list[Form]:
        """`goal` is the form that is waiting for a value."""
        items, words = self._items_to(turn), turn.notice.content
        self.filler.forget(self._work.history.deleted)
        await self.catch_up(items[:-1])
        self.filler.reopen(items[-1].id)
        asks = has_question(words, self._work.lexicon)
        forms, self._unwanted = [], []
        for form in await self._written(turn, items):
            if goal and turn.answers and not asks:
                form = await self._back_to(goal, form, items)
            if (asks and goal and goal.text == form.text) or not await self._is_new(form, turn):
                continue
            if await self._is_meant(form, turn, goal, items):
                form = await only_the_additions(form, self._work, self._outcomes, self._judge)
                forms.append(await self._at_a_valid_hour(form, items))
            else:
                self._unwanted.append(form)
        self.filler.keep(items[-1].id, forms)
        return forms

    async def lookups_for(self, turn: Entry) -> list[Form]:
        """For a question that nothing known answers: a form that was set aside, and may tell."""
        for form in self._unwanted:
            tool = self._outcomes.tools[form.spec.name]
            is_named = form.missing and tool.name == turn.label
            if is_named and await self._odds_wanted(form.spec, self._items_to(turn)) > UNSURE:
                self.filler.keep(turn.item_id, [form])
                return [form]
            if await self._may_tell(form, turn.notice.content):
                return [form]
        return []

    async def _may_tell(self, form: Form, question: str) -> bool:
        """Whether it is a lookup that may find the answer, and no command."""
        tool, language = self._outcomes.tools[form.spec.name], self._work.lexicon.language
        if not tool.has_result or form.missing or tool.confirm or tool.background:
            return False
        odds = await self._judge.labels(FINDS_OUT, search_case(question, purpose(form.spec)))
        is_supplied = any(was_said(value, question, language) for value in form.values.values())
        return odds["search"] >= LIKELY or (is_supplied and odds["search"] + odds["unrelated"] > HARMLESS)

    async def left_of(self, turn: Asked) -> tuple[list[Form], str]:
        """Of a turn whose first request is over: the forms for a second one, or else its question."""
        await turn.split(self._judge, self._work.lexicon)
        if not (words := turn.other):
            return [], ""
        items, asks = [*self._items(), Item("caller", words)], has_question(words, self._work.lexicon)
        none, written, forms = await self.filler.odds_of_none(items), [], []
        if (none or 0) < NONE_IF_EXPECTED:
            written = await self.filler.fill(items, self._specs, optional=none is None)
        for form in written:
            if self._outcomes.repeats(form):
                asks &= (none or 0) >= NONE_OTHERWISE  # or this is the one that was dealt with
            elif await self._odds_wanted(form.spec, items) > UNSURE or (
                asks and await self._may_tell(form, words)
            ):
                forms.append(await self._at_a_valid_hour(form, items))
        if forms:
            self.filler.keep(items[-2].id, forms)
        return forms, words * asks

    async def gives_up(self, turn: Entry) -> bool:
        return (await self._judge.labels(GIVES_UP, turn.notice.content))["stop"] > LIKELY

    async def steps_towards(self, goal: Form) -> list[Form]:
        """A lookup that has not been made, which may give what the goal lacks."""
        used = {tool for tool, _ in self._outcomes.made}
        lookups = [t for t in self._work.tools if not (t.confirm or t.background or t.spec is goal.spec)]
        for spec in (tool.spec for tool in lookups if tool in used):
            search = Form(spec, {n: v for n, v in goal.values.items() if n in fields_of(spec)}, goal.written)
            if not search.missing and self._outcomes.differs(search):
                return [search]  # the caller has changed what was searched for
        # One that takes nothing, such as the clock, is worth calling only for an id.
        wants_id = any(IDENTIFIERS & {*words_of(name)} for name in goal.missing)
        lookups = [tool for tool in lookups if tool.has_result and (wants_id or fields_of(tool.spec))]
        lacking = tuple(word for name in goal.missing for word in words_of(name) if len(word) > 3)
        specs = [
            tool.spec
            for tool in lookups
            if tool not in used
            and any(w.startswith(lacking) for w in words_of(f"{tool.name} {tool.spec.description}"))
        ]
        hint = f"(A lookup may find the {goal.missing[0]}.)"
        forms = await self.filler.fill(self._items(), specs, hint=hint) if specs else []
        return [form for form in forms if not form.missing]

    async def with_results(self, goal: Form) -> Form:
        """The same form, with whatever the latest results add to it."""
        forms = (await self.filler.fill(items := self._items(), [goal.spec]))[:1]
        if not forms or len(forms[0].missing) >= len(goal.missing):
            return goal
        self.filler.keep(items[-1].id, forms)
        return forms[0]

    async def catch_up(self, items: list[Item]) -> None:
        """For a resumed call, or a history that a client has restored. Its calls need no model."""
        if self.filler.forms or not self._specs:
            return
        turns, turn_id = list[int](), ""
        for index, item in enumerate(items):
            if item.author == "caller" and item.text:
                turns, turn_id = [*turns, index], item.id
            elif turn_id and (form := self._outcomes.form_of(item)):
                turns = []
                self.filler.keep(turn_id, [*self.filler.forms.get(turn_id, ()), form])
                if self._outcomes.tools[form.spec.name].confirm:
                    self.filler.settle()
        for so_far in (items[: index + 1] for index in turns[-MOST_CAUGHT_UP:]):
            asks = has_question(so_far[-1].text, self._work.lexicon)
            answers = _before(so_far).endswith("?") and not asks
            none, forms = await self.filler.odds_of_none(so_far), []
            if (none or 0) < (NONE_IF_EXPECTED if answers else NONE_OTHERWISE):
                forms = await self.filler.fill(so_far, self._specs, optional=none is None)
            forms = [
                form for form in forms if not asks or await self._odds_wanted(form.spec, so_far) > UNSURE
            ]
            self.filler.keep(so_far[-1].id, forms)

    async def _back_to(self, goal: Form, form: Form, items: list[Item]) -> Form:
        """The model may put the value that was asked for into a lookup that takes it too."""
        is_lookup = form.spec is not goal.spec and not self._outcomes.tools[form.spec.name].confirm
        if not (is_lookup and [*form.values] == goal.missing[:1]):
            return form
        if await self._odds_wanted(form.spec, items) > await self._odds_wanted(goal.spec, items):
            return form
        return goal.updated(form.values, {name: form.written[name] for name in form.values})

    async def _at_a_valid_hour(self, form: Form, items: list[Item]) -> Form:
        """A bare "nine" is the nine that the tool takes, and a bare "four" is seldom before dawn."""
        said, lexicon = [text for who, text in spoken(items) if who == "caller"], self._work.lexicon
        for name, value in form.values.items():
            if not (other := await asyncio.to_thread(other_half, value, said, lexicon.language)):
                continue
            moved = form.updated({name: f"{other:%H:%M}"}, {name: spelt(other, lexicon)})
            if name in self._outcomes.problems(moved):
                continue
            case = wish_case(purpose(form.spec), "", " ".join(said)[-LONGEST:])
            if name in self._outcomes.problems(form) or (
                other.hour in AFTERNOON and (await self._judge.labels(HALF_OF_DAY, case))["afternoon"] > SURE
            ):
                return moved
        return form

    async def _is_meant(self, form: Form, turn: Entry, goal: Form | None, items: list[Item]) -> bool:
        """Where nobody expected a request, a form may be no more than the turn's topic."""
        words, tool = turn.notice.content, self._outcomes.tools[form.spec.name]
        asks, is_goal = has_question(words, self._work.lexicon), goal and goal.spec is form.spec
        # Documents may answer it, which is better than asking for values.
        may_be_known = (
            asks and form.missing and self._work.recall and not (is_goal or self._outcomes.last_search)
        )
        if may_be_known and (await self._judge.labels(IS_AFTER, words))["information"] > UNSURE:
            return False
        # After a refusal, only a change to the same action is expected.
        is_other = turn.refuses and turn.refuses.tool.spec is not form.spec
        is_expected = turn.label in self._outcomes.tools or (turn.answers and not asks)
        may_be_about_results = asks and form.missing and tool.confirm and self._outcomes.last_search
        if is_expected and not (is_other or may_be_about_results):
            return True
        would_be_refused = not (asks or turn.overheard or turn.refuses or goal)
        bar = WORTH_READING_BACK if would_be_refused and tool.confirm else UNSURE
        if await self._odds_wanted(form.spec, items) > bar:
            return True
        return not turn.overheard and tool is await self._search_to_go_on(turn)

    async def _odds_wanted(self, spec: ToolSpec, items: list[Item]) -> float:
        case = wish_case(purpose(spec), _before(items), items[-1].text)
        return (await self._judge.labels(WANTS, case))["request"]

    async def _written(self, turn: Entry, items: list[Item]) -> list[Form]:
        among = [spec for spec in self._specs if not (turn.follows and turn.follows.tool.name == spec.name)]
        named = [spec for spec in among if spec.name == turn.label]
        none = await self.filler.odds_of_none(items) if among else 1
        if (none or 0) >= (NONE_IF_EXPECTED if named or turn.answers else NONE_OTHERWISE):
            # It takes "What else is there?" for a side question.
            if search := None if turn.overheard else await self._search_to_go_on(turn):
                return await self.filler.fill(items, [search.spec])
            is_untried = named and all(tool.name != turn.label for tool, _ in self._outcomes.made)
            if is_untried and await self._odds_wanted(named[0], items) > LIKELY:
                return await self.filler.fill(items, named)
            return []
        forms = await self.filler.fill(items, among, optional=none is None)
        asks = has_question(turn.notice.content, self._work.lexicon) and not turn.overheard
        is_agreed = forms and forms[0].spec in named  # by the talker and the form
        if asks and forms and (search := await self._search_to_go_on(turn)):
            if forms[0].spec is search.spec:
                return forms
            # "What others are there, for two?"
            if self._outcomes.tools[forms[0].spec.name].confirm and not is_agreed:
                return await self.filler.fill(items, [search.spec])
        if named and forms and all(map(self._outcomes.repeats, forms)):
            if all(form.spec not in named for form in forms):  # set aside for the talker's choice
                return await self.filler.fill(items, named)
            # A second write has its own check.
            if not (self._outcomes.tools[turn.label].confirm or await self._search_to_go_on(turn)):
                return await self.filler.fill(items, named, hint=NEW_REQUEST)
        return forms

    async def _is_new(self, form: Form, turn: Entry) -> bool:
        """A small model copies its last form for a turn that is only about that."""
        tasks, tool = self._work.tasks, self._outcomes.tools[form.spec.name]
        if form.missing:
            return True
        settled = [*tasks.having("awaiting_consent"), *filter(None, [turn.refuses])]
        settled += tasks.having("declined") if turn.overheard else []
        if any(self._outcomes.is_of(form, task) for task in settled):
            return False
        if not self._outcomes.repeats(form):
            return True
        if tool.confirm:
            return await self._judge.odds(ONCE_MORE, turn.notice.content) > UNSURE
        return turn.label == tool.name or tool is await self._search_to_go_on(turn)

    async def _search_to_go_on(self, turn: Entry) -> Tool | None:
        """The latest, if the caller asks for more of what it found."""
        if not (search := self._outcomes.last_search):
            return None
        return (
            search if (await self._judge.labels(WANTS_MORE, turn.notice.content))["more"] > UNSURE else None
        )

    def _items(self) -> list[Item]:
        """Up to the caller's last turn, and the results since."""
        items = self._work.history.all
        last = max((index for index, item in enumerate(items) if item.author == "caller"), default=-1)
        return [item for index, item in enumerate(items) if index <= last or is_outcome(item)]

    def _items_to(self, turn: Entry) -> list[Item]:
        items = self._work.history.all
        if not (item := self._work.history.find(turn.item_id)):  # a speech-to-speech model's proposal
            return [*items, Item("caller", turn.notice.content, turn.item_id)]
        if turn.follows:  # the yes has been dealt with, and the question comes after its outcome
            return [*self._items(), Item("caller", turn.notice.content)]
        return items[: items.index(item) + 1]
