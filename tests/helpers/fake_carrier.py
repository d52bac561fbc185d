"""A carrier whose lines a test plays by hand, and a dialler on it."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
from app_server import app_server
from fakes import Model, fake_models, sound_of
from line_support import until

from antiphon import Agent
from antiphon.audio.samples import FRAME, FRAME_SECONDS, silence
from antiphon.errors import AntiphonError
from antiphon.phone.dialler import Dialler
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.store import Records
from antiphon.settings import Settings
from antiphon.transport.line import Line, LineEnd

NUMBER = "+15551234567"
BUSY = LineEnd("busy", "busy", 486)
THEY_HUNG_UP = LineEnd("completed", "they_hung_up", 200)


class FakeLine(Line):
    def __init__(self, remote):
        super().__init__("sip", remote)
        self.played_at, self.transfers, self.refuses_transfers = [], [], False
        self._unsent = silence(0)
        self.move_to("ringing")

    def pick_up(self):
        self.move_to("connected")
        self._microphone = asyncio.create_task(self._send())

    def say(self, text):
        self._unsent = np.concatenate([self._unsent, *map(sound_of, text.split())])

    async def _send(self):
        while not self.end:
            frame, self._unsent = self._unsent[:FRAME], self._unsent[FRAME:]
            self.on_audio(np.pad(frame, (0, FRAME - len(frame))))
            await asyncio.sleep(FRAME_SECONDS)

    def play(self, frame):
        if frame.any():
            self.played_at.append(asyncio.get_running_loop().time())

    def flush(self):
        pass

    async def press(self, keys):
        pass

    async def transfer(self, target):
        self.transfers.append((target, asyncio.get_running_loop().time()))
        if self.refuses_transfers:
            raise AntiphonError("The transfer was refused")
        self.finish(LineEnd("completed", "transferred"))

    async def hang_up(self):
        self._hung_up_by("we")


class FakeCarrier:
    twilio = None

    def __init__(self):
        self.lines, self.endings = [], []  # an ending is used at once, and with none the line rings

    def check(self, target):
        pass

    async def dial(self, target, *, ring_for):
        self.lines.append(line := FakeLine(target))
        if self.endings:
            line.finish(self.endings.pop(0))
        return line

    def ring(self, remote="+15550001111"):
        """An incoming call, or None for busy."""
        if not self.on_incoming(line := FakeLine(remote)):
            return None
        line.pick_up()
        return line

    @asynccontextmanager
    async def open(self, settings, on_incoming):
        self.on_incoming = on_incoming
        yield self


def errand_models():
    def respond(request):
        question = request.messages[-1].content
        answers = {"yes or no": "Yes", "only this value": "Friday", "what came of": "It is moved to Friday."}
        return next((answer for cue, answer in answers.items() if cue in question), "say: Fine.")

    return fake_models(Model(respond))


@asynccontextmanager
async def worker(folder, models=None, agent=None, **settings):
    """A dialler with no server around it, so that it can run on the virtual clock."""
    settings = Settings(**{"data_dir": folder, "allowed_destinations": "+1555*"} | settings)
    with Records(settings) as records:
        switchboard = Switchboard(agent or Agent(), settings, lambda call: dialler.follow(call))
        dialler = Dialler(switchboard, records.engine)
        dialler.switchboard = switchboard
        async with switchboard.open(models or errand_models()), dialler.open():
            yield dialler


def ask_owner(call, text="What is the code?"):
    """As the agent would, without the seconds of talk that lead up to it."""
    return call.errand._owner.ask(text, secret=True)


def phone_server(**settings):
    return app_server(errand_models(), **{"allowed_destinations": "+1555*"} | settings)


async def picked_up(server):
    """The one live call, once it has been answered."""
    [call_id] = await until(lambda: list(server.live_calls()), 60)
    live = server.dialler.control_of(call_id)
    live.line.pick_up()
    return live
