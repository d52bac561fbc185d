"""The Hermes adapter, against a server that sends the events of hermes-agent 0.19.0."""

import asyncio
import time

import pytest
from back_end_support import Caller, hear, run, started
from loopback_provider import DROP, STALL, Json, LoopbackProvider

from antiphon.models.protocols import Message, ModelError, Question

RUN = "/v1/runs/run_1"
STARTED = {"run_id": "run_1", "status": "started"}


def event(name, **fields):
    return {"event": name, "run_id": "run_1", "timestamp": time.time(), **fields}


def approval(**fields):
    return event("approval.request", command="rm -r old", description="recursive delete", **fields)


def script(server, *events):
    server.script("/v1/runs", Json(202, STARTED))
    server.script(f"{RUN}/events", list(events))
    for action in ("approval", "clarification", "stop"):
        server.script(f"{RUN}/{action}", Json(200, {"run_id": "run_1"}))


@pytest.fixture
async def server():
    async with LoopbackProvider() as server:
        yield server


@pytest.fixture
async def agent(server):
    async with started("hermes", f"{server.url}/v1", "a-test-key") as agent:
        yield agent


async def test_a_streamed_answer_is_said_once(server, agent):
    deltas = [event("message.delta", delta=text) for text in ("All ", "tidy.")]
    script(
        server, event("reasoning.available", text="Hm"), *deltas, event("run.completed", output="All tidy.")
    )
    assert await hear(agent) == "All tidy."
    assert server.received[0].headers["authorization"] == "Bearer a-test-key"
    assert server.received[0].body == {
        "input": "Tidy up",
        "instructions": "Be brief.",
        "session_id": "call",
        "conversation_history": [],
    }
    assert server.bodies(f"{RUN}/stop") == []


async def test_an_answer_that_was_not_streamed_is_said(server, agent):
    looking = event("message.delta", delta="Looking.")
    script(server, looking, event("tool.started", tool="terminal"), event("run.completed", output="Done."))
    assert await hear(agent) == "Looking.\nDone."


async def test_earlier_turns_are_sent_with_each_run(server, agent):
    script(server, event("run.completed", output="Done."))
    await hear(agent, "Three", earlier=[Message("user", "One"), Message("assistant", "Done.")])
    [body] = server.bodies("/v1/runs")
    assert body["conversation_history"] == [
        {"role": "user", "content": "One"},
        {"role": "assistant", "content": "Done."},
    ]


@pytest.mark.parametrize(("answer", "choice"), [("yes", "once"), ("no", "deny"), ("", "deny")])
async def test_approval_is_asked_of_the_caller(server, agent, answer, choice):
    script(server, approval(), event("run.completed", output="Done."))
    caller = Caller(answer)
    await hear(agent, caller=caller)
    [question] = caller.questions
    assert question.approval and "rm -r old" in question.text and "recursive delete" in question.text
    assert server.bodies(f"{RUN}/approval") == [{"choice": choice}]


async def test_a_late_yes_approves_nothing(server, agent):
    script(server, approval(timestamp=time.time() - 61), STALL)
    with pytest.raises(ModelError, match="expired"):
        await hear(agent, caller=Caller("yes"))
    await agent.close()
    assert server.bodies(f"{RUN}/approval") == []
    assert len(server.bodies(f"{RUN}/stop")) == 1


async def test_clarification_is_asked_of_the_caller(server, agent):
    prompt = {"question": "Which day?", "choices": [{"label": "Monday"}, {"label": "Friday"}]}
    script(
        server, event("clarify.request", request_id="q1", prompt=prompt), event("run.completed", output="")
    )
    caller = Caller("Friday")
    await hear(agent, caller=caller)
    assert caller.questions == [Question("Which day? Monday or Friday?", approval=False)]
    answer = {"request_id": "q1", "response": {"type": "text", "text": "Friday"}}
    assert server.bodies(f"{RUN}/clarification") == [answer]


async def test_closing_stops_the_run(server, agent):
    script(server, event("message.delta", delta="Looking."), STALL)
    texts = run(agent)
    await anext(texts)
    await texts.aclose()
    await agent.close()
    assert len(server.bodies(f"{RUN}/stop")) == 1


async def test_cancelling_stops_a_run_whose_id_has_not_arrived(server, agent):
    gate = asyncio.Event()
    server.script("/v1/runs", Json(202, STARTED, gate))
    hearing = asyncio.create_task(hear(agent))
    await server.arrived.wait()
    hearing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await hearing
    gate.set()
    await agent.close()
    assert [request.path for request in server.received] == ["/v1/runs", f"{RUN}/stop"]


@pytest.mark.parametrize(
    "events",
    [[event("run.failed", error="No credit")], [event("run.cancelled")], [], [DROP], ["{not json"], [{}]],
)
async def test_a_broken_run_is_a_model_error_and_is_stopped(server, agent, events):
    script(server, *events)
    with pytest.raises(ModelError, match="Hermes failed"):
        await hear(agent)
    await agent.close()
    assert len(server.bodies(f"{RUN}/stop")) == 1


async def test_a_wrong_key_is_explained(server, agent):
    server.script("/v1/runs", Json(401, {"error": {"message": "Invalid API key"}}))
    with pytest.raises(ModelError, match="check reasoner_key"):
        await hear(agent)


async def test_the_session_is_titled_once_it_exists(server, agent):
    script(server, event("run.completed", output="Done."))
    assert await hear(agent, title="Tidying") == "\nDone."  # though the title is refused
    await agent.close()
    assert server.bodies("/api/sessions/call") == [{"title": "Tidying (call)"}]
