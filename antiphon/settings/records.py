"""What is kept of a call and where, and what is reported to monitoring."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import BaseModel, Field


class RecordSettings(BaseModel):
    data_dir: Path = Field(default_factory=lambda: user_data_path("antiphon"))
