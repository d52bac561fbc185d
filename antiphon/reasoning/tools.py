"""Tools: a typed function, what the model is told about it, and what it can reach while it runs."""

import inspect
import json
import re
import string
import threading
import typing
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, ClassVar, Literal, Protocol, TypeVar, cast, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from antiphon.errors import AntiphonError, first_line
from antiphon.events import TaskStatus
from antiphon.language.days import Calendar
from antiphon.language.lexicon import split_words
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.happening import BetweenCalls, Event
from antiphon.reasoning.spoken_days import offering_words, with_days
from antiphon.reasoning.value_types import format_of
from antiphon.threads import in_own_thread
from antiphon.usage import Usage

State = TypeVar("State")
Arguments = dict[str, Any]
QUANTITIES = {"quantity", "qty", "count", "cantidad", "quantidade"}  # names of a field in a list's item
Confirm = str | bool | Callable[..., str | Literal[False]]


def words_of(name: str) -> list[str]:
    """Of `find_slots` or `FindSlots`."""
    return split_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or [name]


class BadArguments(ValueError):
    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(json.dumps(problems))
        self.problems = problems  # by parameter


class ToolError(Exception):
    """Raise it in a tool to fail with a message that is fit for the caller to hear."""


@dataclass(frozen=True)
class ToolUse:
    """A run of a tool, as it last stood."""

    name: str
    arguments: dict[str, Any]  # as JSON would hold them
    status: TaskStatus
    result: str  # or why it failed


@dataclass
class CallInfo:
    """The call, as an agent's own code sees it."""

    id: str
    transport: str
    parameters: Mapping[str, str] = field(default_factory=dict)  # the query string that it was placed with
    timezone: tzinfo | None = None
    transcript: list[tuple[str, str]] = field(default_factory=list)  # ("caller" or "agent", what was heard)
    end_reason: str = ""
    user: str | None = None  # whom the host application vouches for
    event: Event | None = None  # that is being acted on, or whose thread is being carried on
    between_calls: BetweenCalls | None = field(default=None, repr=False)
    tool_calls: list[ToolUse] = field(default_factory=list)
    # These four are filled in after the call.
    usage: dict[str, Usage] = field(default_factory=dict)
    cost: float | None = None
    summary: str = ""
    extracted: Any = None
    states: dict[type, Any] = field(default_factory=dict, repr=False)

    fixed_time: ClassVar[datetime | None] = None  # in tests

    def now(self) -> datetime:
        """The time in the agent's zone."""
        now = self.fixed_time or datetime.now(UTC)
        return (now if now.tzinfo else now.replace(tzinfo=self.timezone)).astimezone(self.timezone)

    def state(self, kind: type[State]) -> State:
        """The call's one instance of a class, made with no arguments when it is first asked for."""
        return cast(State, self.states[kind] if kind in self.states else self.states.setdefault(kind, kind()))


class SwitchAgent(Protocol):
    def __call__(self, agent: Any, /, *, history: bool = True) -> None: ...


class CarryOut(Protocol):
    async def __call__(
        self,
        goal: str,
        tools: "Sequence[Tool] | Callable[[], Sequence[Tool]]",
        *,
        instructions: str = "",
        look: Callable[[], Any] | None = None,
        quotes: Callable[[], Sequence[str]] | None = None,
        max_steps: int = 20,
    ) -> str: ...


async def _no_model(*_: Any, **__: Any) -> str:
    raise AntiphonError("carry_out needs a language model as the reasoner")


