"""One tool's arguments, as far as the call has given them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.forms import notation


@dataclass(frozen=True)
class Form:
    spec: ToolSpec
    values: dict[str, Any]  # those that were given
    written: dict[str, Any]  # the same, as the model spelt them

    @property
    def missing(self) -> list[str]:
        return [name for name in notation.needed_by(self.spec) if name not in self.values]

    @property
    def arguments(self) -> dict[str, Any]:
        """A schema may require a field and let it be null."""
        return dict.fromkeys(self.spec.parameters.get("required", ())) | self.values

    def updated(self, values: dict[str, Any], written: dict[str, Any]) -> "Form":
        return Form(self.spec, self.values | values, self.written | written)

    @property
    def pairs(self) -> list[tuple[str, Any]]:
        """Each value with its field's name, those inside lists and records too."""
        return [*pairs_of("", self.values)]

    @property
    def text(self) -> str:
        fields = notation.fields_of(self.spec)
        return notation.written(
            self.spec.name, {n: self.written.get(n) if n in self.values else None for n in fields}
        )


def pairs_of(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else ((name, part) for part in value):
            yield from pairs_of(key, part)
    else:
        yield name, value
