"""How calls reach the telephone network: a SIP trunk, or Twilio."""

from pydantic import BaseModel


class CarrierSettings(BaseModel):
    sip_trunk: str | None = None
