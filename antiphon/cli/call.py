"""`antiphon call`."""

import asyncio
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from antiphon.cli import options
from antiphon.errors import AntiphonError

EXIT_STATUS = {"completed": 0, "voicemail": 0, "busy": 3, "no_answer": 3, "declined": 3, "failed": 4}
GOAL = {True: "met", False: "not met", None: "could not be judged"}


def call(
    command: typer.Context,
    target: Annotated[str, typer.Argument(help="A telephone number, or a sip: URI.")],
    goal: Annotated[str, typer.Option(help="What the call is for.")],
    context: Annotated[str, typer.Option(help="What the agent may need to know.")] = "",
    fields: Annotated[
        list[str] | None,
        typer.Option("--field", metavar="NAME[=DESCRIPTION]", help="Something to find out. May be repeated."),
    ] = None,
    at: Annotated[str | None, typer.Option(help="When to dial, like '2031-03-03 09:00'.")] = None,
    retries: Annotated[int, typer.Option(help="Further tries after busy or no answer.")] = 0,
    retry_after: Annotated[float, typer.Option(help="Seconds between tries.")] = 300,
    owner: Annotated[str | None, typer.Option(help="For whom the agent says that it calls.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one line of JSON.")] = False,
    url: Annotated[str | None, typer.Option(help="A server to call through.")] = None,
    agent_file: Annotated[Path | None, typer.Option("--agent", help="An agent file, for its voice.")] = None,
    asr: options.Asr = None,
    talker: options.Talker = None,
    reasoner: options.Reasoner = None,
    tts: options.Tts = None,
    language: options.Language = None,
    others: options.Others = None,
) -> None:
    """Have the agent phone someone for you."""
    from antiphon.cli.placed_call import place_in_terminal

    flags = options.flags(command) | {"context": None}  # here it is not the setting of that name
    agent, settings = options.configure(agent_file, others, **flags)
    order = {
        "to": target,
        "goal": goal,
        "context": context,
        "fields": dict(field.partition("=")[::2] for field in fields or ()),
        "at": at and _time(at, settings.timezone),
        "retries": retries,
        "retry_after": retry_after,
    }
    has_options = bool(agent_file or others or any(flags.values()))
    result = asyncio.run(
        place_in_terminal(order, agent, settings, url, has_options=has_options, aside=as_json)
    )
    typer.echo(json.dumps(result) if as_json else _in_words(result))
    raise typer.Exit(EXIT_STATUS[result["outcome"]])


def _time(text: str, zone: Any) -> str:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise AntiphonError(f"--at takes a time like '2031-03-03 09:00', not {text!r}") from None
    return time.replace(tzinfo=time.tzinfo or zone).astimezone().isoformat()


def _in_words(result: dict[str, Any]) -> str:
    code = f", SIP {result['sip_code']}" if result["sip_code"] else ""
    verdict = f"{result['outcome']} ({result['reason']}{code}), goal {GOAL[result['goal_met']]}"
    fields = [f"{name}: {'unknown' if value is None else value}" for name, value in result["fields"].items()]
    return "\n".join(
        filter(None, [result["summary"], *fields, f"{result['id']}: {verdict.replace('_', ' ')}"])
    )
