"""Webhooks in, and what the owner sees and decides between calls."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from pydantic import BaseModel, StrictBool
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from antiphon.records.asks import Ask
from antiphon.records.jobs import Job
from antiphon.server.record_routes import as_json
from antiphon.unattended.desk import Desk
from antiphon.unattended.hooks import BadSignature, Webhook

Id = Annotated[str, Path(pattern=r"^\w{1,64}$")]
GONE = "It has been answered already, or has expired"


class Answer(BaseModel, extra="forbid"):
    yes: StrictBool


class ByLink(BaseModel, extra="forbid", hide_input_in_errors=True):
    token: str
    yes: StrictBool | None = None  # without it, the question is only shown


async def _with_statuses() -> AsyncIterator[None]:
    try:
        yield
    except BadSignature as error:
        raise HTTPException(403, str(error)) from None
    except SQLAlchemyError:
        raise HTTPException(503, "The database cannot be reached") from None


def desk_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(_with_statuses)])

    async def answer(ask_id: str, yes: bool) -> None:
        if not await run_in_threadpool(desk.asks.answer, ask_id, yes=yes):
            raise HTTPException(409, GONE)
        desk.news.set()

    @routes.post("/hooks/{name}", status_code=202)
    async def hook(name: str, request: Request) -> None:
        if not isinstance(source := desk.sources.get(name), Webhook):
            raise HTTPException(404, "There is no such webhook")
        await desk.offer(source, *await asyncio.to_thread(source.read, request.headers, await request.body()))

    @routes.post("/link/answer")
    async def by_link(request: Request) -> Response:
        link = ByLink.model_validate_json(await request.body())
        if not (ask := await run_in_threadpool(desk.asks.linked, link.token)):
            raise HTTPException(403, GONE)
        if link.yes is not None:
            await answer(ask.id, link.yes)
        return as_json(_ask(ask))

    @routes.get("/v1/desk")
    async def listed() -> Response:
        jobs, asks = await run_in_threadpool(lambda: (desk.jobs.listed(), desk.asks.listed()))
        return as_json(
            {"asks": [*map(_ask, asks)]} | {name: [*map(_job, rows)] for name, rows in jobs.items()}
        )

    @routes.post("/v1/desk/asks/{ask_id}", status_code=204)
    async def by_page(ask_id: Id, request: Request) -> None:
        await answer(ask_id, Answer.model_validate_json(await request.body()).yes)

    @routes.delete("/v1/desk/jobs/{job_id}", status_code=204)
    async def remove(job_id: Id) -> None:
        if not await run_in_threadpool(lambda: desk.jobs.cancel_timer(job_id) or desk.jobs.forget(job_id)):
            raise HTTPException(409, "It is being worked on, or is not there")

    return routes


def _ask(ask: Ask) -> dict[str, Any]:
    return {
        "id": ask.id,
        "text": ask.text,
        "urgent": ask.urgent,
        "needs_approval": bool(ask.action),
        "at": _time(ask.made),
    }


def _job(job: Job) -> dict[str, Any]:
    event = {name: job.event.get(name, "") for name in ("source", "sender", "subject", "content")}
    own = {name: getattr(job, name) for name in ("id", "kind", "status", "outcome", "call_id")}
    return (
        event
        | own
        | {"at": _time(job.due), "repeat": job.plan.get("repeat"), "question": job.plan.get("question")}
    )


def _time(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="seconds")
