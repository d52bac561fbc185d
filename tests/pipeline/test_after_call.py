"""A call's usage, cost, summary and fields."""

import asyncio
import json

import pytest
from app_server import app_server, next_event, until
from fakes import Model, fake_models, phone
from loopback_provider import Json, LoopbackProvider
from pydantic import BaseModel
from scripted import call

from antiphon import Agent
from antiphon.errors import AntiphonError
from antiphon.models.llm.resilient import Resilient
from antiphon.settings import load_settings

PRICES = {"Model": {"input": 1e6, "output": 2e6}, "Voice": {"characters": 1e6}, "Recogniser": {"minute": 60}}
CARD = "4111 1111 1111 1111"


class Lead(BaseModel):
    name: str
    seats: int | None = None


def counted(respond="That is fine."):
    return fake_models(Resilient([Model(respond)], first_token_timeout=9, gap_timeout=9))


@pytest.mark.looptime(noop_cycles=0)
async def test_each_model_is_counted_and_priced_and_a_dropped_draft_is_waste():
    ended = []
    async with phone(counted(), Agent(on_end=ended.append), prices=PRICES, partials=False) as caller:
        await caller.say("I would like maybe")
        await asyncio.sleep(0.6)
        await caller.say("some tea.")
        await caller.hear_reply()
    talker, voice, ears = (ended[0].usage[name] for name in PRICES)
    assert 0 < talker.wasted_tokens < talker.input_tokens + talker.output_tokens == talker.estimated_tokens
    assert voice.characters >= len("That is fine.") and ears.seconds > 1.8
    assert ended[0].cost == pytest.approx(
        talker.input_tokens + 2 * talker.output_tokens + voice.characters + ears.seconds, abs=0.01
    )


@pytest.mark.parametrize("price", [{"imput": 1}, {"input": -1}, {"input": "cheap"}])
def test_a_bad_price_names_its_field(price):
    with pytest.raises(AntiphonError, match=rf"prices\.openai:m\.{next(iter(price))}"):
        load_settings({"prices": {"openai:m": price}})


async def test_an_answered_calls_summary_and_fields_are_stored_and_sent_with_no_card():
    def respond(request):
        if not request.conversation.endswith("/summary"):
            return "Noted."
        return [call("record", name="Ana", seats="many")] if request.tools else request.messages[-1].content

    async with LoopbackProvider() as receiver:
        receiver.script("/hook", Json(200, {}))
        settings = {"webhook": f"{receiver.url}/hook", "webhook_secret": "secret", "prices": PRICES}
        async with app_server(counted(respond), Agent(extract=Lead), **settings) as server:
            async with server.connect() as socket:
                content = [{"type": "input_text", "text": f"I am Ana, card {CARD}"}]
                item = {"type": "message", "role": "user", "content": content}
                await socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
                await socket.send(json.dumps({"type": "response.create"}))
                await next_event(socket, "response.done")
            await until(lambda: receiver.received)
            record = (await server.http.get("/v1/calls/last")).json()
            metrics = (await server.http.get("/metrics")).text
    [hook], summed = receiver.received, record["events"][-1]["data"]
    assert hook.headers["webhook-signature"].startswith("v1,") and hook.body["direction"] == "inbound"
    assert hook.body["extracted"] == summed["extracted"] == {"name": "Ana", "seats": None}
    assert "I am Ana" in summed["summary"] and CARD not in str([hook.body, record])
    assert hook.body["cost"] == summed["cost"] > 0
    assert 'antiphon_usage_total{model="Model",unit="input_tokens"}' in metrics
