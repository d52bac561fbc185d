"""The probes, the way in for an outside event, the choice of a back end, and what a task last saw."""

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel
from starlette.responses import JSONResponse, Response

from antiphon.errors import AntiphonError
from antiphon.events import Notice
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard, Unavailable
from antiphon.reasoning.remote_reasoner import BackEnds
from antiphon.server.realtime.client_events import OutsideEvent


class ReasonerChoice(BaseModel, extra="forbid"):
    name: str


def switchboard_routes(switchboard: Switchboard) -> APIRouter:
    routes = APIRouter()

    def live(call_id: str) -> Call:
        if not (call := switchboard.calls.get(call_id)) or not call.is_live:
            raise HTTPException(404, f"There is no live call {call_id}")
        return call

    @routes.get("/healthz")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @routes.get("/readyz")
    async def readiness(tools: bool = True) -> Response:
        """Calls are taken while a tool is away, so whatever only routes them asks with `tools=false`."""
        switchboard.check_ready()
        if tools and (away := [tool.name for tool in switchboard.tools if not tool.is_up()]):
            raise Unavailable(f"Calls are taken, but these tools cannot be reached: {', '.join(away)}")
        return JSONResponse({"status": "ready"})

    @routes.post("/v1/calls/{call_id}/events")
    async def push_event(call_id: str, request: Request) -> Response:
        event = OutsideEvent.model_validate_json(await request.body())
        call = live(call_id)
        try:
            call.notify(Notice(call.clock(), **event.model_dump()))
        except AntiphonError as error:
            raise HTTPException(429, str(error)) from None
        return JSONResponse({"status": "accepted"}, 202)

    @routes.post("/v1/calls/{call_id}/reasoner")
    async def choose_reasoner(call_id: str, request: Request) -> Response:
        choice = ReasonerChoice.model_validate_json(await request.body())
        (back_ends := live(call_id).info.state(BackEnds)).choose(choice.name)
        return JSONResponse({"name": back_ends.chosen})

    @routes.get("/v1/calls/{call_id}/picture")
    async def picture(call_id: str) -> Response:
        if not (call := switchboard.calls.get(call_id)) or not call.picture:
            raise HTTPException(404, f"There is no live call {call_id} with a picture")
        return Response(call.picture.data, 200, {"Cache-Control": "no-store"}, call.picture.media_type)

    return routes
