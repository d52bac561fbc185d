"""The tools of an MCP server, through the official SDK."""

import asyncio
import logging
import shlex
from base64 import b64decode
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from antiphon.errors import AntiphonError, first_line
from antiphon.images import Image
from antiphon.language.days import Calendar
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.tools import Arguments, BadArguments, Tool, ToolContext, ToolError

log = logging.getLogger(__name__)

CONNECT_TIMEOUT, CLOSE_TIMEOUT = 60, 10
PROBE_EVERY, PROBE_TIMEOUT = 3.0, 30.0
SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 4.0  # between attempts to connect
UNREACHABLE = "That service can't be reached just now."


@dataclass(frozen=True)
class MCPServer:
    """An MCP server, by its URL or its command. Every tool not marked read-only needs consent."""

    target: str | Sequence[str]
    headers: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)
    env: Mapping[str, str] | None = field(default=None, kw_only=True, repr=False)
    without_consent: Collection[str] = field(default=(), kw_only=True)
    timeout: float = field(default=30, kw_only=True)


@asynccontextmanager
async def open_tools(listed: Sequence[Tool | MCPServer]) -> AsyncIterator[list[Tool]]:
    """An agent's tools, with each MCP server connected and replaced by what it offers."""
    tools = [entry for entry in listed if isinstance(entry, Tool)]
    async with AsyncExitStack() as exits:
        for server in (entry for entry in listed if isinstance(entry, MCPServer)):
            connection = _Connection(server)
            exits.push_async_callback(connection.close)
            try:
                tools += [_tool(server, connection, offered) for offered in await connection.offered]
            except Exception as error:
                raise AntiphonError(
                    f"Cannot use the MCP server {server.target}: {first_line(error)}"
                ) from None
        names = [tool.name for tool in tools]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise AntiphonError(f"Two tools are named {twice!r}")
        yield tools


class _Connection:
    """Held in a task of its own, because the SDK cancels the task that holds a connection which breaks."""

    def __init__(self, server: MCPServer) -> None:
        self.offered: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self.is_up = False
        self._server = server
        self._client: Any = None
        self._names = ""  # for the log, since a URL or a command may hold a key
        self._in_flight = 0
        self._doubted = asyncio.Event()
        self._closing = False
        self._owner = asyncio.create_task(self._keep())

    async def close(self) -> None:
        self._closing = True  # the SDK may turn the cancellation into an error
        self._owner.cancel()
        await asyncio.wait([self._owner])

    async def call(self, name: str, arguments: Arguments, *, read_only: bool, **options: Any) -> Any:
        """Raises ToolError only if nothing can have been changed. No request is sent twice."""
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        if not self.is_up:
            raise ToolError(UNREACHABLE)
        client, written = self._client, False
        self._in_flight += 1
        try:
            if not read_only:
                # The SDK's error is the same whether or not a request left, so a harmless one goes first.
                await _probe(client, self._server.timeout and self._server.timeout / 2)
                written = True
            return await client.call_tool(name, arguments, **options)
        except Exception as error:
            self._doubted.set()
            if written or (read_only and not isinstance(error, ConnectionClosedError | SessionNotFoundError)):
                raise
            raise ToolError(UNREACHABLE) from None
        finally:
            self._in_flight -= 1

    async def _keep(self) -> None:
        pause = SHORTEST_PAUSE
        while not self._closing:
            try:
                async with asyncio.timeout(None) as teardown, AsyncExitStack() as exits:
                    try:
                        await self._connect(exits)
                        pause = SHORTEST_PAUSE
                        await self._watch()
                    finally:
                        self.is_up = False
                        teardown.reschedule(asyncio.get_running_loop().time() + CLOSE_TIMEOUT)
            except Exception as error:
                if not self.offered.done():
                    return self.offered.set_exception(error)
                log.info("No connection to the MCP server of %s: %s", self._names, type(error).__name__)
            if not self._closing:
                await asyncio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)

    async def _connect(self, exits: AsyncExitStack) -> None:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            client = await _open_client(self._server, exits)
            offered = (page := await client.list_tools()).tools
            while page.next_cursor:
                offered += (page := await client.list_tools(cursor=page.next_cursor)).tools
        self._client, self.is_up = client, True
        if not self.offered.done():
            self._names = ", ".join(listed.name for listed in offered)
            self.offered.set_result(offered)

    async def _watch(self) -> None:
        """Returns once the server does not answer, and no request is left that closing would cut off."""
        while self.is_up or self._in_flight:
            with suppress(TimeoutError):
                async with asyncio.timeout(PROBE_EVERY):
                    await self._doubted.wait()
            self._doubted.clear()
            try:
                await _probe(self._client, PROBE_TIMEOUT)
                self.is_up = True
            except Exception as error:
                if self.is_up:
                    log.warning("The MCP server of %s does not answer: %s", self._names, type(error).__name__)
                self.is_up = False


async def _probe(client: Any, timeout: float) -> None:
    async with asyncio.timeout(timeout):
        await client.list_tools(cache_mode="bypass")  # the current protocol has no ping


async def _open_client(server: MCPServer, exits: AsyncExitStack) -> Any:
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    target: Any = server.target
    if isinstance(target, str) and target.startswith(("http://", "https://")):
        http = await asyncio.to_thread(  # it reads certificates from disk
            httpx2.AsyncClient, headers=dict(server.headers), timeout=httpx2.Timeout(30, read=None)
        )
        await exits.enter_async_context(http)
        target = streamable_http_client(target, http_client=http, keep_open_on_network_error=True)
    else:
        command, *arguments = shlex.split(target) if isinstance(target, str) else target
        env = None if server.env is None else dict(server.env)
        target = mcp.StdioServerParameters(command=command, args=arguments, env=env)
    return await exits.enter_async_context(mcp.Client(target))


def _tool(server: MCPServer, connection: _Connection, listed: Any) -> Tool:
    import jsonschema

    def validate(arguments: Arguments, _: Calendar) -> Arguments:
        """Checked here too, so that a caller is never asked to confirm what the server would refuse."""
        try:
            jsonschema.validate(arguments, listed.input_schema)
        except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
            if isinstance(error, jsonschema.ValidationError) and error.path:
                raise BadArguments({str(error.path[0]): error.message}) from None
            raise ValueError(error.message) from None
        return arguments

    async def run(arguments: Arguments, context: ToolContext) -> Any:
        async def progress(done: float, total: float | None, message: str | None) -> None:
            context.progress(done / total if total else None, message or "")

        result = await connection.call(
            listed.name,
            arguments,
            read_only=read_only,
            progress_callback=progress,
            meta={"idempotency_key": context.idempotency_key},
        )
        text = "\n".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise RuntimeError(text)
        images = [Image(b64decode(b.data), b.mime_type) for b in result.content if b.type == "image"]
        words = text or result.structured_content
        return [*filter(None, [words]), *images] if images else words

    read_only = bool(listed.annotations and listed.annotations.read_only_hint)
    return Tool(
        spec=ToolSpec(listed.name, listed.description or listed.name, listed.input_schema),
        validate=validate,
        run=run,
        confirm=not read_only and listed.name not in server.without_consent,
        timeout=server.timeout,
        is_up=lambda: connection.is_up,
    )
