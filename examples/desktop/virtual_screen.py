"""An X display of the agent's own, at the size that the model sees."""

import asyncio
import io
import secrets
import struct
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from confinement import Sandbox, end
from PIL import Image

from antiphon import ToolError

Size = tuple[int, int]
MODEL_SIZES = [(1024, 768), (1280, 800), (1366, 768)]  # what vision models point most accurately in
TO_APPEAR = 10  # seconds


def shown_size(real: Size) -> Size:
    nearest = min(MODEL_SIZES, key=lambda size: abs(size[0] / size[1] - real[0] / real[1]))
    return nearest if nearest[0] < real[0] else real


def on_screen(x: int, y: int, real: Size) -> Size:
    width, height = shown_size(real)
    if not (0 <= x < width and 0 <= y < height):
        raise ToolError(f"That is outside the picture, which is {width} by {height}.")
    return round(x * real[0] / width), round(y * real[1] / height)


def authority() -> bytes:
    """An Xauthority entry for any host and display. Without one, every local user could connect."""
    fields = b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16)
    return b"\xff\xff" + b"".join(struct.pack(">H", len(field)) + field for field in fields)


async def shut_down(server: Process) -> None:
    if server.returncode is None:
        server.terminate()  # a kill would leave its socket behind
    await server.communicate()


class Screen:
    def __init__(self, folder: Path, size: Size) -> None:
        self._folder, self.size = folder, size
        self._exits = AsyncExitStack()

    async def open(self, applications: Sequence[Sequence[str]]) -> None:
        self._own = Path(self._exits.enter_context(tempfile.TemporaryDirectory()))
        (cookie := self._own / "cookie").write_bytes(authority())
        server = await asyncio.create_subprocess_exec(
            *("Xvfb", "-displayfd", "1", "-screen", "0", "{}x{}x24".format(*self.size), "-noreset"),
            *("-nolisten", "tcp", "-auth", cookie, "-fbdir", self._own),
            stdout=PIPE,
            stderr=DEVNULL,
        )
        self._exits.push_async_callback(shut_down, server)
        assert server.stdout
        if not (number := (await server.stdout.readline()).decode().strip()):
            raise ToolError("The display did not start.")
        # An application can save files and run commands, so it is confined as the shell is.
        socket = f"/tmp/.X11-unix/X{number}"
        self._sandbox = Sandbox(
            self._folder,
            *("--ro-bind", socket, socket, "--setenv", "DISPLAY", f":{number}"),
            *("--ro-bind", str(cookie), "/tmp/cookie", "--setenv", "XAUTHORITY", "/tmp/cookie"),
        )
        for command in applications:
            self._exits.push_async_callback(end, await self._sandbox.launch(*command))
        try:
            async with asyncio.timeout(TO_APPEAR):
                if applications:
                    await self.xdotool("search", "--sync", "--onlyvisible", "--name", ".")
        except TimeoutError:
            raise ToolError("No application has opened a window.") from None

    async def close(self) -> None:
        await self._exits.aclose()

    async def xdotool(self, *arguments: object) -> str:
        """Returns its warnings, such as for a key that does not exist."""
        return (await self._sandbox.run("xdotool", *map(str, arguments))).decode(errors="replace")

    def move_to(self, x: int, y: int) -> list[object]:
        """As xdotool's arguments."""
        return ["mousemove", *on_screen(x, y, self.size)]

    def screenshot(self) -> bytes:
        dump = (self._own / "Xvfb_screen0").read_bytes()  # in XWD format
        header = struct.unpack_from(">25I", dump)
        start, stride = header[0] + 12 * header[19], header[12]  # the pixels follow the colour table
        picture = Image.frombytes("RGB", self.size, dump[start:], "raw", "BGRX", stride)
        picture.resize(shown_size(self.size), Image.Resampling.LANCZOS).save(saved := io.BytesIO(), "PNG")
        return saved.getvalue()
