"""Running the server: it listens at once, and is ready when the models are warm."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Iterator

import uvicorn

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.access import is_loopback
from antiphon.server.app import create_app
from antiphon.server.records import Records
from antiphon.settings import Settings


def listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise AntiphonError(f"Cannot serve on {host}: Antiphon has no keys, so it listens on loopback only")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise AntiphonError(f"Cannot listen on port {port}: {reason}. Choose another with --port") from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again, before the models are closed


async def serve(
    agent: Agent, settings: Settings, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    """Serves until cancelled, which Ctrl-C and SIGTERM do."""
    this = asyncio.current_task()
    assert this
    with contextlib.suppress(NotImplementedError):  # Windows has no SIGTERM
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with contextlib.AsyncExitStack() as exits:
        records = exits.enter_context(contextlib.closing(Records(settings.data_dir)))
        switchboard = Switchboard(agent, settings, records.follow)
        config = uvicorn.Config(
            create_app(switchboard),
            log_config=None,
            access_log=False,
            ws_per_message_deflate=False,
            ws_ping_interval=10,
            ws_ping_timeout=20,
            timeout_graceful_shutdown=3,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await exits.enter_async_context(switchboard.open())
            on_ready()
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving
