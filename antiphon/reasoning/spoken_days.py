"""Models are bad at date arithmetic, so they pass on the caller's words for each day and time."""

import re
from typing import Any

from antiphon.language.days import Calendar
from antiphon.language.times import time_of

DAY_EXAMPLES = ["tomorrow", "next Tuesday", "March 3", "2031-03-03"]
TIME_EXAMPLES = ["7 pm", "half past six in the evening", "noon", "18:30"]
EXAMPLES = {"date": DAY_EXAMPLES, "time": TIME_EXAMPLES}
BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|nas?cimi?ento", re.I)

Schema = dict[str, Any]


def offering_words(schema: Any) -> Any:
    """The JSON schema as a model is shown it."""
    if isinstance(schema, list):
        return [offering_words(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") in [*EXAMPLES]:
        plain = {key: part for key, part in schema.items() if key != "format"}
        return plain | {"examples": EXAMPLES[schema["format"]]}
    return {key: offering_words(part) for key, part in schema.items()}


def with_days(value: Any, name: str, schema: Schema, root: Schema, calendar: Calendar) -> Any:
    """The value of the field `name` with every day and time in it in ISO form. Raises ValueError."""
    options = options_of(schema, root)
    if isinstance(value, str) and (kinds := {option.get("format") for option in options} & {*EXAMPLES}):
        try:
            if "date" in kinds:
                return calendar.resolve(value, born=bool(BIRTH.search(name))).isoformat()
            return time_of(value, calendar.lexicon).isoformat()
        except ValueError:
            if all(o.get("format") in kinds or o.get("type") != "string" for o in options):
                raise
    for option in options:
        if isinstance(value, list) and option.get("type") == "array":
            shapes = [*option.get("prefixItems", ()), *[option.get("items", {})] * len(value)]
            return [with_days(part, name, s, root, calendar) for part, s in zip(value, shapes, strict=False)]
    if not isinstance(value, dict):
        return value

    def shapes_of(key: str) -> Schema:
        found = (o.get("properties", {}).get(key, o.get("additionalProperties")) for o in options)
        return {"anyOf": list(found)}

    return {key: with_days(part, key, shapes_of(key), root, calendar) for key, part in value.items()}


def options_of(schema: object, root: Schema) -> list[Schema]:
    """Each shape that a value may have, with unions and references opened up."""
    if not isinstance(schema, dict):
        return []
    if reference := schema.get("$ref"):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return options_of(target, root)
    union = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]
    return [option for part in union for option in options_of(part, root)] if union else [schema]
