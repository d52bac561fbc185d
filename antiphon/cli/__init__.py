"""The `antiphon` command. Each command imports what it needs when it runs, so that the rest start fast."""

import sys

import typer

from antiphon.cli import bench, call, calls, doctor, init, models, say, serve, talk, test, trace, voices
from antiphon.errors import AntiphonError
from antiphon.logs import configure_logs

app = typer.Typer(
    help="A real-time, full-duplex voice agent server.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    init.init,
    serve.serve,
    talk.talk,
    test.test,
    call.call,
    say.say,
    trace.trace,
    bench.bench,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(calls.app, name="calls")
app.add_typer(models.app, name="models")
app.add_typer(voices.voices, name="voices")


def main() -> None:
    configure_logs()
    try:
        app(prog_name="antiphon")
    except AntiphonError as error:
        sys.exit(f"antiphon: {error}")
