"""`antiphon doctor`."""

import asyncio

import typer
from rich.console import Console
from rich.text import Text

from antiphon.cli import options
from antiphon.errors import AntiphonError


def doctor(agent_file: options.AgentFile = None, others: options.Others = None) -> None:
    """Check the models, audio, ports, records and trunk, and say how to mend each."""
    from antiphon.cli.checkup import CHECKS, OPTIONAL

    agent, settings = options.configure(agent_file, others)
    console, healthy = Console(soft_wrap=True), True
    for name, check in CHECKS.items():
        try:
            verdict, finding = ("ok", "green"), asyncio.run(check(agent, settings))
        except AntiphonError as error:
            verdict, finding = ("note", "yellow") if name in OPTIONAL else ("FAIL", "red"), str(error)
            healthy &= name in OPTIONAL
        console.print(Text.assemble((verdict[0].ljust(6), verdict[1]), name.ljust(9), finding))
    raise typer.Exit(0 if healthy else 1)
