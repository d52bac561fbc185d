"""A call in the terminal, spoken or typed, with live captions."""

import sys
from contextlib import AsyncExitStack

import typer

from antiphon import events
from antiphon.agent import Agent
from antiphon.errors import as_text
from antiphon.pipeline.call import Call
from antiphon.pipeline.chat import Chat
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.store import Records
from antiphon.settings import Settings
from antiphon.threads import in_own_thread
from antiphon.transport.soundcard import SoundCard
from antiphon.voice.playout import NoOutput


async def call_in_terminal(agent: Agent, settings: Settings, *, typed: bool) -> None:
    async with AsyncExitStack() as exits:
        switchboard = Switchboard(agent, settings, lambda call: records.follow(call))
        records: Records = exits.enter_context(Records(settings, live=switchboard.calls))
        await exits.enter_async_context(switchboard.open(text_only=typed and settings.mode == "cascade"))
        card = None if typed else SoundCard(lambda audio: call.hear(audio))
        call: Call = Call(card or NoOutput(), "terminal", expect_echo=not typed)
        call.subscribe(_caption)
        if card:
            await exits.enter_async_context(card)
        typer.echo(
            "Type a line, or Ctrl-D to hang up." if typed else "Speak, or Ctrl-C to hang up.", err=True
        )
        async with switchboard.answer(call):
            if typed:
                call.tasks.create_task(_type(Chat(call)))
            await call.ended.wait()
    if call.info.end_reason in ("error", "upstream_failed"):
        raise typer.Exit(1)


def _caption(event: events.Event) -> None:
    match event:
        case events.TurnCommitted(text=text):
            typer.echo(f"You:   {text}")
        case events.ReplyStarted():
            typer.echo("Agent: ", nl=False)
        case events.WordPlayed(reply=reply, text=text) if reply:
            typer.echo(text, nl=False)
        case events.ReplyEnded(status=status):
            typer.echo(" [cut off]" if status == "cancelled" else "")
        case events.BackEndOpened(name=name, session_id=session_id):
            typer.echo(f"[{name} session {as_text(session_id)}]", err=True)
        case events.Failed(message=message):
            typer.echo(message, err=True)


async def _type(chat: Chat) -> None:
    """Each line waits until the agent has finished, so that a piped script reads as a conversation."""
    if not chat.call.obeys(events.Typed(0, "", "")):
        typer.echo("This model takes only audio, so it cannot be used with --text", err=True)
        return chat.call.end("error")
    while True:
        line = await in_own_thread(sys.stdin.readline)
        await chat.listen(through_work=not sys.stdin.isatty())
        if not line or chat.call.ended.is_set():
            return chat.call.end("caller_left")
        if line.strip():
            chat.type(line.strip())
