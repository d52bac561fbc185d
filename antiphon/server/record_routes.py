"""The routes that read and delete records."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from antiphon.records.archive import Archive, NotFound, StillLive
from antiphon.records.search import Search
from antiphon.records.transcript import as_heard

T = TypeVar("T")

PRIVATE = {"Cache-Control": "no-store"}


class Page(Search):
    limit: int = Field(50, ge=1, le=200)
    before: str = ""


def record_routes(archive: Archive) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/overview")
    async def overview(search: Annotated[Search, Query()]) -> Response:
        return as_json(await _ask(archive.overview, search))

    @router.get("/calls")
    async def list_calls(page: Annotated[Page, Query()]) -> Response:
        calls = await _ask(archive.recent, page.limit + 1, page.before, page)
        return as_json({"data": calls[: page.limit], "has_more": len(calls) > page.limit})

    @router.get("/calls/{call_id}")
    async def read_call(call_id: str, heard: bool = False) -> Response:
        call = await _ask(archive.read, call_id)
        if heard:
            call["events"] = [{"kind": kind, "data": data} for kind, data in as_heard(call["events"])]
        return as_json(call)

    @router.get("/calls/{call_id}/audio")
    async def read_audio(call_id: str) -> Response:
        size, pieces = await _ask(archive.recording, call_id)
        return StreamingResponse(pieces, 200, PRIVATE | {"Content-Length": str(size)}, "audio/wav")

    @router.delete("/calls/{call_id}")
    async def delete_call(call_id: str) -> Response:
        return as_json({"id": await _ask(archive.delete, call_id), "deleted": True})

    return router


async def _ask(query: Callable[..., T], *arguments: Any) -> T:
    try:
        return await run_in_threadpool(query, *arguments)  # not asyncio's pool, which calls depend on
    except (NotFound, StillLive) as error:
        raise HTTPException(404 if isinstance(error, NotFound) else 409, str(error)) from None
    except SQLAlchemyError:
        raise HTTPException(503, "The call records cannot be reached just now") from None


def as_json(body: object) -> Response:
    """In ASCII, because a client may have typed half a surrogate pair."""
    return Response(json.dumps(body), headers=PRIVATE, media_type="application/json")
