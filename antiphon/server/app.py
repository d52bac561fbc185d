"""The server's table of contents: what guards a request, how errors are told, and the routes."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.pipeline.switchboard import Unavailable
from antiphon.server.access import Access, HostChecks, Prefixed, refusal
from antiphon.server.desk_routes import desk_routes
from antiphon.server.forwarding import Forwarding
from antiphon.server.phone_routes import phone_routes
from antiphon.server.realtime.client_events import describe, in_plain_words
from antiphon.server.realtime.client_secrets import secret_routes
from antiphon.server.realtime.routes import realtime_routes
from antiphon.server.record_routes import record_routes
from antiphon.server.switchboard_routes import switchboard_routes
from antiphon.server.tokens import Tokens
from antiphon.server.twilio import twilio_routes
from antiphon.server.worker import Worker
from antiphon.settings import load_settings, named_for
from antiphon.transport.ice import NoFreePort

log = logging.getLogger(__name__)

NOT_STARTED = "Antiphon is mounted but was never started: give its host `lifespan=voice.lifespan`"
PAGE = Path(__file__).parent / "page"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src 'self' blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class Application(FastAPI):
    """A mounted application's lifespan is not run, so its host must be `FastAPI(lifespan=voice.lifespan)`."""

    lifespan: Callable[[Any], AbstractAsyncContextManager[Any]]


def create_app(
    agent: Agent,
    *,
    caller: Callable[[HTTPConnection], str | Awaitable[str | None] | None] | None = None,
    operator: Callable[[HTTPConnection], bool | Awaitable[bool]] | None = None,
    **settings: Any,
) -> Application:
    """The server as an ASGI application. docs/building.md says how to mount and guard it."""
    if not isinstance(agent, Agent):
        raise AntiphonError(f"create_app takes an Agent, not {type(agent).__name__}")
    loaded = named_for(None, load_settings(settings, agent))
    worker = Worker(agent, loaded, str(loaded.worker_url or "").rstrip("/") or None)
    app = app_of(worker, HostChecks(caller, operator), lifespan=lambda _: worker.open())
    app.lifespan = lambda _: app.router.lifespan_context(app)  # with the routes' own, which ends their calls
    app.add_middleware(_Started, worker=worker)
    return app


def app_of(worker: Worker, checks: HostChecks | None = None, **options: Any) -> Application:
    switchboard, records, settings = worker.switchboard, worker.records, worker.switchboard.settings
    tokens = Tokens(settings.api_key)
    app = Application(openapi_url=None, exception_handlers=REFUSALS, **options)
    # A request passes these from the last to the first.
    app.add_middleware(Forwarding, records=records)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.max_body_bytes)
    app.add_middleware(Access, settings=settings, tokens=tokens, checks=checks or HostChecks())
    if origins := settings.allowed_origins + settings.widget_origins:  # a browser's preflight carries no key
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Location"],
        )
    app.add_middleware(Prefixed, prefix=settings.root_path)

    app.mount("/page", _Pages(directory=PAGE))
    app.include_router(switchboard_routes(switchboard))
    app.include_router(secret_routes(tokens, settings.media_network))
    app.include_router(realtime_routes(switchboard))
    app.include_router(phone_routes(worker.dialler))
    app.include_router(record_routes(records))
    app.include_router(desk_routes(worker.desk))
    app.include_router(worker.monitor.routes())
    if settings.twilio_account:
        app.include_router(twilio_routes(worker.dialler, worker.desk))

    @app.get("/")
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)

    return app


async def _refuse(_: HTTPConnection, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail)
        case ValidationError():
            field, message = describe(error)[1:]
            return refusal(400, message, param=field, reason=in_plain_words(error))
        case RequestValidationError():
            problem = error.errors()[0]
            return refusal(400, f"{problem['loc'][-1]}: {problem['msg']}")
    return refusal(503 if isinstance(error, Unavailable | NoFreePort) else 400, str(error))


REFUSALS: dict[Any, Any] = dict.fromkeys(
    (HTTPException, ValidationError, RequestValidationError, AntiphonError, ClientDisconnect), _refuse
)


class _Started:
    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        self._app, self._worker = app, worker

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] != "lifespan" and not self._worker.is_open:
            log.error(NOT_STARTED)
            respond = refusal(503, NOT_STARTED)
        await respond(scope, receive, send)


class _Pages(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(PAGE_HEADERS)
        return response
