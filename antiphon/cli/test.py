"""`antiphon test`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from antiphon.cli import options
from antiphon.errors import AntiphonError

FAILED, COULD_NOT_RUN = 1, 2


def test(
    context: typer.Context,
    agent_file: Annotated[Path, typer.Argument(metavar="AGENT.py")],
    scenarios: Annotated[Path, typer.Argument(help="A TOML file, or a folder of them.")],
    only: Annotated[str, typer.Option("--only", "-k", help="Only those whose name holds this.")] = "",
    repeat: Annotated[int | None, typer.Option(min=1, max=1000, help="Runs of each.")] = None,
    scripted: Annotated[
        bool,
        typer.Option("--scripted", help="Test the tools and consent, with each turn's checks for a model."),
    ] = False,
    caller: Annotated[
        str | None, typer.Option(help="The model that plays a goal. Default: the agent's.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(dir_okay=False, help="Write JUnit XML here.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show the runs that pass too.")] = False,
    talker: options.Talker = None,
    reasoner: options.Reasoner = None,
    others: options.Others = None,
) -> None:
    """Run simulated callers against an agent. Its tools really run, unless a scenario gives their results."""
    from antiphon.testing import reports
    from antiphon.testing.runner import Outcome, Runner
    from antiphon.testing.scenarios import read_scenarios

    outcomes: dict[Path, list[Outcome]] = {}

    async def run() -> None:
        wanted = [
            (file, scenario.model_copy(update={"repeat": repeat or scenario.repeat}))
            for file, listed in read_scenarios(scenarios).items()
            for scenario in listed
            if only.casefold() in scenario.name.casefold()
        ]
        if not wanted:
            raise AntiphonError(f"No scenario's name holds {only!r}")
        if junit and not junit.parent.is_dir():
            raise AntiphonError(f"There is no folder {junit.parent} for --junit")
        agent, settings = options.configure(agent_file, others, **options.flags(context), check_in_after=0)
        typer.echo(
            "The model is scripted, and so is not tested." if scripted else "Loading the models.", err=True
        )
        async with Runner.open(agent, settings, [each for _, each in wanted], caller, scripted) as runner:
            for file, scenario in wanted:
                outcomes.setdefault(file, []).append(outcome := await runner.run(scenario))
                typer.echo(
                    f"{reports.headline(outcome)}\n{reports.details(outcome, everything=verbose)}".strip()
                )

    try:
        asyncio.run(run())
    except AntiphonError as error:
        typer.echo(f"antiphon: {error}", err=True)
        raise typer.Exit(COULD_NOT_RUN) from None
    finally:
        if junit and outcomes:
            junit.write_bytes(reports.junit(outcomes))
    ran = [outcome for listed in outcomes.values() for outcome in listed if outcome.attempts]
    typer.echo(f"\n{sum(not outcome.failed for outcome in ran)} of {len(ran)} scenarios passed")
    if not ran or any(outcome.failed for outcome in ran):
        raise typer.Exit(FAILED)
