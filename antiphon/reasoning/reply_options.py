"""How a Realtime client wants its replies."""

from dataclasses import dataclass

from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.history import Item


@dataclass(frozen=True)
class ReplyOptions:
    functions: tuple[
        ToolSpec, ...
    ] = ()  # the client runs these itself, so no reasoner or consent is involved
    must_call: bool = False
    one_call: bool = False
    text_only: bool = False
    max_tokens: int | None = None
    speed: float = 1.0
    instructions: str | None = None  # in place of the session's
    context: tuple[Item, ...] | None = None  # in place of the history
    remembered: bool = True  # the reply joins the history

    @property
    def in_conversation(self) -> bool:
        return self.remembered and self.context is None
