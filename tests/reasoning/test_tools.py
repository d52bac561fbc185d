"""Tools on the real clock: plain functions, MCP servers, the agent's hooks and the clinic example."""

import asyncio
import socket
import sys
import threading
from contextlib import asynccontextmanager
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import shop_server
import uvicorn
from fakes import fake_models, phone

from antiphon import Agent, CallInfo, MCPServer, ToolContext, tool
from antiphon.agent import load_agent
from antiphon.errors import AntiphonError
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.reasoning.mcp_tools import open_tools
from antiphon.reasoning.read_back import read_back
from antiphon.reasoning.tasks import Tasks

CALENDAR = Calendar(date.today(), load_lexicon("en"))


class Bench:
    """Tasks with no call around them."""

    def __init__(self, tools):
        self.tools, self.changed = {entry.name: entry for entry in tools}, asyncio.Event()
        self.tasks = Tasks(
            SimpleNamespace(info=CallInfo("call", "test"), telephone=None, recorded=lambda: asyncio.sleep(0)),
            "seed",
            on_change=lambda task: self.changed.set(),
            on_news=None,
            hang_up=None,
        )

    def add(self, name, /, **arguments):
        return self.tasks.add(self.tools[name], self.tools[name].validate(arguments, CALENDAR))

    async def run(self, name, /, **arguments):
        task = self.add(name, **arguments)
        self.tasks.start(task)
        await self.until(task.finished.is_set)
        return task

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                self.changed.clear()
                await self.changed.wait()


async def test_a_plain_function_reports_progress_and_sees_its_cancellation():
    saw = threading.Event()

    @tool
    def crunch(context: ToolContext) -> None:
        context.progress(0.5, "half")
        if context.cancelled.wait(60):
            saw.set()

    bench = Bench([crunch])
    task = bench.add("crunch")
    await bench.until(lambda: task.progress == 0.5)
    assert bench.tasks.cancel(task) and await asyncio.to_thread(saw.wait, 60)


async def test_a_plain_write_cannot_be_stopped_and_gets_its_real_outcome():
    go = threading.Event()

    @tool(confirm=True)
    def write() -> str:
        go.wait(60)
        return "Written."

    bench = Bench([write])
    task = bench.add("write")
    bench.tasks.start(task)
    assert not bench.tasks.cancel(task)
    go.set()
    bench.tasks.break_off()
    await bench.tasks.settle()
    assert (task.status, task.message) == ("done", "Written.")


@pytest.mark.parametrize("error", [KeyError, SystemExit, StopIteration])
async def test_a_plain_function_may_raise_anything(error):
    @tool(timeout=None)
    def broken() -> None:
        raise error

    assert (await Bench([broken]).run("broken")).status == "failed"


def test_a_bad_tool_is_refused_when_it_is_defined():
    def untyped(day): ...
    def typed(day: date): ...

    with pytest.raises(AntiphonError, match="needs a type"):
        tool(untyped)
    with pytest.raises(AntiphonError, match="no parameter 'time'"):
        tool(confirm="At {time}?")(typed)
    with pytest.raises(AntiphonError, match="put @tool above it"):
        Agent(tools=[typed])


def test_a_read_back_can_format_its_arguments():
    @tool(confirm="{day:%d/%m} of {day.year} for {price:.2f}?")
    def book(day: date, price: float): ...

    assert read_back(book, {"day": date(2031, 3, 7), "price": 5}, CALENDAR) == "07/03 of 2031 for 5.00?"


@asynccontextmanager
async def shop(transport):
    if transport == "stdio":
        yield [sys.executable, shop_server.__file__]
        return
    server = uvicorn.Server(uvicorn.Config(shop_server.make_server().streamable_http_app(), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await serving


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_an_mcp_server(transport):
    async with shop(transport) as target, open_tools([MCPServer(target)]) as tools:
        bench = Bench(tools)
        assert [entry.name for entry in tools if entry.confirm] == ["order"]
        assert bench.add("order", item="unasked").status == "awaiting_consent"
        with pytest.raises(ValueError, match="required"):
            bench.add("order")
        assert (await bench.run("order", item="tea")).message == "Ordered tea."
        assert (await bench.run("order", item="moon")).status == "failed"
        counting = bench.add("count_stock")
        await bench.until(lambda: (counting.progress, counting.message) == (0.25, "counting"))
        assert bench.tasks.cancel(counting)
        async with asyncio.timeout(30):
            while (log := (await bench.run("history")).message) == "tea":  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        assert log == "tea,stopped"


async def test_an_agent_can_waive_consent_for_an_mcp_tool():
    async with shop("http") as url, open_tools([MCPServer(url, without_consent=["order"])]) as tools:
        assert len(tools) == 4 and not any(entry.confirm for entry in tools)


@pytest.mark.parametrize("command", ["no-such-program", [sys.executable, "-c", "pass"], ""])
async def test_an_mcp_server_that_will_not_start_is_one_line(command):
    with pytest.raises(AntiphonError, match="Cannot use the MCP server"):
        async with open_tools([MCPServer(command)]):
            pass


async def test_each_call_gets_its_agent_and_its_end_is_reported():
    ended = []

    async def save(call):
        ended.append((call.transcript, call.end_reason))

    agent = Agent(
        for_call=lambda call: Agent(greeting=f"Hi {call.transport}."), on_end=lambda call: save(call)
    )
    async with phone(fake_models(), agent) as caller:
        await caller.hear_reply()
    assert ended == [([("agent", "Hi test.")], "caller_left")]


@pytest.mark.parametrize(
    ("for_call", "why"), [(lambda call: 1 / 0, "division"), (lambda call: None, "not an Agent")]
)
async def test_a_broken_for_call_refuses_the_call(for_call, why):
    with pytest.raises(AntiphonError, match=why):
        async with phone(agent=Agent(for_call=for_call)):
            pass


async def test_a_broken_on_end_is_only_logged(caplog):
    async with phone(agent=Agent(on_end=lambda call: 1 / 0)):
        pass
    assert "on_end failed" in caplog.text


async def test_the_clinic(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINIC_DB", str(tmp_path / "clinic.db"))
    monkeypatch.setattr(sys, "path", sys.path[:])
    bench = Bench(load_agent(Path(__file__).parents[2] / "examples" / "clinic.py").tools)
    visit = {"day": "Tuesday", "time": "three o'clock", "name": "Mia Wong"}
    booked = await bench.run("book", **visit)
    assert booked.message.endswith("at 3 pm.")
    assert "3 pm" not in (await bench.run("find_slots", day="Tuesday")).message
    assert "at 3 pm" in (await bench.run("find_appointments", name="mia wong")).message
    for time in "7", "9 pm":
        with pytest.raises(ValueError, match="appointments start at"):
            await bench.run("book", **visit | {"time": time})
    refusals = [
        ({"name": "Sam"}, "taken"),
        ({"day": "Sunday"}, "can't see"),
    ]
    for change, why in [*refusals, ({"day": str(date.today() - timedelta(7))}, "can't see")]:
        assert why in (await bench.run("book", **visit | change)).for_caller
    for status in ("done", "failed"):
        assert (await bench.run("cancel_appointment", day="Tuesday", name="Mia Wong")).status == status
    again = await bench.run("book", **visit)
    assert again.status == "done" and again.key != booked.key
