"""An agent elsewhere as the reasoner."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx2
import pytest
from fakes import Model, fake_models, phone
from fastapi import FastAPI
from scripted import ACK, hear, routing

from antiphon.events import BackEndOpened
from antiphon.models.protocols import ModelError, Question
from antiphon.server.app import REFUSALS
from antiphon.server.switchboard_routes import switchboard_routes

pytestmark = pytest.mark.looptime(noop_cycles=0)


class Remote:
    def __init__(self, question=None, seconds=1, breaks=False):
        self.question, self.seconds, self.breaks = question, seconds, breaks
        self.turns, self.answers, self.open = [], [], 0
        self.given, self.is_down = [], False

    async def run(self, turn):
        self.earlier = [(message.role, message.content) for message in turn.earlier]
        self.turns.append(turn.text)
        self.given.append(turn)
        if self.is_down:
            raise ModelError("it cannot be reached")
        turn.taken(turn.session_id or f"session {len(self.turns)}")
        self.open += 1
        try:
            await asyncio.sleep(self.seconds)
            if self.question and len(self.turns) == 1:
                self.answers.append(await turn.ask(self.question))
            if self.breaks:
                raise ModelError("the stream ended")
            yield "It is over."
        finally:
            self.open -= 1


@asynccontextmanager
async def asking(remote, **others):
    agents = {"first": remote, **others}
    async with phone(fake_models(Model(routing("task")), remote_agents=agents)) as caller:
        await caller.say("Tidy my files.")
        await hear(caller, ACK)
        yield caller


@pytest.mark.parametrize(("said", "answer"), [("Yes.", "yes"), ("No.", "no"), ("Yes but later.", "no")])
async def test_an_approval_follows_the_consent_rules(said, answer):
    remote = Remote(Question("Delete <think> everything?", approval=True))
    async with asking(remote) as caller:
        await hear(caller, "everything?")
        await asyncio.sleep(0.2)
        await caller.say(said)
        await hear(caller, "It is over.")
    assert remote.answers == [answer]


async def test_a_run_that_breaks_after_approval_is_in_doubt():
    async with asking(Remote(Question("Delete them?", approval=True), breaks=True)) as caller:
        await hear(caller, "Delete them?")
        caller.type("yes")
        await asyncio.sleep(6)
    assert "can't tell whether" in caller.replies[-1]


async def test_a_clarification_takes_only_a_turn_that_came_after_it():
    remote = Remote(Question("Which folder?", approval=False), seconds=2)
    async with asking(remote) as caller:
        await caller.say("And then water all of my plants.")
        await hear(caller, "Which folder?")
        await caller.say("The photos.")
        await caller.until(lambda: len(remote.turns) == 2)
    assert remote.answers == ["The photos."] and "plants" in remote.turns[1] and "Tidy" not in remote.turns[1]


async def test_cancelling_closes_the_run():
    remote = Remote(seconds=100)
    async with asking(remote) as caller:
        assert remote.open == 1
        await caller.say("Cancel that.")
        await hear(caller, "stopped that")
        assert remote.open == 0


async def test_earlier_turns_stay_with_their_call():
    remote = Remote()
    for _ in "ab":
        async with asking(remote) as caller:
            await hear(caller, "It is over.")
            assert remote.earlier == []
            await caller.say("And my mail.")
            await hear(caller, "It is over.")
            assert remote.earlier == [("user", remote.turns[-2]), ("assistant", "It is over.")]


async def switch(caller, name, call_id=None):
    app = FastAPI(exception_handlers=REFUSALS)
    app.include_router(switchboard_routes(SimpleNamespace(calls={caller.call.id: caller.call})))
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test") as http:
        return await http.post(f"/v1/calls/{call_id or caller.call.id}/reasoner", json={"name": name})


async def test_a_back_end_is_sent_what_it_missed_once():
    first, second = Remote(), Remote()
    async with asking(first, second=second) as caller:
        assert (await switch(caller, "second:")).json() == {"name": "second"}
        await hear(caller, "It is over.")  # from the first, which had begun
        for name, words in ("second", "Sort my mail."), ("second", "Feed the cat."), ("first", "Go on."):
            await switch(caller, name)
            await caller.say(words)
            await hear(caller, "It is over.")
    assert [turn.missed for turn in second.given] == [
        f"caller: Tidy my files.\nagent: {ACK}\nagent: It is over.",
        "",
    ]
    began, resumed = first.given
    assert not began.missed and resumed.missed.startswith("caller: Sort my mail.")
    assert "cat" in resumed.missed and "Go on" not in resumed.missed
    assert (began.session_id, began.title, began.is_briefed) == ("", "Antiphon: Tidy my files.", False)
    assert (resumed.session_id, resumed.title, resumed.is_briefed) == ("session 1", "", True)
    opened = [(event.name, event.session_id) for event in caller.all(BackEndOpened)]
    assert opened == [("first", "session 1"), ("second", "session 1")]


async def test_a_transcript_that_never_arrived_is_sent_again():
    async with asking(Remote(), second=(second := Remote())) as caller:
        await hear(caller, "It is over.")
        await switch(caller, "second")
        for second.is_down in True, False:
            await caller.say("Sort my mail.")
            await asyncio.sleep(8)
    assert ["Tidy" in turn.missed for turn in second.given] == [True, True]


async def test_a_switch_that_cannot_be_made_is_refused():
    async with asking(Remote(), second=Remote()) as caller:
        refused = await switch(caller, "third")
        assert refused.status_code == 400 and "use first or second" in refused.text
        assert (await switch(caller, None)).status_code == 400
        assert (await switch(caller, "second", "call_over")).status_code == 404
    async with phone() as caller:
        assert "not a back end" in (await switch(caller, "first")).text
