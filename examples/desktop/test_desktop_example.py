"""The desktop agent, with a scripted model, a real display and real X applications."""

import asyncio
import io
import os
import re
import shutil
import socket
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path

import pytest
from confinement import MOST_OUTPUT, Editor, Sandbox, Shell
from PIL import Image
from virtual_screen import on_screen, shown_size

from antiphon import ToolError, chat, load_agent
from antiphon.adapters import Delta, Request, ToolCall
from antiphon.testing import ScriptedModel, call

AGENT = Path(__file__).parent / "desktop_agent.py"


def lacking(reason: str) -> None:
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def sandbox(tmp_path: Path) -> Sandbox:
    (tmp_path / "work").mkdir()
    try:
        (sandbox := Sandbox(tmp_path / "work")).check()
    except RuntimeError as error:
        lacking(str(error))
    return sandbox


@pytest.fixture
async def shell(sandbox: Sandbox) -> AsyncIterator[Shell]:
    yield (shell := Shell(sandbox, seconds=20))
    await shell.close()


@pytest.fixture
def desktop(sandbox: Sandbox, monkeypatch: pytest.MonkeyPatch) -> Path:
    for program in "Xvfb", "xdotool", "xedit", "xev":
        if not shutil.which(program):
            lacking(f"{program} is not installed")
    monkeypatch.setenv("DESKTOP_FOLDER", str(sandbox.folder))
    monkeypatch.setenv("DESKTOP_SIZE", "2560x1440")
    return sandbox.folder


class Watcher(ScriptedModel):
    """It keeps the pictures that it is shown."""

    def __init__(self, *steps: ToolCall) -> None:
        super().__init__({"": call("use_computer", request="Do it.")}, jobs={"": [*steps, "It is done."]})
        self.pictures: list[Image.Image] = []

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        if request.conversation.endswith("/steps"):
            self.pictures.append(Image.open(io.BytesIO(request.messages[-1].images[0].data)))
        async for delta in super().stream(request):
            yield delta


