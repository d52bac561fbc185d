"""Tools: a typed function, what the model is told about it, and what it can reach while it runs."""

import inspect
import re
import string
import threading
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import Annotated, Any, overload

from pydantic import BeforeValidator, ConfigDict, PydanticUserError, WithJsonSchema, create_model

from antiphon.errors import AntiphonError, first_line
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.days import Calendar
from antiphon.threads import in_own_thread

Arguments = dict[str, Any]

DAY_EXAMPLES = ["tomorrow", "next Tuesday", "March 3", "2031-03-03"]
# Models are bad at date arithmetic, so they pass on the caller's words and we do it.
SpokenDay = Annotated[
    date,
    BeforeValidator(lambda said, info: info.context.resolve(said) if isinstance(said, str) else said),
    WithJsonSchema({"type": "string", "examples": DAY_EXAMPLES}),
]


class ToolError(Exception):
    """Raise it in a tool to fail with a message that is fit for the caller to hear."""


@dataclass
class CallInfo:
    """The call, as an agent's own code sees it."""

    id: str
    transport: str
    parameters: Mapping[str, str] = field(default_factory=dict)  # the query string that it was placed with
    timezone: tzinfo | None = None
    transcript: list[tuple[str, str]] = field(default_factory=list)  # ("caller" or "agent", what was heard)
    end_reason: str = ""

    def now(self) -> datetime:
        """The time in the agent's zone."""
        return datetime.now().astimezone(self.timezone)


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Given to a tool that has a parameter of this type. It may be used from any thread."""

    call: CallInfo
    idempotency_key: str  # the same for a retry of the same action
    cancelled: threading.Event  # a plain function cannot be stopped from outside, so a long one checks this
    progress: Callable[..., None]  # (fraction from 0 to 1 or None, message="")
    notify: Callable[[str], None]  # tells the reasoner something before the tool has finished
    hang_up: Callable[[], None]  # once what is owed has been said


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    spec: ToolSpec
    validate: Callable[[Arguments, Calendar], Arguments]
    run: Callable[[Arguments, ToolContext], Awaitable[Any]]
    # The question to ask first: a format string, or True for a general one.
    confirm: str | bool = False
    timeout: float | None = 30
    background: bool = False  # nobody is waiting for it, as with a timer
    stoppable: bool = True
    function: Callable[..., Any] | None = None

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
    *, confirm: str | bool = False, timeout: float | None = 30, background: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    confirm: str | bool = False,
    timeout: float | None = 30,
    background: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a typed function, plain or async. Its docstring tells the model what it is for."""
    if function is None:
        return lambda function: _make_tool(function, confirm, timeout, background)
    return _make_tool(function, confirm, timeout, background)


def _make_tool(
    function: Callable[..., Any], confirm: str | bool, timeout: float | None, background: bool
) -> Tool:
    name, hints = function.__name__, typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    wants_context = [parameter for parameter, hint in hints.items() if hint is ToolContext]
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in hints:
            raise AntiphonError(f"The tool {name} needs a type for its parameter {parameter.name!r}")
        if parameter.name not in wants_context:
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (_with_spoken_days(hints[parameter.name]), default)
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
            if placeholder is not None and re.split(r"[.\[]", placeholder)[0] not in fields:
                raise AntiphonError(f"The tool {name} has no parameter {placeholder!r} for its confirm= text")

    async def run(arguments: Arguments, context: ToolContext) -> Any:
        return await call_users_function(function, **arguments, **dict.fromkeys(wants_context, context))

    return Tool(
        spec=ToolSpec(name, inspect.getdoc(function) or name.replace("_", " "), schema),
        validate=lambda arguments, calendar: dict(model.model_validate(arguments, context=calendar)),
        run=run,
        confirm=confirm,
        timeout=timeout,
        background=background,
        stoppable=inspect.iscoroutinefunction(function) or not confirm,
        function=function,
    )


def _with_spoken_days(hint: Any) -> Any:
    if typing.get_origin(hint) is Annotated:
        return Annotated[(_with_spoken_days(hint.__origin__), *hint.__metadata__)]
    return SpokenDay if hint is date else SpokenDay | None if hint == date | None else hint


async def call_users_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A plain function gets a thread of its own: in a shared pool, a few that hang would stop the rest."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await in_own_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value  # a lambda around an async function
