"""The routes that start a Realtime call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, WebSocket
from starlette.datastructures import UploadFile
from starlette.responses import Response

from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.client_events import SessionConfig
from antiphon.server.connections import WebRtcCall, WebSocketCall


def realtime_routes(switchboard: Switchboard) -> APIRouter:
    webrtc_calls: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for task in webrtc_calls:
            task.cancel()
        await asyncio.gather(*webrtc_calls, return_exceptions=True)

    routes = APIRouter(lifespan=lifespan)

    @routes.websocket("/v1/realtime")
    async def websocket_call(socket: WebSocket) -> None:
        with switchboard.admit():
            # Browsers cannot set headers, so they offer their key as a subprotocol beside this one.
            await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
            await WebSocketCall(socket, switchboard).run()

    @routes.post("/v1/realtime/calls")
    async def webrtc_call(request: Request) -> Response:
        offer, session = await _read_offer(request)
        with switchboard.admit() as handshake:
            connection = WebRtcCall(switchboard, request.query_params)
            answer = await connection.peer.answer(offer)
            place = handshake.pop_all()
        task = asyncio.create_task(connection.run(session))
        webrtc_calls.add(task)
        task.add_done_callback(webrtc_calls.discard)
        task.add_done_callback(lambda _: place.close())
        location = f"/v1/realtime/calls/{connection.call.id}"
        return Response(answer, 201, {"Location": location}, media_type="application/sdp")

    return routes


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
