"""What the user pays for each model, in any one currency."""

from typing import Annotated

from pydantic import BaseModel, Field

from antiphon.usage import Usage

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Price(BaseModel, extra="forbid"):
    """Tokens and characters are priced by the million."""

    input: Amount = 0
    output: Amount = 0
    cached: Amount | None = None  # these three default to the price of plain tokens
    audio_input: Amount | None = None
    audio_output: Amount | None = None
    characters: Amount = 0
    minute: Amount = 0  # of audio recognised
    call_minute: Amount = 0  # for a service that bills the time connected

    def of(self, used: Usage, call_seconds: float) -> float:
        parts = (
            (used.cached_tokens, self.cached, self.input),
            (used.audio_input_tokens, self.audio_input, self.input),
            (used.audio_output_tokens, self.audio_output, self.output),
        )
        millionths = used.input_tokens * self.input + used.output_tokens * self.output
        millionths += sum(tokens * (own - plain) for tokens, own, plain in parts if own is not None)
        millionths += used.characters * self.characters
        return millionths / 1e6 + (used.seconds * self.minute + call_seconds * self.call_minute) / 60
