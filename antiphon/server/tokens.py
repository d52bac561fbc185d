"""Short-lived tokens for browsers. They are sealed with the server's key, so any worker can open one."""

import base64
import hmac
import json
import secrets
import time
import zlib
from dataclasses import asdict, dataclass
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from pydantic import SecretStr

from antiphon.errors import AntiphonError

PREFIX = "ek_"
SEALED = f"{PREFIX}gAAAA"  # how every Fernet token begins
LONGEST = 7000  # a token travels in a header, and servers and proxies refuse a line over 8 kB


@dataclass(frozen=True)
class Token:
    expires_at: int
    session: dict[str, Any]  # the Realtime session that its calls start with
    parameters: dict[str, str]  # these override the query of its calls
    user: str | None = None  # whom the host application vouches for


class Tokens:
    def __init__(self, key: SecretStr | None) -> None:
        secret = key.get_secret_value().encode() if key else secrets.token_bytes()
        self._fernet = Fernet(base64.urlsafe_b64encode(hmac.digest(secret, b"client secrets", "sha256")))

    def seal(self, token: Token) -> str:
        sealed = self._fernet.encrypt(zlib.compress(json.dumps(asdict(token)).encode()))
        if len(sealed) > LONGEST:
            raise AntiphonError(
                "The session is too large for a token: put long instructions and tools in the agent file"
            )
        return PREFIX + sealed.decode().rstrip("=")  # a WebSocket subprotocol cannot hold "="

    def open(self, text: str) -> Token:
        sealed = text.removeprefix(PREFIX).encode()
        sealed += b"=" * (-len(sealed) % 4)
        try:
            token = Token(**json.loads(zlib.decompress(self._fernet.decrypt(sealed))))
        except InvalidToken:
            raise AntiphonError("The token is not one of this server's") from None
        if token.expires_at <= time.time():
            raise AntiphonError("The token has expired")
        return token
