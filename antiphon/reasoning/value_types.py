"""Annotations for a tool's parameters whose values are dictated."""

import typing
from types import UnionType
from typing import Annotated, Any

import regex
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from antiphon.errors import AntiphonError
from antiphon.language.lexicon import Lexicon, load_lexicon
from antiphon.language.values.formats import Format, Value

LONGEST_CODE = 40


class Dictated:
    def __init__(self, format: Format, description: str) -> None:
        self.format, self._description = format, description

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_after_validator_function(self._validate, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        return {"description": self._description} | handler(schema)

    def _validate(self, text: str | None, info: core_schema.ValidationInfo) -> Value | None:
        """A model may pass the value itself, or the caller's words for it."""
        if text is None:
            return None
        lexicon = info.context if isinstance(info.context, Lexicon) else load_lexicon("en")
        format, text = self.format, text.strip()
        said = format.values_in(text, lexicon)
        if format.kind == "name":
            said = [] if any(len(word) > 1 for word in regex.findall(r"\w+", text)) else said
        as_written = format.checked(text, lexicon)
        prefers_said = format.kind == "name" or (format.kind == "code" and " " in text)
        if value := (said[0] if len(said) == 1 and (prefers_said or not as_written) else as_written):
            return value
        raise ValueError(lexicon.lines["not_valid"])


class Code(Dictated):
    """`Annotated[str, Code(length=6)]`, or with a regular expression, `Code(pattern=r"[A-Z]{2}-\\d{4}")`."""

    def __init__(self, *, length: int | None = None, pattern: str = "") -> None:
        if length is not None and (pattern or not isinstance(length, int) or not 0 < length <= LONGEST_CODE):
            raise AntiphonError(f"A Code takes a pattern, or else a length from 1 to {LONGEST_CODE}")
        pattern = rf"[A-Z\d]{{{length}}}" if length else pattern
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise AntiphonError(f"A Code's pattern {pattern!r} is not valid: {error}") from None
        super().__init__(Format("code", pattern), f"A code like {pattern}" if pattern else "A code")


PhoneNumber = Annotated[str, Dictated(Format("phone"), "A phone number")]
Email = Annotated[str, Dictated(Format("email"), "An e-mail address")]
PostalCode = Annotated[str, Dictated(Format("postal_code"), "A postal code")]
CardNumber = Annotated[str, Dictated(Format("card"), "A card number")]
Name = Annotated[str, Dictated(Format("name"), "A person's name")]


def format_of(hint: object) -> Format | None:
    """Of a parameter that takes one such value, or none."""
    if isinstance(hint, Dictated):
        return hint.format
    if typing.get_origin(hint) not in (Annotated, typing.Union, UnionType):
        return None
    return next(filter(None, map(format_of, typing.get_args(hint))), None)
