"""How calls reach the telephone network: a SIP trunk, or Twilio."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FilePath, PositiveFloat, SecretStr, field_validator
from pydantic_settings import NoDecode

HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]{0,252}|\[[0-9A-Fa-f:]+\])"
USER = r"[A-Za-z0-9+*_.~!-]{1,128}"
Address = Annotated[str, Field(pattern=rf"^{HOST}(:[0-9]{{1,5}})?$")]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")]


class CarrierSettings(BaseModel):
    """docs/carriers.md describes each one."""

    line_timeout: PositiveFloat = 10

    sip_trunk: Address | None = None
    sip_proxy: Address | None = None
    sip_user: str = Field("antiphon", pattern=f"^{USER}$")
    sip_auth_user: str | None = None
    sip_password: SecretStr | None = None
    sip_transport: Literal["udp", "tcp", "tls"] = "udp"
    sip_ca_file: FilePath | None = None
    sip_srtp: bool = False
    sip_register: bool = False
    sip_allow: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    sip_listen: str | None = Field(None, pattern=r"^([0-9.]+|\[[0-9A-Fa-f:]+\]):[0-9]{1,5}$")
    sip_certificate: FilePath | None = None
    sip_rtp_ports: str = Field("10000-20000", pattern=r"^[0-9]{4,5}-[0-9]{4,5}$")
    sip_stun: Address | None = None
    sip_jitter_ms: int = Field(20, ge=0, le=500)

    twilio_account: str | None = Field(None, pattern=r"^[A-Za-z0-9]+$")
    twilio_token: SecretStr | None = None
    twilio_signing_key: SecretStr | None = None
    twilio_number: str | None = None
    twilio_public_url: WebAddress | None = None
    twilio_api_url: WebAddress = "https://api.twilio.com"

    @field_validator("sip_trunk", mode="before")
    @classmethod
    def _without_scheme(cls, trunk: Any) -> Any:
        return trunk.removeprefix("sip:") if isinstance(trunk, str) else trunk

    @field_validator("sip_allow", mode="before")
    @classmethod
    def _as_networks(cls, peers: Any) -> Any:
        peers = peers if isinstance(peers, list | tuple) else str(peers).replace(",", " ").split()
        return tuple(ip_network(str(peer), strict=False) for peer in peers)
