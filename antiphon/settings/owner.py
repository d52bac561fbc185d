"""How the owner is reached between calls."""

import re
from datetime import time
from typing import Annotated, Any

from pydantic import BaseModel, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import NoDecode

from antiphon.settings.carriers import WebAddress


class OwnerSettings(BaseModel):
    notify: SecretStr | None = None
    owner_number: str | None = None
    public_url: WebAddress | None = None
    quiet_hours: Annotated[tuple[time, time] | None, NoDecode] = None
    escalate_after: PositiveFloat = 900
    max_messages_per_hour: PositiveInt = 20
    max_owner_calls_per_hour: PositiveInt = 3

    @field_validator("quiet_hours", mode="before")
    @classmethod
    def _from_and_until(cls, hours: Any) -> Any:
        if isinstance(hours, str) and len(hours := re.findall(r"\d\d?:\d\d", hours)) != 2:
            raise ValueError("it should be like 22:00-07:00")
        return hours and [part.zfill(5) if isinstance(part, str) else part for part in hours]

    def is_quiet(self, now: time) -> bool:
        start, end = self.quiet_hours or (now, now)
        return start <= now < end if start <= end else not end <= now < start
