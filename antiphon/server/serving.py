"""Running the server: it listens at once, is ready when the models are warm, and drains on SIGTERM."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator

import uvicorn
from fastapi import FastAPI

from antiphon.agent import Agent
from antiphon.errors import AntiphonError, first_line
from antiphon.models.registry import Models
from antiphon.models.runtime.endpoint import is_loopback
from antiphon.server.app import app_of
from antiphon.server.reloading import Reloader
from antiphon.server.worker import Worker
from antiphon.settings import Settings

log = logging.getLogger(__name__)


def listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.port
    if not (settings.api_key or is_loopback(host)):
        raise AntiphonError(
            f"Cannot serve on {host} without a key: set ANTIPHON_API_KEY, or listen on a loopback address"
        )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise AntiphonError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port"
        ) from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make: a write could wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(settings: Settings, listener: socket.socket | int, *, from_afar: bool = False) -> str:
    """As this machine reaches the server, or as other workers do."""
    if from_afar and settings.worker_url:
        return str(settings.worker_url).rstrip("/")
    port = listener if isinstance(listener, int) else listener.getsockname()[1]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    if from_afar and host != settings.host:
        host = socket.gethostname()
    address = f"[{host}]" if ":" in host else host
    return f"{'https' if settings.tls_cert else 'http'}://{address}:{port}"


async def serve(
    agent: Agent,
    settings: Settings,
    listener: socket.socket,
    on_ready: Callable[[], None],
    reloader: Reloader | None = None,
) -> None:
    """Serves until SIGTERM, and then drains. Ctrl-C or a second SIGTERM cancels it."""
    this, loop, stopping = asyncio.current_task(), asyncio.get_running_loop(), asyncio.Event()
    assert this

    def on_sigterm(act: Callable[[], object]) -> None:
        with contextlib.suppress(NotImplementedError):  # Windows has no SIGTERM
            loop.add_signal_handler(signal.SIGTERM, act)

    on_sigterm(this.cancel)
    async with running(agent, settings, listener) as (worker, _), asyncio.TaskGroup() as beside:
        switchboard = worker.switchboard
        reloading = beside.create_task(reloader.run(switchboard)) if reloader else None
        on_sigterm(stopping.set)
        _collect_ended_calls_sooner()
        on_ready()
        await stopping.wait()
        on_sigterm(this.cancel)
        if switchboard.admitted:
            message = "Waiting up to %g s for %d call(s) to end. Signal again to stop at once"
            log.warning(message, settings.drain_seconds, switchboard.admitted)
        await switchboard.drain()
        if reloading:
            reloading.cancel()


def _collect_ended_calls_sooner() -> None:
    """An ended call is a cycle that holds a megabyte, and Python would let dozens pile up.

    Full collections are short enough to be frequent once they skip what lasts as long as the server.
    """
    gc.collect()
    gc.freeze()
    gc.collect()  # Python spaces them by the number of live objects, which this counts anew
    gc.set_threshold(700, 10, 1)


@contextlib.asynccontextmanager
async def running(
    agent: Agent, settings: Settings, listener: socket.socket, models: Models | None = None
) -> AsyncIterator[tuple[Worker, FastAPI]]:
    """The whole server, ready for calls, for the length of the block."""
    worker = Worker(agent, settings, url_of(settings, listener, from_afar=True))
    app = app_of(worker)
    async with worker.open(models, _listening(app, settings, listener)):
        yield worker, app


@contextlib.asynccontextmanager
async def _listening(app: FastAPI, settings: Settings, listener: socket.socket) -> AsyncIterator[None]:
    server = _Server(_configure(app, settings))
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


def _configure(app: FastAPI, settings: Settings) -> uvicorn.Config:
    if settings.tls_key and not settings.tls_cert:
        raise AntiphonError("tls_key is set, so tls_cert must be too")
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",  # below this it writes out requests, and their keys
        access_log=False,
        ssl_certfile=settings.tls_cert and settings.tls_cert.expanduser(),
        ssl_keyfile=settings.tls_key and settings.tls_key.expanduser(),
        ws_max_size=settings.max_message_bytes,
        ws_per_message_deflate=False,
        ws_ping_interval=10,
        ws_ping_timeout=20,
        timeout_graceful_shutdown=3,
    )
    try:
        config.load()
    except OSError as error:
        raise AntiphonError(f"Cannot load tls_cert and tls_key as PEM files: {first_line(error)}") from None
    return config


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again, before the models are closed