class Telephone(Protocol):
    """For the built-in tools that use it."""

    @property
    def call_out(self) -> Callable[[str, str, str, "ToolContext"], Awaitable[str]]:
        """Takes a number, a goal and facts, and returns what came of the call."""

    async def transfer(self) -> None: ...

    async def bring_in(self, why: str) -> str:
        """Returns, once they have left or not come, what to tell the caller."""

    @property
    def call_later(self) -> Callable[[str, str, str, datetime, str], Awaitable[None]]:
        """Takes a number, a goal, facts, a time and an idempotency key."""


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Given to a tool that has a parameter of this type. It may be used from any thread."""

    call: CallInfo
    idempotency_key: str  # the same for a retry of the same action
    cancelled: threading.Event  # a plain function cannot be stopped from outside, so a long one checks this
    progress: Callable[..., None]  # (fraction from 0 to 1 or None, message="")
    notify: Callable[[str], None]  # tells the reasoner something before the tool has finished
    hang_up: Callable[[], None]  # once what is owed has been said
    switch_agent: SwitchAgent = lambda *_, **__: None  # once this tool has succeeded
    carry_out: CarryOut = _no_model  # has the reasoner's model work through steps
    held: threading.Event = field(default_factory=threading.Event)  # the caller may be saying "stop"
    telephone: Telephone | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    spec: ToolSpec
    validate: Callable[[Arguments, Calendar], Arguments]
    run: Callable[[Arguments, ToolContext], Awaitable[Any]]
    # The question to ask first: a format string, a function of the arguments, or True for one made for you.
    confirm: Confirm = False
    timeout: float | None = 30
    background: bool = False  # nobody is waiting for it, as with a timer
    halts: bool = False  # a word stops it, and so does another call of it
    stoppable: bool = True
    has_result: bool = True  # it is not declared to return None
    function: Callable[..., Any] | None = None
    is_up: Callable[[], bool] = lambda: True  # whether whatever runs it can be reached

    def replaced_by(self, stand_in: object) -> "Tool":
        """With the same checks and consent. A function gets the arguments that it names."""

        async def run(arguments: Arguments, context: ToolContext) -> Any:
            if not callable(stand_in):
                return stand_in
            takes_context = "context" in inspect.signature(stand_in).parameters
            given = {"context": context} | arguments if takes_context else arguments
            return await call_users_function(stand_in, **named_by(stand_in, given))

        return replace(self, run=run, has_result=True)

    @property
    def name(self) -> str:
        return self.spec.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A decorated function can still be called as it was written."""
        assert self.function
        return self.function(*args, **kwargs)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, confirm: Confirm = False, timeout: float | None = 30, background: bool = False, halts: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    confirm: Confirm = False,
    timeout: float | None = 30,
    background: bool = False,
    halts: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a typed function, plain or async. Its docstring tells the model what it is for."""

    def make(function: Callable[..., Any]) -> Tool:
        made = _make_tool(function, confirm, timeout, background)
        return replace(made, halts=True, stoppable=True) if halts else made

    return make(function) if function else make


def _make_tool(
    function: Callable[..., Any], confirm: Confirm, timeout: float | None, background: bool
) -> Tool:
    name, hints = function.__name__, typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {}
    field_of: dict[str, str] = {}  # pydantic keeps some names for itself
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise AntiphonError(f"The tool {name} cannot take {parameter}: use a list or a dict")
        if (hint := hints.get(parameter.name)) is None:
            raise AntiphonError(f"The tool {name} needs a type for its parameter {parameter.name!r}")
        if hint not in (ToolContext, ToolContext | None):
            field_name = parameter.name
            if field_name.startswith(("_", "model_")) or hasattr(BaseModel, field_name):
                field_name, hint = f"field_{field_name}", Annotated[hint, Field(alias=field_name)]
            field_of[parameter.name] = field_name
            fields[field_name] = (hint, ... if parameter.default is parameter.empty else parameter.default)
    try:
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
    except PydanticUserError as error:
        raise AntiphonError(
            f"The tool {name} has a parameter that is not JSON: {first_line(error)}"
        ) from None
    if isinstance(confirm, str):
        for _, placeholder, _, _ in string.Formatter().parse(confirm):
            if placeholder is not None and re.split(r"[.\[]", placeholder)[0] not in field_of:
                raise AntiphonError(f"The tool {name} has no parameter {placeholder!r} for its confirm= text")

    if callable(confirm) and (unknown := [*named_by(confirm, field_of).keys() - field_of.keys()]):
        raise AntiphonError(f"The tool {name} has no parameter {unknown[0]!r} for its confirm= function")
    if inspect.iscoroutinefunction(confirm):
        raise AntiphonError(f"The confirm= function of the tool {name} cannot be async")

    def validate(arguments: Arguments, calendar: Calendar) -> Arguments:
        problems: dict[str, str] = {}
        for key, shape in schema["properties"].items():
            try:
                if key in arguments:
                    arguments = arguments | {key: with_days(arguments[key], key, shape, schema, calendar)}
            except ValueError as error:
                problems[key] = str(error)
        try:
            valid = model.model_validate(arguments, context=calendar.lexicon)
        except ValidationError as error:
            problems = {str(problem["loc"][0]): problem["msg"] for problem in error.errors()} | problems
        if problems:
            raise BadArguments(problems)
        return {parameter: getattr(valid, field_name) for parameter, field_name in field_of.items()}

    async def run(arguments: Arguments, context: ToolContext) -> Any:
        values = {parameter.name: arguments.get(parameter.name, context) for parameter in parameters}
        in_order = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return await call_users_function(function, *in_order, **values)

    formats = {parameter: format for parameter in field_of if (format := format_of(hints[parameter]))}
    description = inspect.getdoc(function) or name.replace("_", " ")
    return Tool(
        spec=ToolSpec(name, description, offering_words(schema), formats),
        validate=validate,
        run=run,
        confirm=confirm,
        timeout=timeout,
        background=background,
        stoppable=inspect.iscoroutinefunction(function) or not confirm,
        has_result=hints.get("return") is not type(None),
        function=function,
    )


def named_by(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Arguments:
    """A confirm= function takes the arguments that it names, or all of them as `**arguments`."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
    wanted = {p.name: arguments.get(p.name) for p in named if p.name in arguments or p.default is p.empty}
    return wanted if len(named) == len(parameters) else wanted | dict(arguments)


async def call_users_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A plain function gets a thread of its own: in a shared pool, a few that hang would stop the rest."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await in_own_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value  # a lambda around an async function
