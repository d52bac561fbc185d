"""A form is written like a call, with every field: `book(day="Friday", name=null)`."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.spoken_days import EXAMPLES, Schema, options_of

NO_TOOL = "none"
DEEPEST, MOST_ITEMS = 4, 12
VALUES = r"""
text ::= "\"" ([^"\\\x00-\x1f] | "\\\"")+ "\""
whole ::= "-"? ("0" | [1-9] [0-9]{0,17})
number ::= whole ("." [0-9]{1,8})?
"""


def fields_of(spec: ToolSpec) -> dict[str, Schema]:
    fields = spec.parameters.get("properties", {})
    return {name: schema if isinstance(schema, dict) else {} for name, schema in fields.items()}


def required_of(schema: Schema, root: Schema) -> list[str]:
    """A strict schema requires every field, and marks the optional ones by allowing null."""
    fields = schema.get("properties", {})
    return [
        n
        for n in schema.get("required", ())
        if all(kind_of(o) != "null" for o in shapes(fields.get(n), root))
    ]


def with_a_count(name: str, schema: Schema) -> Schema:
    """A count that a tool takes as text may be a number too: kept from writing 3, the model writes null."""
    is_count = re.search(r"(?i)number_?of|(?<![a-z])(count|amount|size|length|quantity)", name)
    return {"anyOf": [schema, {"type": "integer"}]} if is_count and is_text(schema) else schema


def is_text(schema: Schema) -> bool:
    kinds = {kind_of(shape) for shape in schema.get("anyOf", [schema])} - {"null"}
    return kinds == {"string"} and "$ref" not in str(schema)


def needed_by(spec: ToolSpec) -> list[str]:
    return required_of(spec.parameters, spec.parameters)


def day_fields_of(spec: ToolSpec) -> list[str]:
    fields = fields_of(spec).items()
    return [name for name, schema in fields if "date" in map(kind_of, shapes(schema, spec.parameters))]


def shapes(schema: object, root: Schema) -> list[Schema]:
    options = options_of(schema, root) or [{}]
    kinds = [
        option["type"] if isinstance(option.get("type"), list) else [option.get("type")] for option in options
    ]
    return [option | {"type": kind} for option, listed in zip(options, kinds, strict=True) for kind in listed]


def kind_of(shape: Schema) -> str:
    if "enum" in shape or "const" in shape:
        return "choice"
    spoken = (kind for kind, examples in EXAMPLES.items() if shape.get("examples") == examples)
    return next(spoken, None) or str(shape.get("type") or "string")


def choices_of(shape: Schema) -> list[Any]:
    return list(shape.get("enum") or [shape.get("const")])


def described(spec: ToolSpec) -> str:
    root = spec.parameters

    def values(schema: Schema, depth: int) -> str:
        ways = []
        for shape in shapes(schema, root) if depth < DEEPEST else ():
            match kind := kind_of(shape):
                case "choice":
                    ways += [_json(choice) for choice in choices_of(shape)]
                case "array":
                    ways.append(f"[{values(shape.get('items', {}), depth + 1)}, ...]")
                case "object":
                    parts = shape.get("properties", {}).items()
                    ways.append(f"{{{', '.join(f'{_json(n)}: {values(s, depth + 1)}' for n, s in parts)}}}")
                case _ if kind != "null":
                    ways.append(
                        {"string": "text", "integer": "number", "boolean": "true or false"}.get(kind, kind)
                    )
        return " or ".join(ways)

    lines = [f"{spec.name}: {' '.join(spec.description.split())[:300]}"]
    for name, schema in fields_of(spec).items():
        lines.append(f"- {name} ({values(schema, 0)}) {schema.get('description', '')[:150]}".rstrip())
    return "\n".join(lines)


def grammar_of(
    specs: Iterable[ToolSpec],
    mentioned: Mapping[str, Collection[str]],
    *,
    optional: bool,
    several: bool = False,
    nulls: bool = True,
    counts: bool = False,
) -> str:
    """`mentioned` has the days and the times that may be written. Without `nulls`, required fields are."""

    def value(schema: Schema, root: Schema, depth: int, null: bool = True) -> str:
        ways = ['"null"'] * (null or depth >= DEEPEST)
        for shape in shapes(schema, root) if depth < DEEPEST else ():
            match kind := kind_of(shape):
                case "choice":
                    ways += [literal(choice) for choice in choices_of(shape)]
                case "date" | "time":
                    ways += [kind] if mentioned[kind] else []
                case "array":
                    item = value(shape.get("items") or {}, root, depth + 1, null=False)
                    ways.append(f'"[" {item} (", " {item}){{0,{MOST_ITEMS - 1}}} "]"')
                case "object" if parts := shape.get("properties"):
                    named = (
                        f"{_json(f'{_json(n)}: ')} {value(s, root, depth + 1)}" for n, s in parts.items()
                    )
                    ways.append('"{" ' + ' ", " '.join(named) + ' "}"')
                case "object":
                    pair = f'text ": " {value(shape.get("additionalProperties", {}), root, depth + 1)}'
                    ways.append(f'"{{" {pair} (", " {pair}){{0,{MOST_ITEMS - 1}}} "}}"')
                case _ if kind != "null":
                    ways.append(
                        {"boolean": '"true" | "false"', "integer": "whole", "number": "number"}.get(
                            kind, "text"
                        )
                    )
        return f"({' | '.join(ways or [_json('null')])})"

    forms = []
    for spec in specs:
        needed = () if nulls else needed_by(spec)
        schemas = {n: with_a_count(n, s) if counts else s for n, s in fields_of(spec).items()}
        fields = [
            f"{_json(f'{n}=')} {value(s, spec.parameters, 0, n not in needed)}" for n, s in schemas.items()
        ]
        forms.append(" ".join([_json(f"{spec.name}("), ' ", " '.join(fields), '")"']))
    root = "form" + ' ("\\n" form){0,2}' * several + f" | {_json(NO_TOOL)}" * optional
    lists = [f"{kind} ::= {' | '.join(map(literal, ways))}" for kind, ways in mentioned.items() if ways]
    return "\n".join([f"root ::= {root}", f"form ::= {' | '.join(forms)}", *lists]) + VALUES


def literal(value: object) -> str:
    """The grammar of this one value."""
    return _json(_json(value))


def written(name: str, values: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{field}={_json(value)}' for field, value in values.items())})"


def parsed(line: str) -> tuple[str, dict[str, Any]]:
    name, _, rest = line.partition("(")
    values = {}
    with suppress(ValueError):  # it was cut short
        while field := re.match(r"(?:, )?([^=,)]+)=", rest):
            values[field[1]], end = json.JSONDecoder().raw_decode(rest, field.end())
            rest = rest[end:]
    return name, values


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
