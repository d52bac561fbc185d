"""`antiphon bench`."""

import asyncio
from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from rich.console import Console

from antiphon.errors import AntiphonError

SCENARIOS_HELP = (
    "Any of reply (the default), overhead, hesitation, dictation, bargein, overlap, noise, echo, curve, "
    "speech, routing and tasks."
)


class Transport(StrEnum):
    ws = "ws"
    webrtc = "webrtc"


def bench(
    scenarios: Annotated[list[str] | None, typer.Argument(help=SCENARIOS_HELP, show_default=False)] = None,
    corpus: Annotated[
        Path | None,
        typer.Option(help="A folder of recordings with a manifest.jsonl, in place of synthetic clips."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with every trial, in place of tables.")
    ] = False,
    url: Annotated[str | None, typer.Option(help="Call this running server, and start none.")] = None,
    transport: Annotated[Transport, typer.Option(help="How the caller connects.")] = Transport.ws,
    clips: Annotated[
        int | None, typer.Option(min=1, help="Use at most this many clips of each kind.")
    ] = None,
    stand_ins: Annotated[
        bool,
        typer.Option("--stand-ins", help="An instant talker and voice. ASR and the turn scorer stay real."),
    ] = False,
    baseline: Annotated[bool, typer.Option(help="In `reply`, alternate with the serial cascade.")] = True,
    out: Annotated[
        Path | None,
        typer.Option(help="Keep the JSON, the server logs and each call's audio and events here."),
    ] = None,
) -> None:
    """Measure latency and turn-taking at the caller's ear, in real calls."""
    from antiphon.bench.harness import Options
    from antiphon.bench.run import run, to_json

    if url and stand_ins:
        raise AntiphonError("--stand-ins starts a server of its own, so it cannot be used with --url")
    options = Options(
        corpus, (_server_root(url),) if url else (), (transport.value,), clips, stand_ins, baseline, out
    )
    everything = asyncio.run(
        run(scenarios or ["reply"], options, Console(quiet=as_json), Console(stderr=True))
    )
    if as_json:
        print(to_json(everything))


def _server_root(url: str) -> str:
    """Takes the server's own address or that of its Realtime route."""
    schemes = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
    try:
        parts = urlsplit(url)
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise AntiphonError(f"--url must look like http://127.0.0.1:8000, not {url!r}")
    return f"{schemes[parts.scheme]}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1/realtime')}"
