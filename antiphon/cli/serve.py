"""`antiphon serve`."""

import asyncio
import contextlib
import gc
from functools import partial
from typing import Annotated

import typer

from antiphon.cli import options
from antiphon.errors import AntiphonError
from antiphon.logs import configure_logs


def serve(
    context: typer.Context,
    agent_file: options.AgentFile = None,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. Beyond loopback, set ANTIPHON_API_KEY.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8000. 0 takes any free port.")] = None,
    mode: options.Mode = None,
    asr: options.Asr = None,
    talker: options.Talker = None,
    talker_url: options.Url = None,
    reasoner: options.Reasoner = None,
    reasoner_url: options.Url = None,
    tts: options.Tts = None,
    omni: options.Omni = None,
    omni_url: options.Url = None,
    duplex: options.Duplex = None,
    duplex_url: options.Url = None,
    language: options.Language = None,
    reload: Annotated[
        bool,
        typer.Option("--reload", help="Give the next call the agent file and its knowledge as they now are."),
    ] = False,
    others: options.Others = None,
) -> None:
    """Run the server and its call page."""
    gc.set_threshold(100_000)  # collecting takes a quarter of start-up; the server lowers this once ready
    if reload and not agent_file:
        raise AntiphonError("--reload needs an agent file")
    load = partial(options.configure, agent_file, others, **options.flags(context))
    agent, settings = load()
    from antiphon.server import serving
    from antiphon.server.reloading import Reloader

    reloader = Reloader(agent_file, load, typer.echo) if agent_file and reload else None
    configure_logs(settings.log_format, settings.log_level)
    with serving.listen(settings) as listener:
        url = serving.url_of(settings, listener)
        typer.echo("Loading the models. The first run downloads them.", err=True)
        with contextlib.suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(
                serving.serve(agent, settings, listener, lambda: typer.echo(f"Ready: open {url}"), reloader)
            )
