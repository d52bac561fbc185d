"""The probes, and the way in for an outside event."""

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import JSONResponse, Response

from antiphon.errors import AntiphonError
from antiphon.events import Notice
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.client_events import OutsideEvent


def switchboard_routes(switchboard: Switchboard) -> APIRouter:
    routes = APIRouter()

    @routes.get("/healthz")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @routes.get("/readyz")
    async def readiness() -> Response:
        switchboard.check_ready()
        return JSONResponse({"status": "ready"})

    @routes.post("/v1/calls/{call_id}/events")
    async def push_event(call_id: str, request: Request) -> Response:
        event = OutsideEvent.model_validate_json(await request.body())
        if not (call := switchboard.calls.get(call_id)):
            raise HTTPException(404, f"There is no live call {call_id}")
        try:
            call.notify(Notice(call.clock(), **event.model_dump()))
        except AntiphonError as error:
            raise HTTPException(429, str(error)) from None
        return JSONResponse({"status": "accepted"}, 202)

    return routes
