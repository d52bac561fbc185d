"""A placed call in the terminal. It is always a client of a server: the running one, or one of its own."""

import asyncio
import io
import json
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import typer
from pydantic import ValidationError

from antiphon.agent import Agent
from antiphon.errors import AntiphonError, first_line
from antiphon.models.runtime.endpoint import is_loopback
from antiphon.phone.carriers import Carriers, goes_by_twilio
from antiphon.phone.destinations import destination, terminal_key
from antiphon.records.placed import Order
from antiphon.server import serving
from antiphon.settings import Settings
from antiphon.threads import in_own_thread

HELP = "Type /steer TEXT, /transfer [NUMBER] or /hangup. Ctrl-C hangs up too."
PATIENCE = 60  # tries, a second apart, to reach a server that has gone away
# A server of our own is there for one call: it must not take other calls, or the running server's place.
ALONE = {
    "only_own_calls": True,
    "mode": "cascade",
    "sip_allow": (),
    "sip_register": False,
    "tls_cert": None,
    "tls_key": None,
    "worker_url": None,
}


async def place_in_terminal(
    order: dict[str, Any],
    agent: Agent,
    settings: Settings,
    url: str | None,
    *,
    has_options: bool,
    aside: bool,
) -> dict[str, Any]:
    """Returns the result. With `aside`, the captions go to stderr."""
    try:
        Order.model_validate(order)
    except ValidationError as error:
        raise AntiphonError(f"Bad {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    if url and has_options:
        raise AntiphonError(
            "The server at --url has its own agent and settings: leave out the options for them"
        )
    headers = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"} if settings.api_key else {}
    if not url:
        order["to"] = destination(order["to"], settings, by_hand=True)
    if not url or is_loopback(urlsplit(url).hostname):
        headers["Antiphon-Terminal"] = terminal_key(settings)
    async with AsyncExitStack() as exits:
        running = url or await _running_server(settings)
        if running and not has_options:
            typer.echo(f"Calling through the server at {(url := running)}.", err=True)
        else:
            own = _own_settings(settings, order["to"], beside_a_server=bool(running))
            url = await exits.enter_async_context(_own_server(agent, own))
        try:
            client = httpx2.AsyncClient(base_url=url, headers=headers, timeout=100, trust_env=False)
            return await _Terminal(await exits.enter_async_context(client), aside).run(order)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise AntiphonError(f"Cannot reach the server at {url}: {first_line(error)}") from None


async def _running_server(settings: Settings) -> str | None:
    url = serving.url_of(settings, settings.port)
    with suppress(httpx2.HTTPError):
        async with httpx2.AsyncClient(timeout=3, trust_env=False) as client:
            # Some other program may have the port, and must not be sent the key or the goal.
            if settings.port and "<title>Antiphon" in (await client.get(url)).text:
                return url
    return None


def _own_settings(settings: Settings, target: str, *, beside_a_server: bool) -> Settings:
    own = settings.for_work().model_copy(update=ALONE | ({"sip_listen": None} if beside_a_server else {}))
    if not goes_by_twilio(target, own):  # which must find us where its tunnel leads
        own = own.model_copy(update={"host": "127.0.0.1", "port": 0, "twilio_account": None})
        Carriers(own, lambda line: False).check(target)  # before the models, which take a while
    elif beside_a_server:
        raise AntiphonError(
            "Twilio leads to the running server, which has its own agent and settings: "
            "leave out the options for them, or stop it"
        )
    return own


@asynccontextmanager
async def _own_server(agent: Agent, settings: Settings) -> AsyncIterator[str]:
    typer.echo("Loading the models. The first run downloads them.", err=True)
    with serving.listen(settings) as listener:
        async with serving.running(agent, settings, listener):
            yield serving.url_of(settings, listener)


class _Terminal:
    def __init__(self, client: httpx2.AsyncClient, aside: bool) -> None:
        self._client, self._aside = client, aside
        self._path = self._question = ""
        self._shown: set[str] = set()
        self._asked, self._connected, self._interrupted = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def run(self, order: dict[str, Any]) -> dict[str, Any]:
        loop, give_up = asyncio.get_running_loop(), signal.getsignal(signal.SIGINT)

        def interrupt(*_: object) -> None:
            signal.signal(signal.SIGINT, give_up)
            loop.call_soon_threadsafe(self._interrupted.set)

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        while (response := await self._client.post("/v1/calls", json=order)).status_code == 503:
            if self._interrupted.is_set() or "warming" not in response.text:
                break
            await asyncio.sleep(1)
        self._path = f"/v1/calls/{_checked(response).json()['id']}"
        if sys.stdin.isatty():
            typer.echo(HELP, err=True)
        helpers = [asyncio.create_task(self._listen()), asyncio.create_task(self._hang_up_when_interrupted())]
        try:
            return await self._follow()
        finally:
            for helper in helpers:
                helper.cancel()

    async def _hang_up_when_interrupted(self) -> None:
        await self._interrupted.wait()
        typer.echo("Hanging up. Ctrl-C again leaves without the result.", err=True)
        await self._tell("hangup")

    async def _follow(self) -> dict[str, Any]:
        """The stream stops short when the call moves to another worker, or the server restarts."""
        failures = 0
        while failures < PATIENCE:
            failures += 1
            with suppress(httpx2.TransportError):
                async with self._client.stream("GET", f"{self._path}/events") as response:
                    if response.is_client_error:
                        await response.aread()
                        _checked(response)
                    async for line in response.aiter_lines():
                        if line.startswith("data:"):
                            failures, update = 0, json.loads(line[5:])
                            if update["type"] == "ended":
                                return {name: value for name, value in update.items() if name != "type"}
                            self._show(update)
            await asyncio.sleep(1)
        raise AntiphonError(f"The server has gone away. When it is back, the result is at {self._path}")

    def _show(self, update: dict[str, Any]) -> None:
        match update:
            case {"type": "caption", "item_id": item_id, "speaker": speaker, "text": text}:
                if not (update["final"] and text) or item_id in self._shown:
                    return
                self._shown.add(item_id)
                line = f"{speaker.title() + ':':6} {text}"
            case {"type": "needs_input", "question_id": question_id, "text": text}:
                self._question = question_id
                self._asked.set()
                line = f"?      {text} (type the answer)"
            case {"type": "question_closed", "question_id": question_id, "how": how}:
                if question_id == self._question:
                    self._asked.clear()
                line = f"[question {how}]"
            case {"type": "scheduled", "at": at}:
                line = f"[{'scheduled' if not update['attempts'] else 'next try'} for {at}]"
            case {"keys": keys}:
                line = f"[pressed {keys}]"
            case _:
                if update["type"] in ("connected", "on_hold"):
                    self._connected.set()
                line = f"[{update.get('answerer', update['type']).replace('_', ' ')}]"
        # The other side's words must not be able to drive the terminal.
        typer.echo("".join(char if char.isprintable() else " " for char in line), err=self._aside)

    async def _listen(self) -> None:
        """A plain line is only ever an answer, so that a code typed too late is not passed on as advice."""
        piped = not sys.stdin.isatty()
        # Not sys.stdin, whose lock a waiting thread would hold while Python exits.
        keyboard = io.FileIO(sys.stdin.fileno(), closefd=False)
        while line := (await in_own_thread(keyboard.readline)).decode(errors="replace"):
            command, _, rest = line.strip().partition(" ")
            if piped and command:  # a script's lines wait for their moment
                await (self._connected if command.startswith("/") else self._asked).wait()
            if command == "/steer":
                await self._tell("steer", text=rest)
            elif command == "/transfer":
                await self._tell("transfer", to=rest or None)
            elif command == "/hangup":
                await self._tell("hangup")
            elif command and not command.startswith("/") and self._asked.is_set():
                if piped:
                    self._asked.clear()
                await self._tell("answer", question_id=self._question, text=line)
            elif command:
                typer.echo(f"That was not sent. {HELP}", err=True)

    async def _tell(self, action: str, **body: str | None) -> None:
        try:
            _checked(await self._client.post(f"{self._path}/{action}", json=body))
        except (AntiphonError, httpx2.HTTPError) as error:
            typer.echo(f"Cannot {action}: {first_line(error)}", err=True)


def _checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    try:
        raise AntiphonError(response.json()["error"]["message"])
    except (ValueError, KeyError, TypeError):
        raise AntiphonError(f"The server answered {response.status_code}") from None
