"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, WebSocket
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from antiphon.errors import AntiphonError
from antiphon.events import Notice
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.access import SameOriginOnly, refusal
from antiphon.server.client_events import OutsideEvent, SessionConfig
from antiphon.server.connections import WebRtcCall, WebSocketCall
from antiphon.server.realtime import describe

PAGE = Path(__file__).parent / "page"
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
WARMING_UP = "The models are still warming up"


def create_app(switchboard: Switchboard) -> FastAPI:
    webrtc_calls: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for task in webrtc_calls:
            task.cancel()
        await asyncio.gather(*webrtc_calls, return_exceptions=True)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(SameOriginOnly)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, error.detail)

    @app.exception_handler(ValidationError)
    async def refuse_invalid(_: Request, error: ValidationError) -> Response:
        return refusal(400, describe(error)[2])

    @app.exception_handler(AntiphonError)
    async def refuse_bad_input(_: Request, error: AntiphonError) -> Response:
        return refusal(400, str(error))

    @app.get("/")
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)

    @app.get("/healthz")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    async def readiness() -> Response:
        return JSONResponse({"status": "ready"}) if switchboard.ready else refusal(503, WARMING_UP)

    @app.websocket("/v1/realtime")
    async def websocket_call(socket: WebSocket) -> None:
        if not switchboard.ready:
            await socket.send_denial_response(refusal(503, WARMING_UP))
            return
        # Browsers cannot set headers, so they offer their key as a subprotocol beside this one.
        await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
        await WebSocketCall(socket, switchboard).run()

    @app.post("/v1/realtime/calls")
    async def webrtc_call(request: Request) -> Response:
        if not switchboard.ready:
            return refusal(503, WARMING_UP)
        offer, session = await _read_offer(request)
        connection = WebRtcCall(switchboard, request.query_params)
        answer = await connection.peer.answer(offer)
        task = asyncio.create_task(connection.run(session))
        webrtc_calls.add(task)
        task.add_done_callback(webrtc_calls.discard)
        location = f"/v1/realtime/calls/{connection.call.id}"
        return Response(answer, 201, {"Location": location}, media_type="application/sdp")

    @app.post("/v1/calls/{call_id}/events")
    async def push_event(call_id: str, request: Request) -> Response:
        event = OutsideEvent.model_validate_json(await request.body())
        if not (call := switchboard.calls.get(call_id)):
            return refusal(404, f"There is no live call {call_id}")
        try:
            call.notify(Notice(call.clock(), **event.model_dump()))
        except AntiphonError as error:
            return refusal(429, str(error))
        return JSONResponse({"status": "accepted"}, 202)

    return app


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
