"""One call's conversation, as text: what the cascade asks for when it needs something to say."""

from antiphon.models.registry import Models
from antiphon.reasoning.history import History
from antiphon.reasoning.talker import Talker

CHARACTERS_PER_TOKEN = 2.5  # cautious, and leaves room for the answer


class Conversation:
    def __init__(self, name: str, models: Models, instructions: str, style: str) -> None:
        self.history = History()
        room = (
            int(models.prefilled.context * CHARACTERS_PER_TOKEN)
            if models.talker_is_local and models.prefilled
            else None
        )
        self.talker = Talker(models.talker, self.history, name, room)
        self._style = style
        self.instruct(instructions)

    def instruct(self, instructions: str) -> None:
        self.talker.system = f"{instructions}\n{self._style}".strip()
