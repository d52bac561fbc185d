"""An MCP server for the tests. Run as a program, it speaks stdio."""

import asyncio

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import ToolAnnotations

READ_ONLY = ToolAnnotations(read_only_hint=True)


def make_server():
    server, log = MCPServer("shop", log_level="CRITICAL"), []

    @server.tool(annotations=READ_ONLY)
    async def history() -> str:
        return ",".join(log)

    @server.tool()
    async def order(item: str) -> str:
        if item == "moon":
            raise ValueError("not for sale")
        log.append(item)
        return f"Ordered {item}."

    @server.tool(annotations=READ_ONLY)
    async def count_stock(context: Context) -> str:
        try:
            await context.report_progress(1, 4, "counting")
            await asyncio.sleep(100)
        finally:
            log.append("stopped")
        return "Counted."

    @server.tool(annotations=READ_ONLY)
    async def photo() -> Image:
        return Image(data=b"a shelf", format="png")

    return server


if __name__ == "__main__":
    make_server().run()
