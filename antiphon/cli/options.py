"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from antiphon.agent import Agent, load_agent
from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from antiphon.settings import Settings

AgentFile = Annotated[Path | None, typer.Argument(metavar="[AGENT.py]", help="Default: a built-in agent.")]
Asr = Annotated[str | None, typer.Option(help="whisper:MODEL, or a provider's, such as deepgram:nova-3.")]
Talker = Annotated[
    str | None, typer.Option(help="local:MODEL, openai:MODEL, responses:MODEL or anthropic:MODEL.")
]
Reasoner = Annotated[
    str | None,
    typer.Option(help="As --talker, or hermes:, opencode:, opensquilla: or bridge:. Default: the talker."),
]
Tts = Annotated[str | None, typer.Option(help="piper:VOICE, or a provider's, such as cartesia:VOICE.")]
Mode = Annotated[str | None, typer.Option(help="cascade (the default), omni or duplex.")]
Omni = Annotated[
    str | None, typer.Option(help="realtime:MODEL, gemini:MODEL or chat:MODEL. Implies --mode omni.")
]
Duplex = Annotated[
    str | None,
    typer.Option(help="interpreter, live:MODEL, moshi or personaplex:VOICE. Implies --mode duplex."),
]
Url = Annotated[str | None, typer.Option(help="That model's base URL.")]
Language = Annotated[str | None, typer.Option(help="The call's language, such as en, es or pt.")]
Others = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other setting. May be repeated.")
]


def flags(command: typer.Context) -> dict[str, Any]:
    """A command's options that are named after settings."""
    from antiphon.settings import Settings

    return {name: value for name, value in command.params.items() if name in Settings.model_fields}


def configure(agent_file: Path | None, others: list[str] | None, **flags: Any) -> tuple[Agent, "Settings"]:
    from antiphon.settings import load_settings, named_for

    for other in others or ():
        name, equals, value = other.partition("=")
        if not equals:
            raise AntiphonError(f"--set takes NAME=VALUE, not {other!r}")
        flags[name] = value
    if not flags.get("mode") and (named := [mode for mode in ("omni", "duplex") if flags.get(mode)]):
        if len(named) > 1:
            raise AntiphonError("Both --omni and --duplex are given: choose one with --mode")
        flags["mode"] = named[0]
    agent = load_agent(agent_file)
    return agent, named_for(agent_file, load_settings(flags, agent))
