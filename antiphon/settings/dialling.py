"""Whom the agent may call, for whom, and for how long."""

from typing import Annotated

from pydantic import BaseModel, Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import NoDecode


class DiallingSettings(BaseModel):
    owner: str | None = None
    disclose: bool = True
    hold_budget: PositiveFloat = 1200
    question_expiry: PositiveFloat = 120

    region: Annotated[str, Field(pattern="^[A-Za-z]{2}$")] = "US"
    allowed_destinations: Annotated[tuple[str, ...], NoDecode] = ()
    transfer_to: str | None = None
    ring_for: PositiveFloat = 45
    max_outbound_calls: PositiveInt = 4
    max_outbound_seconds: PositiveFloat = 1800
    late_limit: PositiveFloat = 3600
    only_own_calls: bool = False
    webhook: HttpUrl | None = None
    webhook_secret: SecretStr | None = None

    @field_validator("allowed_destinations", mode="before")
    @classmethod
    def _split(cls, patterns: object) -> object:
        if isinstance(patterns, str):
            return [pattern.strip() for pattern in patterns.split(",") if pattern.strip()]
        return patterns
