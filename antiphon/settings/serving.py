"""Where the server listens, who may call it, and its limits."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    Field,
    IPvAnyAddress,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import NoDecode

from antiphon.settings.network import Network

_SERVER = r"[\w.-]+(:\d{1,5})?"


class ServingSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    allowed_origins: Annotated[tuple[str, ...], NoDecode] = ()
    widget_origins: Annotated[tuple[str, ...], NoDecode] = ()
    root_path: str = ""
    tls_cert: Path | None = None
    tls_key: Path | None = None

    stun_url: str | None = None
    turn_secret: SecretStr | None = None
    turn_url: str | None = None
    udp_ports: Annotated[tuple[int, int] | None, NoDecode] = None
    public_address: IPvAnyAddress | None = None

    max_calls: PositiveInt = 100
    max_call_seconds: PositiveFloat = 4 * 3600
    max_message_bytes: int = Field(16 * 2**20, ge=1024)
    max_body_bytes: int = Field(2**20, ge=1024)
    drain_seconds: NonNegativeFloat = 600

    @property
    def media_network(self) -> Network:
        secret = self.turn_secret.get_secret_value() if self.turn_secret else None
        return Network(
            self.udp_ports,
            self.public_address,
            self.stun_url,
            self.turn_url,
            secret,
            self.max_call_seconds + 60,
        )

    @field_validator("api_key")
    @classmethod
    def _hard_to_guess(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        if not re.fullmatch(r"[!-~]{16,}", text := key.get_secret_value().strip()):
            raise ValueError("a key is 16 or more ASCII characters, with no spaces")
        return SecretStr(text)

    @field_validator("allowed_origins", "widget_origins", mode="before")
    @classmethod
    def _split_origins(cls, origins: Any) -> Any:
        return origins.replace(",", " ").split() if isinstance(origins, str) else origins

    @field_validator("root_path")
    @classmethod
    def _is_a_path(cls, path: str) -> str:
        if not re.fullmatch(r"(/[\w.~-]+)*/?", path):
            raise ValueError("it should be like /voice")
        return path.rstrip("/")

    @field_validator("allowed_origins", "widget_origins")
    @classmethod
    def _as_browsers_send_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        origins = tuple(origin.lower().removesuffix("/") for origin in origins)
        if not all(re.fullmatch(r"[a-z-]+://[^/*?#@]+", origin) for origin in origins):
            raise ValueError("an origin has a scheme and a host and no path, like https://example.com")
        return origins

    @field_validator("udp_ports", mode="before")
    @classmethod
    def _split_ports(cls, ports: Any) -> Any:
        return ports.partition("-")[::2] if isinstance(ports, str) else ports

    @field_validator("udp_ports")
    @classmethod
    def _in_order(cls, ports: tuple[int, int] | None) -> tuple[int, int] | None:
        if ports and not 0 < ports[0] <= ports[1] < 65536:
            raise ValueError("give the first and the last port, like 50000-50099")
        return ports

    @field_validator("stun_url")
    @classmethod
    def _is_stun(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(f"stun:{_SERVER}", url):
            raise ValueError("it should be like stun:HOST:3478")
        return url

    @field_validator("turn_url")
    @classmethod
    def _is_turn(cls, url: str | None, others: ValidationInfo) -> str | None:
        if url and not re.fullmatch(rf"turns?:{_SERVER}(\?transport=(udp|tcp))?", url):
            raise ValueError("it should be like turn:HOST:3478 or turns:HOST:443?transport=tcp")
        if url and not others.data.get("turn_secret"):
            raise ValueError("it needs turn_secret, the TURN server's shared secret")
        return url
