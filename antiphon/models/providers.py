"""Hosted language models by name. An SDK is slow to import, so each is imported only when chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from antiphon.models.anthropic import AnthropicModel
    from antiphon.models.chat import ChatModel
    from antiphon.models.hermes import HermesAgent
    from antiphon.models.responses import ResponsesModel


def make_hosted(
    name: str, *, base_url: str | None
) -> ChatModel | ResponsesModel | AnthropicModel | HermesAgent:
    """The adapter for `provider:model`, not yet started."""
    provider, _, model = name.partition(":")
    match provider:
        case "openai" if model:
            from antiphon.models.chat import ChatModel

            return ChatModel(model, base_url=base_url)
        case "responses" if model:
            from antiphon.models.responses import ResponsesModel

            return ResponsesModel(model, base_url=base_url)
        case "anthropic" if model:
            from antiphon.models.anthropic import AnthropicModel

            return AnthropicModel(model, base_url=base_url)
        case "hermes" if not model:
            from antiphon.models.hermes import HermesAgent

            return HermesAgent(base_url=base_url)
    raise AntiphonError(
        f"Unknown language model {name!r}. "
        "Use local:MODEL, openai:MODEL, responses:MODEL, anthropic:MODEL or hermes: (with no model)."
    )
