"""Placing a call, following one, and having a say in it."""

import hmac
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from antiphon.phone.call_control import CallControl
from antiphon.phone.destinations import Forbidden, terminal_key
from antiphon.phone.dialler import Dialler
from antiphon.records.placed import Conflict, Order, text_of

RECONNECT_MS = 500


class Answer(BaseModel, extra="forbid", hide_input_in_errors=True):
    question_id: Annotated[str, text_of(100)]
    text: Annotated[str, text_of(2000)]


class Steer(BaseModel, extra="forbid"):
    text: Annotated[str, text_of(2000)]


class Transfer(BaseModel, extra="forbid"):
    to: Annotated[str, text_of(200)] | None = None


async def _with_statuses() -> AsyncIterator[None]:
    try:
        yield
    except Forbidden as error:
        raise HTTPException(403, str(error)) from None
    except Conflict as error:
        raise HTTPException(409, str(error)) from None
    except SQLAlchemyError:
        raise HTTPException(503, "The database cannot be reached") from None


def phone_routes(dialler: Dialler) -> APIRouter:
    router = APIRouter(dependencies=[Depends(_with_statuses)])

    def by_hand(antiphon_terminal: Annotated[str, Header()] = "") -> bool:
        offered = antiphon_terminal.encode()
        return bool(offered) and hmac.compare_digest(offered, terminal_key(dialler.settings).encode())

    async def known(call_id: str) -> None:
        if dialler.control_of(call_id):
            return
        if not call_id.isprintable() or await run_in_threadpool(dialler.placed.describe, call_id) is None:
            raise HTTPException(404, f"There is no live or placed call {call_id}")

    def live(call_id: str) -> CallControl:
        if not (control := dialler.control_of(call_id)):
            raise Conflict(f"{call_id} is not live here")
        return control

    @router.post("/v1/calls")
    async def place(
        request: Request,
        typed: Annotated[bool, Depends(by_hand)],
        idempotency_key: Annotated[
            str | None, Header(min_length=1, max_length=255, pattern="^[ -~]*$")
        ] = None,
    ) -> Response:
        order = Order.model_validate_json(await request.body())
        call, is_new = await dialler.place(order, idempotency_key, by_hand=typed)
        location = f"{request.scope.get('root_path', '')}/v1/calls/{call['id']}"
        return JSONResponse(call, 202 if is_new else 200, {"Location": location})

    @router.get("/v1/phone/calls")
    async def unfinished() -> Response:
        return JSONResponse({"data": await run_in_threadpool(dialler.placed.unfinished)})

    @router.get(
        "/v1/calls/{call_id}/events", response_class=EventSourceResponse, dependencies=[Depends(known)]
    )
    async def follow(call_id: str) -> AsyncIterator[ServerSentEvent]:
        yield ServerSentEvent(retry=RECONNECT_MS)
        with suppress(SQLAlchemyError):  # the client tries again
            async with aclosing(dialler.updates(call_id)) as updates:
                async for update in updates:
                    yield ServerSentEvent(event=update["type"], data=update)

    @router.post("/v1/calls/{call_id}/answer", dependencies=[Depends(known)], status_code=204)
    async def answer(call_id: str, request: Request) -> None:
        body = Answer.model_validate_json(await request.body())
        with live(call_id).as_errand() as errand:
            errand.answer(body.question_id, body.text)

    @router.post("/v1/calls/{call_id}/steer", dependencies=[Depends(known)], status_code=204)
    async def steer(call_id: str, request: Request) -> None:
        body = Steer.model_validate_json(await request.body())
        with live(call_id).as_errand() as errand:
            errand.steer(body.text)

    @router.post("/v1/calls/{call_id}/transfer", dependencies=[Depends(known)], status_code=204)
    async def transfer(call_id: str, request: Request, typed: Annotated[bool, Depends(by_hand)]) -> None:
        body = Transfer.model_validate_json(await request.body() or "{}")
        await live(call_id).transfer(body.to, by_hand=typed)

    @router.post("/v1/calls/{call_id}/join", dependencies=[Depends(known)], status_code=204)
    async def join(call_id: str, request: Request, typed: Annotated[bool, Depends(by_hand)]) -> None:
        body = Transfer.model_validate_json(await request.body() or "{}")
        await live(call_id).join(body.to, by_hand=typed)

    @router.post("/v1/calls/{call_id}/hangup", dependencies=[Depends(known)], status_code=204)
    async def hang_up(call_id: str) -> None:
        if not await dialler.hang_up(call_id):
            raise Conflict(f"{call_id} has ended, or is live at a worker that cannot be reached")

    return router
