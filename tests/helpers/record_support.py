"""A PostgreSQL server, workers in processes of their own, and a caller who types."""

import asyncio
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import psycopg
import websockets
from app_server import KEY, next_event
from fakes import Phone, fake_models
from support import environment, need

from antiphon import Agent
from antiphon.audio.samples import RATE
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.index import index
from antiphon.records.schema import call_events, calls
from antiphon.records.store import Records
from antiphon.settings import Settings

PASSWORD = "an-unusual-password"
AUTHORISED = {"Authorization": f"Bearer {KEY}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(PASSWORD)
        options = ("--no-sync", "-U", "antiphon", "-A", "password", "--pwfile", "password")
        assert self._run("initdb", *options).wait() == 0

    def _run(self, program, *arguments):
        path = need(max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=program))
        return subprocess.Popen([path, "-D", "data", *arguments], cwd=self._folder, user=self._user)

    def start(self):
        place = ("-h", "127.0.0.1", "-p", str(self.port), "-k", self._folder)
        self._server = self._run("postgres", "-F", *place, "-c", "timezone=Asia/Tokyo")
        while self._server.poll() is None:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url("postgres")).close()
            time.sleep(0.05)
        raise AssertionError("PostgreSQL did not start")

    def stop(self):
        self._server.send_signal(signal.SIGQUIT)  # as if it had crashed
        self._server.wait()

    def url(self, name):
        return f"postgresql://antiphon:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@asynccontextmanager
async def child(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, **options)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


def worker(folder, program="fake_worker.py", **settings):
    """The server on fake models. It prints its URL when it is ready."""
    variables = {f"ANTIPHON_{name.upper()}": str(value) for name, value in settings.items()}
    path = str(Path(__file__).parent)
    env = environment(folder, PYTHONPATH=path, ANTIPHON_PORT="0", ANTIPHON_API_KEY=KEY, **variables)
    script = Path(__file__).with_name(program)
    return child(sys.executable, script, env=env, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


async def url_of(process):
    url = await asyncio.wait_for(process.stdout.readline(), 90)
    assert url, (await process.stderr.read()).decode()
    return url.decode().strip()


class Typist:
    def __init__(self, connection):
        self.connection, self.id = connection, None

    async def next(self, kind):
        return await next_event(self.connection, kind)

    async def hear(self, words):
        while words not in (await self.next("response.output_audio_transcript.done"))["transcript"]:
            pass
        await self.next("response.done")

    async def ask(self, text, answer):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self.connection.send(json.dumps({"type": "conversation.item.create", "item": item}))
        await self.connection.send(json.dumps({"type": "response.create"}))
        await self.hear(answer)


@asynccontextmanager
async def typist(url):
    address = url.replace("http", "ws", 1) + "/v1/realtime?antiphon=1"
    async with websockets.connect(address, proxy=None, additional_headers=AUTHORISED, max_queue=None) as line:
        caller = Typist(line)
        caller.id = (await caller.next("session.created"))["session"]["id"]
        yield caller


async def eventually(ask, is_so=bool):
    async with asyncio.timeout(30):
        while not is_so(answer := await ask()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return answer


async def record_of(http, call_id, is_so):
    async def ask():
        return (await http.get(f"/v1/calls/{call_id}")).json()

    return await eventually(ask, lambda record: "events" in record and is_so(record))


def data_of(record, *kinds):
    return [event["data"] for event in record["events"] if event["kind"] in kinds]


def words_of(record):
    return [
        data.get("text", data.get("heard")).strip() for data in data_of(record, "caller", "typed", "agent")
    ]


@asynccontextmanager
async def recorded_call(agent=None, models=None, **settings):
    settings = Settings(**settings)
    with Records(settings) as records:
        switchboard = Switchboard(agent or Agent(), settings, records.follow)
        caller, records.live = Phone(models or fake_models()), switchboard.calls
        async with switchboard.open(caller.models), switchboard.answer(caller.call):
            caller.call.tasks.create_task(caller.microphone())
            caller.records = records
            yield caller
        assert caller.call.info.end_reason != "error"


def opened(**settings):
    return Records(Settings(**settings))


def channels(records):
    size, pieces = records.recording("last")
    data = b"".join(pieces)
    with wave.open(io.BytesIO(data)) as file:
        assert (len(data), file.getnchannels(), file.getframerate()) == (size, 2, RATE)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, 2).T


def sounds(channel, since, until):
    return bool(channel[round(since * RATE) : round(until * RATE)].any())


def keep_call(records, call_id, started, *events, transport="webrtc", number=None):
    """Stores a past call. An event is the caller's words, or a kind and its data."""
    events = [("caller", {"item_id": "i", "text": e}) if isinstance(e, str) else e for e in events]
    events += [("ended", {"reason": "caller_left"})] * ("ended" not in dict(events))
    with records.engine.begin() as database:
        database.execute(
            calls.insert().values(id=call_id, started=started, transport=transport, number=number)
        )
        for at, (kind, data) in enumerate(events):
            database.execute(call_events.insert().values(call_id=call_id, kind=kind, data={"at": at} | data))
        index(database, call_id)


def gap(ms):
    return "trace", {"turn": 1, "gap_ms": ms, "spans": [], "overlaps": []}
