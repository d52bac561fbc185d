"""Messages to tokens, by the checkpoint's own chat template and tokenizer."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn, cast

import llguidance
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from antiphon.errors import AntiphonError
from antiphon.models.llm.quirks import alternating
from antiphon.models.protocols import Message
from antiphon.models.runtime.checkpoint import read_json

Messages = Sequence[tuple[str, str]]  # roles and texts
OPEN_END = "\ue000"


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"The chat template refused the prompt: {reason}")


def template_of(folder: Path) -> str:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text(encoding="utf-8")
    template = read_json(folder, "tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    if not template:
        raise AntiphonError("The checkpoint has no chat template: name an instruction-tuned one")
    return str(template)


class Prompts:
    def __init__(self, folder: Path, vocabulary: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        config = read_json(folder, "tokenizer_config.json")
        self._names = {
            name: token["content"] if isinstance(token := config.get(name), dict) else token or ""
            for name in ("bos_token", "eos_token")
        }
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.globals |= {"raise_exception": _refuse, "strftime_now": lambda form: f"{datetime.now():{form}}"}
        # `generation` only marks text for training.
        self._template = jinja.from_string(
            re.sub(r"(\{%-?\s*(?:end)?)generation\b", r"\1with", template_of(folder))
        )
        added = self._tokenizer.get_added_tokens_decoder()
        self._control = {number for number, token in added.items() if token.special}
        self._spelt = re.compile(
            "|".join(re.escape(added[number].content) for number in self._control) or "^$"
        )
        ends: list[Any] = [self._tokenizer.token_to_id(self._names["eos_token"])]
        for file in folder.glob("*config.json"):
            listed = json.loads(file.read_bytes()).get("eos_token_id")
            ends += listed if isinstance(listed, list) else [listed]
        self.ends = list(dict.fromkeys(end for end in ends if end is not None))
        self.for_grammars = llguidance.LLTokenizer(self._tokenizer.to_str(), vocabulary, self.ends[0])

    def closed(self, messages: Messages) -> list[int]:
        """Up to where the model writes: in a new message, or on in the last if that is its own."""
        return self.open(messages) if messages[-1][0] == "assistant" else self.encode(self._render(messages))

    def open(self, messages: Messages) -> list[int]:
        """Without the template that would close the last message."""
        *earlier, (role, text) = messages
        return self.encode(self._render([*earlier, (role, text + OPEN_END)]).rpartition(OPEN_END)[0])

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def bytes_of(self, token: int) -> bytes:
        return b"" if token in self._control else self.for_grammars.decode_bytes([token])

    def _render(self, messages: Messages) -> str:
        def as_text(text: str) -> str:
            """Nobody can end their message and begin another's by spelling a control token."""
            whole = text.encode(errors="replace").decode()
            return self._spelt.sub(
                lambda token: f"{token[0][:1]}\u200b{token[0][1:]}" * bool(token[0]), whole
            )

        listed = [Message(cast(Any, role), as_text(text)) for role, text in messages]
        try:
            return self._fill(listed)
        except ValueError:
            return self._fill(alternating(listed))

    def _fill(self, messages: Sequence[Message]) -> str:
        listed = [{"role": message.role, "content": message.content} for message in messages]
        options = {"add_generation_prompt": True, "enable_thinking": False}
        return self._template.render(messages=listed, **options, **self._names)
