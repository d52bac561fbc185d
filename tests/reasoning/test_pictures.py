import base64
import sys
from pathlib import Path

import pytest
from fakes import Model, able, fake_models, phone
from scripted import call, calling, following, hear

from antiphon import Agent, Image, MCPServer, chat, tool

virtual_time = pytest.mark.looptime(noop_cycles=0)
PICTURE = Image(b"a cat", "image/jpeg")


def show(caller, url=PICTURE.url):
    content = [{"type": "input_image", "image_url": url}, {"type": "input_text", "text": "What is this?"}]
    caller.send(type="conversation.item.create", item={"type": "message", "role": "user", "content": content})
    caller.send(type="response.create")


def pictures(model):
    return [image for request in model.requests for message in request.messages for image in message.images]


@virtual_time
@pytest.mark.parametrize("sees", [True, False])
async def test_a_clients_picture_reaches_a_model_that_sees_and_another_says_that_it_cannot(sees):
    async with phone(fake_models(talker := able(Model("A cat."), sees=sees))) as caller:
        show(caller)
        assert await caller.hear_reply() == ("A cat." if sees else "Sorry, I can't see pictures.")
    assert pictures(talker) == [PICTURE] * sees


@virtual_time
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:1/cat.png", "data: URL"),
        ("data:image/png;base64,!", "not base64"),
        (f"data:image/svg+xml;base64,{base64.b64encode(b'<svg/>').decode()}", "must be one of"),
    ],
)
async def test_a_bad_picture_is_refused_and_the_call_goes_on(url, cause):
    async with phone() as caller:
        show(caller, url)
        assert cause in caller.sent("error")[0]["error"]["message"] and not caller.call.ended.is_set()


@virtual_time
async def test_a_tools_picture_reaches_the_reasoner_and_no_event():
    @tool
    async def look() -> tuple[str, Image]:
        """Look."""
        return "Here it is.", PICTURE

    async with calling([look], reasoner := Model(following({"Look": [call("look")]}))) as caller:
        caller.type("Look")
        await hear(caller, "Here it is.")
    assert pictures(reasoner) == [PICTURE] and PICTURE.base64 not in str(caller.wire)


async def test_an_mcp_servers_picture_reaches_the_reasoner():
    shop = MCPServer([sys.executable, str(Path(__file__).with_name("shop_server.py"))])
    reasoner = Model(following({"Look": [call("photo")]}), 0)
    async with chat(Agent(tools=[shop], talker=Model("photo", 0), reasoner=reasoner)) as caller:
        await caller.say("Look")
    assert Image(b"a shelf") in pictures(reasoner)
