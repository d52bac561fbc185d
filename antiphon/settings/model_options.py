"""What is sent with each of a role's requests, and what is paid for them."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, JsonValue
from pydantic_settings import NoDecode

from antiphon.settings.prices import Price

FOR_ANY_PROVIDER = ("temperature", "reasoning_effort")


def _parsed(options: Any) -> Any:
    try:
        return json.loads(options) if isinstance(options, str) else options
    except ValueError:
        raise ValueError("give a JSON object") from None


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if type(cap := options.get("max_tokens", 1)) is not int or cap < 1:
        raise ValueError("max_tokens must be a whole number above 0")
    if type(heat := options.get("temperature", 0)) not in (int, float) or not 0 <= heat <= 2:
        raise ValueError("temperature must be a number from 0 to 2")
    if ours := options.keys() & {"model", "messages", "input", "stream", "tools"}:
        raise ValueError(f"{ours.pop()} is Antiphon's to send")
    return options


Options = Annotated[dict[str, JsonValue], NoDecode, BeforeValidator(_parsed), AfterValidator(_checked)]


class ModelOptions(BaseModel):
    asr_options: Options = {}
    talker_options: Options = {}
    reasoner_options: Options = {}
    tts_options: Options = {}
    omni_options: Options = {}
    duplex_options: Options = {}
    prices: Annotated[dict[str, Price], NoDecode, BeforeValidator(_parsed)] = {}
