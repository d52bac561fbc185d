"""Where a provider is reached, and with which key."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx2

from antiphon.errors import AntiphonError, first_line
from antiphon.models.failures import classify
from antiphon.models.protocols import ModelError


@dataclass(frozen=True)
class Provider:
    url: str
    key_variable: str
    url_variable: str


OPENAI = Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL")
ANTHROPIC = Provider("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
HERMES = Provider("http://127.0.0.1:8642", "API_SERVER_KEY", "HERMES_BASE_URL")


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    key: str = field(repr=False)

    @classmethod
    def of(cls, provider: Provider, base_url: str | None, api_key: str | None) -> "Endpoint":
        """What is not given comes from the provider's environment variables."""
        url = base_url or os.environ.get(provider.url_variable) or provider.url
        key = os.environ.get(provider.key_variable, "") if api_key is None else api_key
        return cls(provider, url, key.strip())

    @property
    def is_providers_own(self) -> bool:
        return httpx2.URL(self.url).netloc == httpx2.URL(self.provider.url).netloc

    @property
    def bearer(self) -> str:
        return self.key or "none"  # The SDKs insist on a key even where the server wants none.

    def connect(self) -> httpx2.AsyncClient:
        """A connection pool. Making one reads certificates from disk, but sends nothing."""
        try:
            url = httpx2.URL(self.url)
        except httpx2.InvalidURL as error:
            raise AntiphonError(f"A model's URL is not valid: {error}") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise AntiphonError(f"A model's URL must start with http:// or https://, unlike {self.url!r}.")
        if self.is_providers_own and not self.key:
            raise AntiphonError(f"Set {self.provider.key_variable} to use {self.url}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise AntiphonError(f"{self.provider.key_variable} holds a character that no key has.")
        return httpx2.AsyncClient(
            trust_env=not is_loopback(url.host),
            # Deadlines on tokens are set in resilient.py, where keep-alives don't count.
            timeout=httpx2.Timeout(None, connect=5),
            # The default of 5 s would cost a TLS handshake on most turns.
            limits=httpx2.Limits(max_connections=1000, keepalive_expiry=120),
        )

    def failure(self, error: Exception) -> ModelError:
        """An SDK's exception as one of ours."""
        body = getattr(error, "body", None)
        detail = body.get("error", body) if isinstance(body, Mapping) else body
        message = detail.get("message") if isinstance(detail, Mapping) else detail
        return self.refusal(str(message or first_line(error)), getattr(error, "status_code", None))

    def refusal(self, message: str, status: int | None = None) -> ModelError:
        """A server's complaint as one short line that never holds the key."""
        if status == 401:  # The message may quote a part of the key.
            return ModelError(f"HTTP 401: check {self.provider.key_variable}")
        if len(self.key) >= 8:  # A placeholder such as "x" is no secret, and is part of many words.
            message = message.replace(self.key, "***")
        message = re.split(r"""['"]input['"]:|input_value=""", message)[0]  # pydantic quotes the request
        message = " ".join(message.split())[:400]
        return classify(f"HTTP {status}: {message}" if status and status >= 300 else message)


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
