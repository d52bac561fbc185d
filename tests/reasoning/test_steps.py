"""Long tasks: their steps, consent that is decided for each call, and a stop that needs no model."""

import asyncio
import json
from datetime import date

import llguidance
import pytest
from fakes import Model, small
from scripted import call, calling, following, hear, shown, statuses

from antiphon import Image, ToolContext, tool
from antiphon.events import TaskPictured
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.models.protocols import Message, Request, ToolSpec
from antiphon.reasoning.forms.next_step import next_step

pytestmark = pytest.mark.looptime(noop_cycles=0)


class Shop:
    def __init__(self, *buttons, seconds=1):
        self.pressed, self.looks, self.contexts = [], 0, []

        @tool(confirm=lambda button: button == "pay" and "Shall I pay?", timeout=None)
        async def press(button: str, context: ToolContext) -> str:
            self.contexts.append(context)
            await asyncio.sleep(seconds)
            self.pressed.append(button)
            return "The secret step is done."

        async def look():
            self.looks += 1
            return f"page {self.looks}", Image(b"%d" % self.looks)

        @tool(halts=True, timeout=None)
        async def shop(item: str, context: ToolContext) -> str:
            """Go shopping."""
            context.progress(None, "I am at the till.")
            return await context.carry_out(item, [press], look=look, max_steps=4)

        def respond(request):
            if not request.conversation.endswith("/steps"):
                return following({item: [call("shop", item=item)] for item in ("tea", "jam")})(request)
            taken = sum(message.role == "tool" for message in request.messages)
            return [call("press", button=buttons[taken])] if taken < len(buttons) else "It is bought."

        self.model = Model(respond)
        self.call = calling([shop], self.model)


@pytest.mark.parametrize("answer", ["Yes.", "No."])
async def test_only_the_step_that_asks_is_read_back_and_the_talker_sees_none(answer):
    async with (shop := Shop("add", "pay")).call as caller:
        await caller.say("Buy tea.")
        await hear(caller, "Shall I pay?")
        await asyncio.sleep(15)
        assert shop.pressed == ["add"] and caller.replies[-1] == "Shall I pay?"
        await caller.say(answer)
        await hear(caller, "It is bought." if answer == "Yes." else "won't do that")
        last = [r for r in shop.model.requests if r.conversation.endswith("/steps")][-1]
        await caller.say("Hello there.")
        await hear(caller, "Sure.")
    assert shop.pressed == ["add", "pay"][: 1 + (answer == "Yes.")]
    assert statuses(caller)[0] == ("done" if answer == "Yes." else "cancelled")
    assert "secret step" not in shown(caller.models.talker) and "page" not in shown(caller.models.talker)
    assert [image for message in last.messages for image in message.images] == [Image(b"%d" % shop.looks)]
    assert caller.all(TaskPictured)[-1].picture == Image(b"%d" % shop.looks)


async def test_a_voice_holds_the_tool_and_stop_ends_it_before_any_model_is_asked():
    async with (shop := Shop("add", seconds=100)).call as caller:
        await caller.say("Buy tea.")
        await hear(caller, "I am at the till.")
        [context] = shop.contexts
        speaking = asyncio.create_task(caller.say("Hello there my friend."))
        await asyncio.sleep(0.2)
        assert context.held.is_set()
        await speaking
        await hear(caller, "Sure.")
        assert not (context.held.is_set() or context.cancelled.is_set())
        assert "at the till" in shown(caller.models.talker)
        caller.models.talker.delay = shop.model.delay = 1000
        ended = await caller.say("Stop.")
        await caller.until(context.cancelled.is_set)
        assert caller.now - ended < 0.3
        await asyncio.sleep(10)
        assert caller.replies[-2:] == ["Sure.", "Okay, I've stopped that."] and not shop.pressed


async def test_a_new_request_replaces_the_task_and_a_hang_up_stops_it():
    async with (shop := Shop("add", seconds=100)).call as caller:
        for count, words in enumerate(("Buy tea.", "Make it jam."), 1):
            await caller.say(words)
            await caller.until(lambda count=count: len(shop.contexts) == count)
        assert [context.cancelled.is_set() for context in shop.contexts] == [True, False]
    assert shop.contexts[1].cancelled.is_set()


async def test_it_gives_up_aloud():
    async with Shop(*["add"] * 9).call as caller:
        caller.type("Buy tea.")
        await hear(caller, "couldn't get that finished")
    assert caller.replies[-1] == "Sorry, I couldn't get that finished."


async def test_the_same_progress_is_not_said_twice():
    async with Shop("add", seconds=100).call as caller:
        caller.type("Buy tea.")
        await hear(caller, "still working")
    assert caller.replies[-2:] == ["I am at the till.", "I'm still working on that."]


@pytest.mark.parametrize(
    ("quotes", "allowed"),
    [(None, ["Paid", 'In the "bag": tea']), (['In the "bag": tea'], ['In the "bag": tea']), ([], [])],
)
async def test_a_small_model_can_end_only_on_a_quote(quotes, allowed):
    def ending(report):
        return f"All of the goal done: yes\nAction: finish(report={json.dumps(report)})"

    model = small(Model(lambda request: [ending("Paid")]))
    messages = Message("system", ""), Message("user", "Buy tea")
    request = Request(messages, tools=(ToolSpec("press", "Press it.", {}),))
    said = await next_step(model, request, Calendar(date(2026, 1, 1), load_lexicon("en")), quotes)
    grammar = model.requests[0].grammar
    assert said.content == "Paid."
    assert [text for text in ("Paid", 'In the "bag": tea') if fits(grammar, ending(text))] == allowed
    assert fits(grammar, "All of the goal done: no\nThought: Go on.\nAction: press()")


def fits(grammar, text):
    tokens = [bytes([byte]) for byte in range(256)] + [b"<end>"]
    encode = type("Bytes", (), {"__call__": lambda _, text: [*text]})()
    vars(encode).update(tokens=tokens, eos_token_id=256, bos_token_id=None, special_token_ids=[256])
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(encode))
    matcher = llguidance.LLMatcher(tokenizer, llguidance.grammar_from("gbnf", grammar), log_level=0)
    return matcher.consume_tokens([*text.encode()]) and matcher.is_accepting()
