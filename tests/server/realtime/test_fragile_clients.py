"""Pipecat's client stops reading at most errors, and LiveKit's drops audio that was never announced."""

import asyncio

import pytest
from fakes import Model, Phone, fake_models, phone
from test_realtime_protocol import add, errors

from antiphon.events import ItemWithdrawn
from antiphon.models.protocols import ModelError

pytestmark = pytest.mark.looptime
SURVIVED = {
    "response_cancel_not_active",
    "conversation_already_has_active_response",
    "item_retrieve_invalid_item_id",
}


@pytest.fixture(autouse=True)
def as_a_stock_client(monkeypatch):
    begin = Phone.__init__
    monkeypatch.setattr(Phone, "__init__", lambda self, *arguments: begin(self, *arguments, antiphon="0"))


async def test_nothing_that_a_call_outlives_is_an_error_that_pipecat_dies_of(caplog):
    async with phone(fake_models(Model([ModelError("hiccup")]))) as caller:
        caller.send(type="session.update", session={"type": "realtime", "prompt": {"id": "p"}})
        caller.send(type="conversation.item.retrieve", item_id="gone")
        add(caller, "user", "Hello", id="ours")
        caller.call.publish(ItemWithdrawn(caller.now, "ours"))
        caller.send(type="conversation.item.delete", item_id="ours")
        caller.send(type="conversation.item.truncate", item_id="ours", content_index=0, audio_end_ms=0)
        caller.type("Hi")
        await caller.hear_reply()
    assert {*errors(caller)} == {
        "item_retrieve_invalid_item_id"
    } <= SURVIVED and "session.prompt" in caplog.text
    assert "hiccup" in caller.sent("response.done")[0]["response"]["status_details"]["error"]["message"]


async def test_a_call_that_fails_for_good_says_why():
    async with phone(fake_models(Model([ModelError("it is gone")]))) as caller:
        caller.type("Hi")
        await caller.hear_reply()
        caller.call.end("upstream_failed")
    assert "it is gone" in caller.sent("error")[0]["error"]["message"]


async def test_a_murmur_has_a_response_of_its_own_and_joins_no_conversation():
    async with phone(backchannels=True) as caller:
        await caller.say("so we walked along the river and " * 4)
        await asyncio.sleep(1.1)
        await caller.say("went home.")
        await caller.hear_reply()
    announced = set()
    for event in caller.wire:
        announced |= {event["item"]["id"]} if event["type"] == "response.output_item.added" else set()
        assert event["type"] != "response.output_audio.delta" or event["item_id"] in announced
    assert (
        len(announced)
        == len(caller.sent("response.done"))
        == len(caller.sent("conversation.item.added"))
        == 2
    )
