"""Whom the agent may call, for whom, and for how long."""

from pydantic import BaseModel


class DiallingSettings(BaseModel):
    owner: str | None = None
    disclose: bool = True
    hold_budget: float = 1200
    question_expiry: float = 120
