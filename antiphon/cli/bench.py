"""`antiphon bench`."""

import asyncio
import sys
from collections.abc import Collection, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit, urlunsplit

import typer
from rich.console import Console

from antiphon.errors import AntiphonError

SCENARIOS_HELP = (
    "Any of reply (the default), lastword, floor, engine, hosted, overhead, ablation, hesitation, dictation, "
    "pauses, details, values, menu, noisy, bargein, overlap, noise, echo, curve, speech, routing, tasks, "
    "dialogues, answers, phone, relay, interpreter, load, hosted-load, capacity, soak, flood, search "
    "and selfcheck."
)
WORSE, INTERRUPTED = 3, 130  # exit statuses


class Transport(StrEnum):
    ws = "ws"
    webrtc = "webrtc"
    sip = "sip"


class Mode(StrEnum):
    cascade = "cascade"
    omni = "omni"
    duplex = "duplex"


def bench(
    scenarios: Annotated[list[str] | None, typer.Argument(help=SCENARIOS_HELP, show_default=False)] = None,
    corpus: Annotated[
        Path | None,
        typer.Option(help="A folder of recordings with a manifest.jsonl, in place of synthetic clips."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with every trial, in place of tables.")
    ] = False,
    url: Annotated[
        list[str] | None, typer.Option(help="Call this running Realtime server. Several take turns.")
    ] = None,
    key_env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="The variable that holds a server's key: one for each --url, in order."
        ),
    ] = None,
    transport: Annotated[
        list[Transport] | None, typer.Option(help="How the caller connects. Several take turns. Default: ws.")
    ] = None,
    mode: Annotated[
        list[Mode] | None, typer.Option(help="Run Antiphon in this mode. Several take turns.")
    ] = None,
    peers: Annotated[
        bool, typer.Option("--peers", help="Take turns with Pipecat and LiveKit Agents, on the same models.")
    ] = False,
    peer: Annotated[
        list[str] | None,
        typer.Option(
            help="Only this one of pipecat, livekit, pipecat-best and livekit-best. May be repeated."
        ),
    ] = None,
    clips: Annotated[
        int | None, typer.Option(min=1, help="Use at most this many clips of each kind.")
    ] = None,
    stand_ins: Annotated[
        bool,
        typer.Option("--stand-ins", help="An instant talker and voice. ASR and the turn scorer stay real."),
    ] = False,
    baseline: Annotated[
        bool | None,
        typer.Option(
            help="In `reply`, alternate with the serial cascade. Default: if nothing else is compared."
        ),
    ] = None,
    calls: Annotated[
        int | None, typer.Option(min=1, help="The number of calls in `load`, `soak` or `search`.")
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="SETTING", help="In `ablation`, only this one. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Keep the JSON, the report, the server logs and each call's audio and events here."
        ),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(help="Write the report, with its charts, to this one file.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option("--compare", help=f"A saved run's JSON. Exit with {WORSE} if this one is worse."),
    ] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="How much worse a time may be, in %.")] = 10,
) -> None:
    """Measure latency and turn-taking at the caller's ear, in real calls."""
    from antiphon.bench import compare, html_report
    from antiphon.bench.harness import Options
    from antiphon.bench.peers.lineup import PEERS
    from antiphon.bench.run import run, to_json
    from antiphon.settings.optimisations import OPTIMISATIONS

    names, urls = scenarios or ["reply"], tuple(map(_server_root, url or ()))
    if urls and stand_ins:
        raise AntiphonError("--stand-ins starts a server of its own, so it cannot be used with --url")
    if key_env and len(key_env) != len(urls):
        raise AntiphonError("Give one --key-env for each --url, in the same order, with '' for no key")
    if html and not html.parent.is_dir():
        raise AntiphonError(f"Cannot write {html}: there is no folder {html.parent}")
    rivals = _chosen("--peer", peer, PEERS) or (PEERS if peers else ())
    transports, modes = _chosen("--transport", transport, [*Transport]), _chosen("--mode", mode, [*Mode])
    if "sip" in transports and (set(names) != {"reply"} or urls or rivals or modes):
        raise AntiphonError("--transport sip is for `reply` alone, which it sets beside WebSocket")
    if baseline is None:
        baseline = not (urls or rivals or modes or len(transports) > 1)
    options = Options(
        *(corpus, urls, transports, clips, stand_ins, baseline, out, modes, rivals),
        key_variables=tuple(key_env or ()),
        calls=calls,
        without=_chosen("--without", without, OPTIMISATIONS),
    )
    saved = compare.load(against, names) if against else {}
    progress = Console(stderr=True)
    tables = Console(quiet=as_json, width=None if sys.stdout.isatty() else 200)
    everything = asyncio.run(run(names, options, tables, progress))
    if against:
        everything["regressions"] = compare.regressions(saved, everything, tolerance / 100)
        progress.print("\n".join(everything["regressions"]) or f"No worse than {against}", markup=False)
    if html:
        html_report.write(everything, html)
    if as_json:
        print(to_json(everything))
    if everything["interrupted"] or everything.get("regressions"):
        raise typer.Exit(INTERRUPTED if everything["interrupted"] else WORSE)


def _chosen(flag: str, given: Iterable[str] | None, known: Collection[str]) -> tuple[str, ...]:
    chosen = tuple(dict.fromkeys(map(str, given or ())))
    if unknown := [name for name in chosen if name not in known]:
        raise AntiphonError(f"{flag} takes one of {', '.join(known)}, not {unknown[0]!r}")
    return chosen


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
    if parts.username or parts.password:
        raise AntiphonError("--url must hold no password: name a variable with --key-env")
    path = parts.path.rstrip("/").removesuffix("/v1/realtime")
    return urlunsplit((schemes[parts.scheme], parts.netloc, path, parts.query, ""))
