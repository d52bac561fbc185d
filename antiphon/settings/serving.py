"""Where the server listens, who may call it, and its limits."""

from pydantic import BaseModel, Field


class ServingSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
