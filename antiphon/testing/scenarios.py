"""Scenario files: what a simulated caller says, and what must come of it."""

import tomllib
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from antiphon.errors import AntiphonError
from antiphon.events import TaskStatus
from antiphon.language.lexicon import split_words
from antiphon.reasoning.tools import ToolUse
from antiphon.testing.stand_ins import has_phrase

LARGEST_FILE = 2_000_000


def _has_words(phrase: str) -> str:
    if not all(map(split_words, phrase.split("|"))):
        raise ValueError("a phrase needs a word, on each side of any |")
    return phrase


def _is_a_result(result: Any) -> Any:
    match result:
        case {"in_turn": in_turn} if not (in_turn and isinstance(in_turn, list)):
            raise ValueError("in_turn must be a list of one result or more")
    return result


_one_or_more = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
Phrases = Annotated[list[Annotated[str, AfterValidator(_has_words)]], _one_or_more]
Words = Annotated[str, Field(pattern=r"\S", max_length=4000)]


class Expected(BaseModel, extra="forbid"):
    """A tool call. Arguments that are left out may be anything."""

    tool: str
    arguments: Annotated[dict[str, Any], AfterValidator(to_jsonable_python)] = {}
    status: TaskStatus = "done"

    def __str__(self) -> str:
        return described(ToolUse(self.tool, self.arguments, self.status, ""))

    def is_met_by(self, use: ToolUse) -> bool:
        return (use.name, use.status) == (self.tool, self.status) and _holds(use.arguments, self.arguments)


def described(use: ToolUse) -> str:
    return (
        f"{use.name}({', '.join(f'{name}={value!r}' for name, value in use.arguments.items())}) {use.status}"
    )


def _holds(given: Any, wanted: Any) -> bool:
    match wanted, given:
        case dict(), dict():
            return all(name in given and _holds(given[name], value) for name, value in wanted.items())
        case list(), list():
            return len(given) == len(wanted) and all(map(_holds, given, wanted))
        case str(), str():
            return given.casefold() in (wanted.casefold(), f"{wanted}:00")  # a time has seconds
    return bool(given == wanted)


class Checks(BaseModel, extra="forbid"):
    says: Phrases = []
    never_says: Phrases = []
    calls: Annotated[list[Expected], _one_or_more] = []
    never_calls: Annotated[list[str], _one_or_more] = []
    note: str = ""

    def faults(self, said: str, uses: Sequence[ToolUse]) -> Iterator[str]:
        def is_said(phrase: str) -> bool:
            return any(has_phrase(said, option) for option in phrase.split("|"))

        yield from (f"did not say {phrase!r}" for phrase in self.says if not is_said(phrase))
        yield from (f"said {phrase!r}" for phrase in self.never_says if is_said(phrase))
        unmatched = [*uses]
        for expected in self.calls:
            if use := next(filter(expected.is_met_by, unmatched), None):
                unmatched.remove(use)
            else:
                yield f"did not call {expected}"
        ran = (use for use in uses if use.status not in ("awaiting_consent", "declined"))
        yield from (f"called {described(use)}" for use in ran if use.name in self.never_calls)


class Turn(Checks):
    caller: Words


class Scenario(Checks):
    name: Words
    turns: list[Turn] = Field([], max_length=200)
    goal: Words | None = None
    max_turns: int = Field(8, ge=1, le=50)
    spoken: Literal["clean", "noisy", "telephone"] | None = None
    voice: str = "piper:en_US-john-medium"
    now: datetime | None = None
    user: str | None = None
    parameters: dict[str, str] = {}
    results: dict[str, Annotated[Any, AfterValidator(_is_a_result)]] = {}
    errors: dict[str, str] = {}
    repeat: int = Field(1, ge=1, le=1000)
    pass_rate: float = Field(1, gt=0, le=1)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if not (self.turns or self.goal):
            raise ValueError("it needs turns or a goal")
        return self


class _File(BaseModel, extra="forbid"):
    scenario: list[Scenario] = Field(min_length=1)


def read_scenarios(path: Path) -> dict[Path, list[Scenario]]:
    """Of a file, or of each one in a folder."""
    if not (files := sorted(path.glob("[!.]*.toml")) if path.is_dir() else [path]):
        raise AntiphonError(f"{path} holds no .toml file")
    return {file: _read(file) for file in files}


def _read(file: Path) -> list[Scenario]:
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise AntiphonError(f"{file} is larger than {LARGEST_FILE:,} bytes")
        return _File.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig"))).scenario
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place = "".join(f" {part + 1}" if isinstance(part, int) else f", {part}" for part in problem["loc"])
        why = {"extra_forbidden": "there is no such field", "missing": "it is missing"}.get(problem["type"])
        raise AntiphonError(f"{file}{place}: {why or problem['msg'].removeprefix('Value error, ')}") from None
    except UnicodeError:
        raise AntiphonError(f"{file} is not UTF-8: save it as that") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise AntiphonError(f"Cannot read {file}: {getattr(error, 'strerror', error)}") from None
