"""Who may ask for what. Every route needs the server's key, if it has one, unless it is named here."""

import hmac
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from antiphon.errors import AntiphonError
from antiphon.models.runtime.endpoint import is_loopback
from antiphon.pipeline.switchboard import TOKEN_ID
from antiphon.reasoning.tools import call_users_function
from antiphon.server.tokens import SEALED, Token, Tokens
from antiphon.settings import Settings

PROBES = ("/healthz", "/readyz")
PAGES = "/page/"
WITH_OWN_PROOF = "/twilio/", "/hooks/", "/link/"  # a signature or a single-use token
FOR_TOKENS = re.compile(r"/v1/realtime(/ice_servers|/calls(/[^/]+/hangup)?)?")
WIDGET_SECRET, USER = "/v1/widget/secret", "antiphon.user"
KEY_SUBPROTOCOL = "openai-insecure-api-key."  # a browser cannot set headers on a WebSocket


def refusal(status: int, message: str, **details: object) -> JSONResponse:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    # An error may quote the request, and JSON can hold half of a character that UTF-8 cannot.
    message = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"type": kind, "message": message, **details}}, status, headers)


def own_path(scope: Scope) -> str:
    """Without the prefix that the application is served under. It must agree with the router's."""
    path, root = scope["path"], scope.get("root_path", "")
    return str(path.removeprefix(root) if f"{path}/".startswith(f"{root}/") else path)


def token_of(connection: HTTPConnection) -> Token | None:
    """The token that a request came with. None means the operator, who may do anything."""
    return connection.scope.get("antiphon.token")


@dataclass(frozen=True)
class HostChecks:
    """A host application's own authentication. Each takes the request or the WebSocket, and may be async."""

    caller: Callable[[HTTPConnection], str | Awaitable[str | None] | None] | None = None
    operator: Callable[[HTTPConnection], bool | Awaitable[bool]] | None = None


class Access:
    def __init__(self, app: ASGIApp, settings: Settings, tokens: Tokens, checks: HostChecks) -> None:
        self._app, self._tokens, self._checks = app, tokens, checks
        self._key, self._origins = settings.api_key, settings.allowed_origins
        self._widget_origins = settings.widget_origins
        self._is_guarded = bool(self._key or checks.caller or checks.operator)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] != "lifespan" and not (path := own_path(scope)).startswith(WITH_OWN_PROOF):
            try:
                self._check_site(connection := HTTPConnection(scope))
                if path not in ("/", *PROBES) and not path.startswith(PAGES):
                    await self._check_credential(connection)
            except HTTPException as error:
                respond = refusal(error.status_code, error.detail)
        await respond(scope, receive, send)

    def _check_site(self, connection: HTTPConnection) -> None:
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        try:
            # Any other name may be a web site's, pointed at 127.0.0.1 to get round the origin check.
            if not self._is_guarded and not is_loopback(urlsplit(f"//{host}").hostname):
                raise HTTPException(
                    403, f"The Host {host!r} is refused: use 127.0.0.1 or localhost, or set api_key"
                )
            if not self._is_guarded and connection.client and not is_loopback(connection.client.host):
                raise HTTPException(403, "Only this machine may call a server that has no api_key")
            if origin is not None and not self._is_trusted(connection) and origin not in self._widget_origins:
                raise HTTPException(403, f"The Origin {origin!r} is refused: it is not in allowed_origins")
        except ValueError:
            raise HTTPException(403, "The Host or Origin header is malformed") from None

    def _is_trusted(self, connection: HTTPConnection) -> bool:
        """A site that only has the widget must not be lent a cookie's rights, or a keyless server's."""
        origin = connection.headers.get("origin")
        return (
            origin is None
            or urlsplit(origin).netloc == connection.headers.get("host")
            or origin in self._origins
        )

    async def _check_credential(self, connection: HTTPConnection) -> None:
        credential, checks = _credential(connection), self._checks
        if credential.startswith(SEALED):
            try:
                return _hold_to(self._tokens.open(credential), connection)
            except AntiphonError as error:
                raise HTTPException(401, str(error)) from None
        if own_path(connection.scope) == WIDGET_SECRET:
            return await self._check_visitor(connection)
        if not self._is_trusted(connection):
            raise HTTPException(403, "A site in widget_origins can only make calls, with the widget's secret")
        is_operator = not self._is_guarded or (
            self._key and hmac.compare_digest(credential.encode(), self._key.get_secret_value().encode())
        )
        is_operator = is_operator or (
            checks.operator and await call_users_function(checks.operator, connection) is True
        )
        if (not is_operator or FOR_TOKENS.fullmatch(own_path(connection.scope))) and (
            user := await self._user(connection)
        ):
            _hold_to(Token(0, {}, {TOKEN_ID: f"user {user}"}, user), connection)
        elif not (is_operator or self._key):
            raise HTTPException(403, "Sign in first")
        elif not is_operator:
            needed = "This server needs a key or a token: send `Authorization: Bearer KEY`"
            raise HTTPException(401, "The key is wrong" if credential else needed)
        return None

    async def _check_visitor(self, connection: HTTPConnection) -> None:
        """The widget's secret goes to anyone on a site that is listed for it, or else to the host's users."""
        if self._is_trusted(connection) and (user := await self._user(connection)):
            connection.scope[USER] = user
        elif self._is_guarded and connection.headers.get("origin") not in self._widget_origins:
            raise HTTPException(
                403, "Sign in first" if self._checks.caller else "This site is not in widget_origins"
            )

    async def _user(self, connection: HTTPConnection) -> str | None:
        user = await call_users_function(self._checks.caller, connection) if self._checks.caller else None
        if not isinstance(user, str | None):
            raise TypeError(f"caller= must return a str or None, not {type(user).__name__}")
        return user


class Prefixed:
    """A proxy may strip the prefix that it serves us under. The router needs it in the path."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope["root_path"] = scope.get("root_path") or self._prefix
            scope["path"] = scope["root_path"] + own_path(scope)
        await self._app(scope, receive, send)


def _credential(connection: HTTPConnection) -> str:
    for offered in connection.scope.get("subprotocols", ()):
        if offered.startswith(KEY_SUBPROTOCOL):
            return str(offered).removeprefix(KEY_SUBPROTOCOL)
    scheme, _, credential = connection.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def _hold_to(token: Token, connection: HTTPConnection) -> None:
    if not FOR_TOKENS.fullmatch(own_path(connection.scope)) or "call_id" in connection.query_params:
        raise HTTPException(
            403, "A token can only start and end calls of its own: this needs the server's key"
        )
    query = urlencode(dict(connection.query_params) | token.parameters)
    connection.scope.update({"antiphon.token": token, "query_string": query.encode()})
