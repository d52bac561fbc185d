"""The tools of an MCP server, through the official SDK."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from antiphon.errors import AntiphonError, first_line
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.days import Calendar
from antiphon.reasoning.tools import Arguments, Tool, ToolContext

CONNECT_TIMEOUT = 60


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
    # Closed by hand: an exception passing through the SDK would come out wrapped in a group.
    exits = AsyncExitStack()
    try:
        for server in (entry for entry in listed if isinstance(entry, MCPServer)):
            try:
                async with asyncio.timeout(CONNECT_TIMEOUT):
                    tools += await _connect(server, exits)
            except Exception as error:
                raise AntiphonError(
                    f"Cannot use the MCP server {server.target}: {first_line(error)}"
                ) from None
        names = [tool.name for tool in tools]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise AntiphonError(f"Two tools are named {twice!r}")
        yield tools
    finally:
        await exits.aclose()


async def _connect(server: MCPServer, exits: AsyncExitStack) -> list[Tool]:
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    target: Any = server.target
    if isinstance(target, str) and target.startswith(("http://", "https://")):
        http = httpx2.AsyncClient(headers=dict(server.headers), timeout=httpx2.Timeout(30, read=None))
        target = streamable_http_client(target, http_client=await exits.enter_async_context(http))
    else:
        command, *arguments = shlex.split(target) if isinstance(target, str) else target
        env = None if server.env is None else dict(server.env)
        target = mcp.StdioServerParameters(command=command, args=arguments, env=env)
    client = await exits.enter_async_context(mcp.Client(target))
    tools, cursor = [], None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += [_tool(server, client, listed) for listed in page.tools]
        if not (cursor := page.next_cursor):
            return tools


def _tool(server: MCPServer, client: Any, listed: Any) -> Tool:
    import jsonschema

    def validate(arguments: Arguments, _: Calendar) -> Arguments:
        """Checked here too, so that a caller is never asked to confirm what the server would refuse."""
        try:
            jsonschema.validate(arguments, listed.input_schema)
        except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
            raise ValueError(error.message) from None
        return arguments

    async def run(arguments: Arguments, context: ToolContext) -> Any:
        async def progress(done: float, total: float | None, message: str | None) -> None:
            context.progress(done / total if total else None, message or "")

        result = await client.call_tool(
            listed.name,
            arguments,
            progress_callback=progress,
            meta={"idempotency_key": context.idempotency_key},
        )
        text = "\n".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise RuntimeError(text)
        return text or result.structured_content

    read_only = listed.annotations and listed.annotations.read_only_hint
    return Tool(
        spec=ToolSpec(listed.name, listed.description or listed.name, listed.input_schema),
        validate=validate,
        run=run,
        confirm=not read_only and listed.name not in server.without_consent,
        timeout=server.timeout,
    )
