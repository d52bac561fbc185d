"""Where a provider is reached, and with which key."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import httpx2

from antiphon.errors import AntiphonError, first_line
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.failures import classify
from antiphon.settings import Settings


class Given(TypedDict, total=False):
    """What any adapter may be told of its server. The provider's variables fill in the rest."""

    base_url: str | None
    api_key: str | None  # "" means no key
    key_setting: str  # where the user puts that key
    options: Mapping[str, Any]  # the role's, to be sent with each request


def given_for(role: str, settings: Settings) -> Given:
    key = getattr(settings, f"{role}_key")
    return Given(
        base_url=getattr(settings, f"{role}_url"),
        api_key=key.get_secret_value() if key else None,
        key_setting=f"{role}_key",
        options=getattr(settings, f"{role}_options"),
    )


@dataclass(frozen=True)
class Provider:
    url: str
    key_variable: str
    url_variable: str = ""
    other_origins: str = ""  # a pattern
    needs_key: bool = True

    def owns(self, url: str) -> bool:
        """Whether what the environment holds for this provider may be sent there."""
        return (
            _origin(url) == _origin(self.url)
            or bool(re.fullmatch(self.other_origins, _origin(url)))
            or url.rstrip("/") == os.environ.get(self.url_variable, "").rstrip("/")
        )


OPENAI = Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL")
ANTHROPIC = Provider("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
DEEPGRAM = Provider(
    "wss://api.deepgram.com", "DEEPGRAM_API_KEY", "", r"(https|wss)://api(\.eu)?\.deepgram\.com"
)
ELEVENLABS = Provider(
    "wss://api.elevenlabs.io", "ELEVENLABS_API_KEY", "", r"(https|wss)://api(\.\w+)*\.elevenlabs\.io"
)
# A back end is the user's own server, on whichever port of this machine they gave it.
THIS_MACHINE = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
HERMES = Provider("http://127.0.0.1:8642", "API_SERVER_KEY", "HERMES_BASE_URL", THIS_MACHINE)
OPENCODE = Provider(
    "http://127.0.0.1:4096", "OPENCODE_SERVER_PASSWORD", "OPENCODE_BASE_URL", THIS_MACHINE, needs_key=False
)
OPENSQUILLA = Provider(
    "http://127.0.0.1:18791",
    "OPENSQUILLA_GATEWAY_TOKEN",
    "OPENSQUILLA_BASE_URL",
    THIS_MACHINE,
    needs_key=False,
)
BRIDGE = Provider(
    "http://127.0.0.1:3948", "AGENT_BRIDGE_KEY", "AGENT_BRIDGE_BASE_URL", THIS_MACHINE, needs_key=False
)


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    key: str = field(repr=False)
    key_name: str  # what the user must set to change the key
    options: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(
        cls,
        provider: Provider,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        key_setting: str = "the model's api_key argument",
        options: Mapping[str, Any] | None = None,
    ) -> "Endpoint":
        url = base_url or os.environ.get(provider.url_variable) or provider.url
        key, key_name = api_key or "", key_setting
        if provider.owns(url) and provider.key_variable and api_key is None:
            key = os.environ.get(provider.key_variable, "")
            key_name = provider.key_variable + (f" or {key_setting}" if base_url else "")
        if not (key.isascii() and key.strip().isprintable()):
            raise AntiphonError(f"{key_name} holds a character that no key has.")
        return cls(provider, url, key.strip(), key_name, options or {})

    @property
    def is_providers_own(self) -> bool:
        return _origin(self.url) == _origin(self.provider.url)

    @property
    def bearer(self) -> str:
        return self.key or "none"  # Given no key, the SDKs would take the one in the environment.

    def check_key(self) -> None:
        if self.provider.needs_key and self.is_providers_own and not self.key:
            raise AntiphonError(f"Set {self.key_name} to use {self.url}.")

    def connect(self, *, idle_seconds: float = 120) -> httpx2.AsyncClient:
        """A connection pool. Making one reads certificates from disk, but sends nothing."""
        url = httpx2.URL(self.url)
        if url.scheme not in ("http", "https") or not url.host:
            raise AntiphonError(f"A model's URL must start with http:// or https://, unlike {self.url!r}.")
        self.check_key()
        return httpx2.AsyncClient(
            trust_env=not is_loopback(url.host),
            # Deadlines on tokens are set in resilient.py, where keep-alives don't count.
            timeout=httpx2.Timeout(None, connect=5),
            # The default of 5 s would cost a TLS handshake on most turns.
            limits=httpx2.Limits(max_connections=1000, keepalive_expiry=idle_seconds),
        )

    def failure(self, error: Exception) -> ModelError:
        """An SDK's exception as one of ours."""
        body = getattr(error, "body", None)
        detail = body.get("error", body) if isinstance(body, Mapping) else body
        message = detail.get("message") if isinstance(detail, Mapping) else detail
        headers = getattr(getattr(error, "response", None), "headers", {})
        status = getattr(error, "status_code", None)
        is_dropped = any(isinstance(cause, httpx2.TransportError) for cause in (error, error.__cause__))
        return self.refusal(str(message or first_line(error)), status, headers, passes=is_dropped)

    def refusal(
        self,
        message: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        passes: bool = False,
    ) -> ModelError:
        """A server's complaint as one short line that never holds the key."""
        if status == 401:  # The message may quote a part of the key.
            return ModelError(f"HTTP 401: check {self.key_name}")
        if len(self.key) >= 8:  # A placeholder such as "x" is no secret, and is part of many words.
            message = message.replace(self.key, "***")
        message = re.split(r"""['"]input['"]:|input_value=""", message)[0]  # pydantic quotes the request
        message = " ".join(message.split())[:400]
        message = f"HTTP {status}: {message}" if status and status >= 300 else message
        return Transient(message) if passes else classify(message, status, _retry_after(headers or {}))


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    return 0


def _origin(url: str) -> str:
    """As the HTTP client reads it, which is what decides where a key goes."""
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise AntiphonError(f"A model's URL is not valid: {error}") from None
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


def socket_options(url: str) -> dict[str, Any]:
    """For a WebSocket. Waiting for a stalled server to close would hold up the apology."""
    return {
        "close_timeout": 0.3,
        "compression": None,
        "proxy": None if is_loopback(httpx2.URL(url).host) else True,
    }


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