def test_a_note_is_typed_and_saved_in_xedit_then_edited(
    desktop: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("DESKTOP_APPS", "xedit -geometry 1200x800+0+0 note.txt")
    model = Watcher(
        call("click", x=300, y=300),
        call("type_text", text="-Buy milk and a loaf of bread.\nCall Ana."),
        call("click", x=27, y=5),  # Save
        call("replace_in_file", path="note.txt", old="milk", new="tea"),
        call("view_file", path="note.txt", from_line=2),
        call("run", command="grep -c tea note.txt"),
    )
    with chat(load_agent(AGENT), model) as caller:
        reply = caller.say("Write my note.")
    assert (desktop / "note.txt").read_text() == "-Buy tea and a loaf of bread.\nCall Ana."
    assert [use.result for use in reply.tool_calls[-2:]] == ["Call Ana.", "1"] and "It is done" in reply.text
    before, after = model.pictures[1:3]
    assert before.size == (1366, 768) and before.tobytes() != after.tobytes()
    assert [before.getpixel(point) for point in ((600, 300), (700, 300))] == [(255, 255, 255), (0, 0, 0)]


def test_the_mouse_and_keys_arrive_at_the_real_point(desktop: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("DESKTOP_APPS", "sh -c 'stdbuf -oL xev -geometry 2560x1440+0+0 >events'")
    model = Watcher(
        call("click", x=683, y=384, button="right"),
        call("drag", x=683, y=384, to_x=0, to_y=192),
        call("scroll", x=683, y=192, direction="down", notches=1),
        call("move", x=1366, y=0),
        call("press", keys="ctrl+s"),
    )
    with chat(load_agent(AGENT), model) as caller:
        assert "outside the picture" in caller.say("Try the mouse.").tool_calls[4].result
    events = (desktop / "events").read_text()
    assert re.findall(r"(?s)Button(\w+) event.*?root:\((.*?)\).*?button (\d)", events) == [
        *[(edge, "1280,720", "3") for edge in ("Press", "Release")],
        *[("Press", "1280,720", "1"), ("Release", "0,360", "1")],
        *[(edge, "1280,360", "5") for edge in ("Press", "Release")],
    ]
    assert re.search(r"state 0x4, keycode \d+ \(keysym 0x73, s\)", events)


def test_the_picture_has_the_nearest_shape_and_is_never_enlarged() -> None:
    sizes = [(1600, 1200), (1920, 1200), (1920, 1080), (800, 600)]
    assert [*map(shown_size, sizes)] == [(1024, 768), (1280, 800), (1366, 768), (800, 600)]
    assert on_screen(1365, 767, (2560, 1440)) == (2558, 1438)


async def test_the_shell_persists_through_mistakes_and_long_output(shell: Shell) -> None:
    await shell.run("mkdir a; cd a; drink=tea; cat")
    assert (await shell.run("echo 'unclosed")).endswith("Exit status 2.")
    long = await shell.run("seq 100000")
    assert long.startswith("(The start is cut off.)") and long.endswith("100000")
    assert len(long) < MOST_OUTPUT + 100
    assert await shell.run("echo $PWD $drink") == "/work/a tea"
    with pytest.raises(ToolError, match="exited"):
        await shell.run("exit")
    assert await shell.run("pwd") == "/work"


@pytest.mark.parametrize("stopped", [False, True])
async def test_a_time_limit_or_a_stop_ends_all_that_a_command_started(
    sandbox: Sandbox, stopped: bool
) -> None:
    shell, ticks = Shell(sandbox, seconds=20 if stopped else 0.5), sandbox.folder / "ticks"
    running = asyncio.create_task(shell.run("while sleep 0.01; do echo >>ticks; done & yes"))
    while not (ticks.exists() or running.done()):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    if stopped:
        running.cancel()
    with pytest.raises(asyncio.CancelledError if stopped else ToolError):
        await running
    ticks.unlink(missing_ok=True)
    await asyncio.sleep(0.1)
    assert not ticks.exists()


async def test_the_shell_has_no_network_and_none_of_the_hosts_files_or_keys(
    shell: Shell, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MADE_UP_KEY", "private")
    (outside := tmp_path / "outside.txt").write_text("private")
    assert "private" not in await shell.run(f"cat {outside} ../outside.txt; env")
    assert await shell.run("for each in / /usr /etc /work; do test -w $each && echo $each; done") == "/work"
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert "refused" in await shell.run(f"(echo >/dev/tcp/127.0.0.1/{ours.getsockname()[1]})")


async def test_the_editor_changes_one_match_in_the_work_folder(sandbox: Sandbox, tmp_path: Path) -> None:
    editor = Editor(sandbox)
    await editor.create("a b/list.txt", "tea, tea and jam\r\n")
    await editor.replace("a b/list.txt", "jam", "$honey")
    for old, problem in ("tea", "more than once"), ("milk", "not there"):
        with pytest.raises(ToolError, match=problem):
            await editor.replace("a b/list.txt", old, "")
    with pytest.raises(ToolError, match="existing"):
        await editor.create("a b/list.txt", "")
    assert await editor.read("a b/list.txt") == "tea, tea and $honey\r\n"
    (outside := tmp_path / "outside.txt").write_text("private")
    (sandbox.folder / "link").symlink_to(outside)
    for path in "link", "../outside.txt", str(outside):
        with pytest.raises(ToolError, match="outside the work folder"):
            await editor.replace(path, "private", "")


@pytest.mark.parametrize("installed", [False, True])
def test_it_refuses_to_start_unless_bubblewrap_works(
    installed: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    if installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / "bwrap").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DESKTOP_FOLDER", str(tmp_path))
    with pytest.raises(Exception, match="nothing is run without it"):
        load_agent(AGENT)
