"""What a browser needs before it calls: a token, and the way to the server's media."""

import time
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response

from antiphon.events import new_id
from antiphon.pipeline.switchboard import TOKEN_ID
from antiphon.server.access import USER, WIDGET_SECRET
from antiphon.server.realtime.session_config import SessionConfig
from antiphon.server.tokens import Token, Tokens
from antiphon.settings.network import Network

NOT_CACHED = {"Cache-Control": "no-store"}


class Expiry(BaseModel, extra="forbid"):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(default=600, ge=10, le=7200)


class SecretRequest(BaseModel, extra="forbid"):
    expires_after: Expiry = Expiry()
    session: dict[str, Any] = {}


def secret_routes(tokens: Tokens, network: Network) -> APIRouter:
    routes = APIRouter()

    @routes.post("/v1/realtime/client_secrets")
    async def mint(request: Request) -> Response:
        wanted = SecretRequest.model_validate_json(await request.body() or "{}")
        config = SessionConfig.model_validate(wanted.session)
        config.refuse_unknown("session")
        session = config.model_dump(mode="json", exclude_unset=True)
        token_id, expires_at = new_id("sess"), int(time.time()) + wanted.expires_after.seconds
        parameters = dict(request.query_params) | {TOKEN_ID: token_id}
        token = Token(expires_at, session, parameters, parameters.get("user"))
        # Sites often hand this whole answer to the browser, so it leaves the instructions out.
        shown = {name: value for name, value in session.items() if name != "instructions"}
        shown |= {"type": "realtime", "object": "realtime.session", "id": token_id}
        answer = {"value": tokens.seal(token), "expires_at": expires_at, "session": shown}
        return JSONResponse(answer, headers=NOT_CACHED)

    @routes.post(WIDGET_SECRET)
    async def mint_for_widget(request: Request) -> Response:
        """Its asker is a stranger, so nothing that they send is sealed into it."""
        token = Token(
            int(time.time()) + Expiry().seconds, {}, {TOKEN_ID: new_id("sess")}, request.scope.get(USER)
        )
        return JSONResponse({"value": tokens.seal(token), "expires_at": token.expires_at}, headers=NOT_CACHED)

    @routes.get("/v1/realtime/ice_servers")
    async def ice_servers() -> Response:
        return JSONResponse({"iceServers": network.ice_servers()}, headers=NOT_CACHED)

    return routes
