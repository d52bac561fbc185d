"""The routes that start a Realtime call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, WebSocket
from starlette.datastructures import UploadFile
from starlette.requests import HTTPConnection
from starlette.responses import Response

from antiphon.pipeline.switchboard import TOKEN_ID, Switchboard
from antiphon.server.access import refusal, token_of
from antiphon.server.realtime.connections import WebRtcCall, WebSocketCall
from antiphon.server.realtime.session_config import SessionConfig


def realtime_routes(switchboard: Switchboard) -> APIRouter:
    tasks: set[asyncio.Task[None]] = set()  # a WebRTC call outlives the request that starts it

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    routes = APIRouter(lifespan=lifespan)

    @routes.websocket("/v1/realtime")
    async def websocket_call(socket: WebSocket) -> None:
        if "call_id" in socket.query_params:
            problem = "A second connection to a call is not supported: use its data channel"
            return await socket.send_denial_response(refusal(400, problem))
        granted = _granted(socket)
        with switchboard.admit():
            # Browsers cannot set headers, so they offer their key as a subprotocol beside this one.
            await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
            connection = WebSocketCall(socket, switchboard, granted)
            connection.call.info.user = _user(socket)
            await connection.run()

    @routes.post("/v1/realtime/calls")
    async def webrtc_call(request: Request) -> Response:
        offer, session = await _read_offer(request)
        with switchboard.admit() as handshake:
            connection = WebRtcCall(switchboard, request.query_params, _granted(request))
            connection.call.info.user = _user(request)
            answer = await connection.peer.answer(offer)
            handshake.enter_context(switchboard.listing(connection.call))
            place = handshake.pop_all()
        task = asyncio.create_task(connection.run(session))
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: place.close())
        location = f"{request.scope.get('root_path', '')}/v1/realtime/calls/{connection.call.id}"
        return Response(answer, 201, {"Location": location}, media_type="application/sdp")

    @routes.post("/v1/realtime/calls/{call_id}/hangup")
    async def hang_up(call_id: str, request: Request) -> Response:
        call, token = switchboard.calls.get(call_id), token_of(request)
        if not call or (token and token.parameters[TOKEN_ID] != call.info.parameters.get(TOKEN_ID)):
            return refusal(404, f"There is no live call {call_id}")
        call.end("caller_left" if token else "cancelled")
        return Response()

    @routes.post("/v1/realtime/calls/{call_id}/{action}")
    async def sip_action(call_id: str, action: str) -> Response:
        return refusal(400, f"{action!r:.50} is not supported: of the actions on a call, only hangup is")

    return routes


def _user(connection: HTTPConnection) -> str | None:
    return token.user if (token := token_of(connection)) else None


def _granted(connection: HTTPConnection) -> SessionConfig | None:
    token = token_of(connection)
    return SessionConfig.model_validate(token.session) if token else None


async def _read_offer(request: Request) -> tuple[str, SessionConfig | None]:
    if not request.headers.get("content-type", "").startswith("multipart/"):
        return (await request.body()).decode(errors="replace"), None
    async with request.form() as form:
        fields = {
            name: (await value.read()).decode(errors="replace") if isinstance(value, UploadFile) else value
            for name, value in form.items()
        }
    session = SessionConfig.model_validate_json(fields["session"]) if "session" in fields else None
    return fields.get("sdp", ""), session
