"""Spoken turns with the real programs, each on a scripted model. The caller's ears and voice are fakes.

Each runs only if REAL_OPENCODE, REAL_OPENSQUILLA or REAL_HERMES is its executable.
"""

import asyncio
import json
import os
import signal
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest
from back_end_support import KEY, started
from fakes import Model, fake_models, phone
from loopback_provider import STALL, Json, LoopbackProvider
from record_support import free_port
from scripted import ACK, routing

from antiphon.events import BackEndOpened, Failed, new_id
from antiphon.models.protocols import ModelError

QUESTION = {
    "question": "Which day?",
    "header": "Day",
    "options": [{"label": day, "description": day} for day in ("Monday", "Friday")],
}


def opencode(home, port, model):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": model}, "models": {"m": {}}}
    config = {"model": "l/m", "permission": {"bash": "ask"}, "provider": {"l": provider}}
    return f"serve --port {port}", {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_PASSWORD": KEY,
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }


def opensquilla(home, port, model):
    (config := home / "opensquilla.toml").write_text(f"""
        workspace_dir = "{home / "work"}"
        llm = {{provider = "openai", base_url = "{model}", model = "m", api_key = "none"}}
        auth = {{mode = "token", token = "{KEY}"}}
        squilla_router = {{enabled = false}}
        permissions = {{default_mode = "off"}}
    """)
    return f"gateway run --port {port}", {"OPENSQUILLA_GATEWAY_CONFIG_PATH": str(config)}


def hermes(home, port, model):
    config = {
        "model": {"provider": "custom", "base_url": model, "default": "m", "context_length": 128000},
        "approvals": {"mode": "manual"},
        "security": {"tirith_enabled": False},
        "terminal": {"cwd": str(home / "work")},
    }
    (home / "config.yaml").write_text(json.dumps(config))
    return "gateway run", {
        "HERMES_HOME": str(home),
        "API_SERVER_ENABLED": "true",
        "API_SERVER_PORT": str(port),
        "API_SERVER_KEY": KEY,
    }


SESSIONS = {opencode: "/session", opensquilla: "/api/sessions", hermes: "/api/sessions"}
SHELLS = {"bash", "exec_command", "terminal"}


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def saying(text):
    return [chunk(reasoning_content="Secretly."), chunk(content=text), chunk("stop"), "[DONE]"]


def calling(name, **arguments):
    call = {"id": new_id("call"), "function": {"name": name, "arguments": json.dumps(arguments)}}
    calls = [{"index": 0, "type": "function", **call}]
    return [chunk(content="Looking."), chunk(tool_calls=calls), chunk("tool_calls"), "[DONE]"]


def respond(body):
    """Acts on the last of the caller's requests that it has been shown."""
    if not (body and body.get("stream")):
        return Json(404, {"error": {"message": "Not found"}})
    tools = {tool["function"]["name"] for tool in body.get("tools", ())}
    if not tools:
        return saying("A side request")
    shown = json.dumps([message for message in body["messages"] if message["role"] != "system"])
    request = max(
        ("Remove alpha", "Remove beta", "Remove gamma", "Ponder", "Plan", "Report"), key=shown.rfind
    )
    has_result = '"tool_call_id"' in shown[shown.rfind(request) :]
    if request == "Ponder":
        return [chunk(reasoning_content="Secretly."), STALL]
    if request == "Report" or has_result:
        return saying("Nothing new." if request == "Report" else "All over.")
    if request == "Plan":
        return calling("question", questions=[QUESTION])
    [shell] = tools & SHELLS
    described = {"description": "Removes it"} if shell == "bash" else {}
    return calling(shell, command=f"rm -rf {request.split()[1]}", **described)


@asynccontextmanager
async def running(program, home, model):
    if not (executable := os.environ.get(variable := f"REAL_{program.__name__.upper()}")):
        pytest.skip(f"{variable} is not set")
    arguments, variables = program(home, port := free_port(), f"{model.url}/v1")
    # Whatever else it would fetch is refused by the model's server.
    variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url) | {"NO_PROXY": "127.0.0.1,localhost"}
    with (home / "log").open("w") as log:
        process = await asyncio.create_subprocess_exec(
            executable,
            *arguments.split(),
            cwd=home / "work",
            env={"PATH": os.environ["PATH"], "HOME": str(home), **variables},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def wait_until_up(back_end):
    async with asyncio.timeout(120):
        while True:
            with suppress(ModelError):
                return await back_end.check()
            await asyncio.sleep(1)


@pytest.mark.parametrize("program", [opencode, opensquilla, hermes])
async def test_a_call_with_the_real_program(program, tmp_path):
    name, work = program.__name__, tmp_path / "work"
    for folder in "alpha", "beta", "gamma":
        (work / folder).mkdir(parents=True)
    async with (
        LoopbackProvider() as model,
        running(program, tmp_path, model) as url,
        started(name, url) as back_end,
    ):
        model.unscripted = respond
        await wait_until_up(back_end)
        async with started(name, url, "a-wrong-key") as stranger:
            with pytest.raises(ModelError, match="check reasoner_key"):
                await stranger.check()

        async with phone(fake_models(Model(routing("task")), remote_agents={name: back_end})) as caller:

            async def hear(words):
                count = len(caller.replies)
                with suppress(TimeoutError):
                    await caller.until(
                        lambda: caller.all(Failed) or words in "|".join(caller.replies[count:])
                    )
                assert not caller.all(Failed) and words in "|".join(caller.replies[count:])

            async def answer(request, question, words, outcome):
                await caller.say(request)
                await hear(question)
                await asyncio.sleep(0.2)
                await caller.say(words)
                await hear(outcome)

            await answer("Remove alpha.", "alpha?", "Yes.", "All over.")
            await answer("Remove beta.", "beta?", "Cancel that.", "stopped that")

            await caller.say("Ponder my life.")
            await hear(ACK)
            await caller.until(lambda: any("Ponder" in str(r.body) for r in model.received))
            pondering = next(r for r in model.received if "Ponder" in str(r.body))
            await caller.say("Cancel that.")
            await hear("stopped that")
            # OpenSquilla leaves its model's request open. Had it not stopped, the next turn would be queued.
            if program is not opensquilla:
                await caller.until(pondering.hung_up.is_set, 20)

            await answer("Remove gamma.", "gamma?", "No.", "won't do that")
            await asyncio.sleep(5)
            if program is opencode:
                await answer("Plan my week.", "Monday or Friday?", "Friday.", "All over.")
                assert "Friday" in model.received[-1].body["messages"][-1]["content"]
            await caller.say("Report back.")
            await hear("Nothing new.")

        assert {folder.name for folder in work.iterdir()} & {"alpha", "beta", "gamma"} == {"beta", "gamma"}
        assert not caller.all(Failed) and "Secretly" not in str(caller.replies)
        assert sum("beta?" in reply for reply in caller.replies) == 1
        last = next(r.body for r in reversed(model.received) if r.body and r.body.get("tools"))
        users = [message for message in last["messages"] if message["role"] == "user"]
        assert str(users).count("Remove alpha") == 1 and str(last).count("is spoken to someone") == 1

        [opened] = caller.all(BackEndOpened)
        auth = {"auth": ("opencode", KEY)} if program is opencode else {}
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as http:
            listed = (await http.get(url + SESSIONS[program], **auth)).text
        assert opened.session_id in listed and "Antiphon: Remove alpha." in listed
