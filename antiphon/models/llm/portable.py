"""Tool names, call ids and schemas in the narrowest form that any provider asks for."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from antiphon.models.protocols import Message, Request, ToolSpec

LONGEST_NAME, ID_LENGTH = 64, 9  # OpenAI's and Mistral's
Schema = dict[str, Any]


def portable(request: Request, url: str) -> Request:
    """A call that the provider at `url` made keeps its id, which a signature may cover."""
    own = {call.id for message in request.messages for call in message.tool_calls if url in call.opaque}

    def id_of(call_id: str) -> str:
        return call_id if call_id in own else _digest(call_id)

    def sent(message: Message) -> Message:
        calls = tuple(replace(c, id=id_of(c.id), name=portable_name(c.name)) for c in message.tool_calls)
        answers = message.tool_call_id and id_of(message.tool_call_id)
        return replace(message, tool_calls=calls, tool_call_id=answers) if calls or answers else message

    messages = tuple(map(sent, request.messages))
    return replace(request, messages=messages, tools=tuple(map(portable_spec, request.tools)))


def portable_spec(spec: ToolSpec) -> ToolSpec:
    return replace(spec, name=portable_name(spec.name), parameters=_flat(spec.parameters, spec.parameters))


def portable_name(name: str) -> str:
    """The digest keeps `files.read` apart from `files_read`."""
    if re.fullmatch(rf"[A-Za-z_][\w-]{{0,{LONGEST_NAME - 1}}}", name, re.ASCII):
        return name
    words = re.sub(r"[^\w-]|^(?=[\d-])", "_", name, flags=re.ASCII)
    return f"{words[: LONGEST_NAME - ID_LENGTH - 1]}_{_digest(name)}"


def own_name(name: str, specs: Sequence[ToolSpec]) -> str:
    return next((spec.name for spec in specs if portable_name(spec.name) == name), name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:ID_LENGTH]


def _flat(schema: Schema, root: Schema, depth: int = 0) -> Schema:
    """One object with every branch's fields. The tool still checks a call against its real schema."""
    flat = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf", "allOf")}
    fields, required = dict(flat.pop("properties", None) or {}), [*(flat.pop("required", None) or ())]
    groups = {key: schema.get(key) or [] for key in ("allOf", "anyOf", "oneOf")}
    groups["$ref"] = [_referred(schema["$ref"], root)] if "$ref" in schema else []
    for key, group in groups.items() if depth < 8 else ():
        branches = [_flat(branch, root, depth + 1) for branch in group if isinstance(branch, dict)]
        agreed = any if key == "allOf" else all
        for branch in branches:
            for name, shape in branch["properties"].items():
                fields[name] = shape if fields.get(name, shape) == shape else {"anyOf": [fields[name], shape]}
            needed = branch.get("required", ())
            required += [name for name in needed if agreed(name in b.get("required", ()) for b in branches)]
    listed = {"required": [*dict.fromkeys(required)]} if required else {}
    return flat | {"type": "object", "properties": fields} | listed


def _referred(pointer: str, root: Schema) -> Schema:
    for step in pointer.split("/")[1:]:
        root = root.get(step, {})
    return root
