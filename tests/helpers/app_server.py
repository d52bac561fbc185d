"""The real server under uvicorn, in this process, on a free loopback port and fake models.

It uses real sockets, so a test that uses it runs on the real clock.
"""

import asyncio
import json
import socket
import tempfile
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

import httpx2
import uvicorn
import websockets
from fakes import checked, fake_models
from fastapi import FastAPI
from fastapi.routing import Mount, iter_route_contexts

from antiphon import Agent
from antiphon.phone.dialler import Dialler
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server import serving
from antiphon.settings import Settings
from antiphon.transport.ice import peer_connection

KEY = "a-key-for-the-tests-only"


@dataclass
class AppServer:
    url: str
    switchboard: Switchboard
    dialler: Dialler
    app: FastAPI
    http: httpx2.AsyncClient  # it has the base URL, and sends the server's key if there is one

    def live_calls(self):
        """Those that the agent is on."""
        return {call.id: call for call in self.switchboard.calls.values() if call.is_live}

    def connect(self, path="/v1/realtime?antiphon=1", **options):
        """A WebSocket, with the server's key unless `additional_headers` is given."""
        key = {name: value for name, value in self.http.headers.items() if name == "authorization"}
        options = {"proxy": None, "additional_headers": key} | options
        return websockets.connect(self.url.replace("http", "ws", 1) + path, **options)


@asynccontextmanager
async def app_server(models=None, agent=None, **settings):
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(**{"port": 0, "data_dir": folder} | settings)
        key = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"} if settings.api_key else {}
        with serving.listen(settings) as listener:
            url = serving.url_of(settings, listener)
            async with (
                serving.running(agent or Agent(), settings, listener, models or fake_models()) as parts,
                httpx2.AsyncClient(base_url=url, headers=key, trust_env=False, timeout=30) as http,
            ):
                worker, app = parts
                yield AppServer(url, worker.switchboard, worker.dialler, app, http)


@asynccontextmanager
async def hosted(app, path=""):
    """Any application under uvicorn, with its lifespan. Yields a client whose base URL ends in `path`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=3))
        server.capture_signals = nullcontext
        running = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        try:
            await until(lambda: server.started or running.done())
            async with httpx2.AsyncClient(base_url=url, trust_env=False, timeout=30) as client:
                yield client
        finally:
            server.should_exit = True
            await running


async def next_event(socket, kind, seen=None):
    """Reads up to the next event of a kind. All that were read are added to `seen`."""
    seen = [] if seen is None else seen
    async with asyncio.timeout(60):
        while True:
            seen.append(checked(json.loads(await socket.recv())))
            if seen[-1]["type"] == kind:
                return seen[-1]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def routes_of(app):
    """The method, or "WEBSOCKET", and the path of each route."""
    return sorted(
        (method, route.path)
        for route in iter_route_contexts(app.routes)
        if not isinstance(route.original_route, Mount)
        for method in route.methods or ["WEBSOCKET"]
    )


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def an_offer():
    """An SDP offer with no candidates, so that whoever answers it sends nothing."""
    connection = peer_connection("127.0.0.1")
    connection.addTransceiver("audio")
    await connection.setLocalDescription()
    sdp = connection.localDescription.sdp
    await connection.close()
    return "".join(line for line in sdp.splitlines(True) if not line.startswith("a=candidate"))
