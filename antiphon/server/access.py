"""Who may call. There are no keys, so only this machine may, and no web page but our own."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": {"message": message}}, status)


def _objection(headers: Headers) -> str | None:
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        # Any other name may be a web site's, pointed at 127.0.0.1 to get round the origin check.
        if not is_loopback(urlsplit(f"//{host}").hostname):
            return f"The Host {host!r} is refused: use 127.0.0.1 or localhost"
        if origin is not None and urlsplit(origin).netloc != host:
            return f"Cross-origin requests are refused (Origin: {origin})"
    except ValueError:
        return "The Host or Origin header is malformed"
    return None


class SameOriginOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = scope["type"] != "lifespan" and _objection(Headers(scope=scope))
        await (refusal(403, objection) if objection else self._app)(scope, receive, send)
