"""`antiphon.chat` and its stand-ins, as a user's tests would have them."""

import subprocess
import sys

import pytest

from antiphon import Agent, ToolContext, chat, tool
from antiphon.errors import AntiphonError
from antiphon.testing import ScriptedModel, call, fixed_clock, replace_tools


@tool
def clock(context: ToolContext) -> str:
    """Tell the time."""
    return (
        f"It is {context.call.now():%H:%M %Z} for {context.call.user} in {context.call.parameters['city']}."
    )


SCRIPT = {"time": call("clock"), "hello": "Hello yourself.", "wrong": call("nothing")}
AGENT = Agent(greeting="Hi.", tools=[clock], timezone="Asia/Tokyo")


async def test_an_async_chat_has_its_user_parameters_and_clock():
    with fixed_clock("2030-01-02T10:00"):
        async with chat(AGENT, ScriptedModel(SCRIPT), user="ana", parameters={"city": "Kobe"}) as caller:
            assert (caller.greeting, (await caller.say("HELLO!")).text) == ("Hi.", "Hello yourself.")
            turn = await caller.say("The time?")
    assert turn.text.endswith("It is 10:00 JST for ana in Kobe.") and turn.read_back is None
    assert caller.call.now().year != 2030


def test_a_failed_assertion_inside_is_not_swallowed():
    with pytest.raises(AssertionError), chat(AGENT, ScriptedModel(SCRIPT)) as caller:
        assert caller.say("Hello").text == "Something else"


@pytest.mark.parametrize(("words", "cause"), [("Sometimes", "no phrase for"), ("wrong", "no tool named")])
def test_a_gap_in_the_script_is_named(words, cause):
    with chat(AGENT, ScriptedModel(SCRIPT)) as caller, pytest.raises(AntiphonError, match=cause):
        caller.say(words)


def test_a_tool_is_replaced_by_a_value():
    with chat(replace_tools(AGENT, clock="It is noon."), ScriptedModel(SCRIPT)) as caller:
        assert caller.say("The time?").tool_calls[0].result == "It is noon."


def test_a_misspelt_replacement_is_refused_before_the_real_tool_can_run():
    with (
        pytest.raises(AntiphonError, match="no tool named 'clok'"),
        chat(replace_tools(AGENT, clok=""), ScriptedModel(SCRIPT)) as caller,
    ):
        caller.say("The time?")


def test_a_real_model_stays_warm_between_chats_and_the_program_still_ends(tmp_path):
    program = """
import psutil
from antiphon import Agent, chat
children = []
for _ in range(2):
    with chat(Agent(), "local:HuggingFaceTB/SmolLM2-135M-Instruct") as caller:
        assert "Paris" in caller.say("What is the capital of France?").text
        children.append({child.pid for child in psutil.Process().children()})
assert children[0] == children[1] and children[0]
[used] = caller.call.usage.values()
assert used.input_tokens > used.cached_tokens > 0 < used.output_tokens and not used.estimated_tokens, used
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, b"")
