"""GPT-Live: a full-duplex model that delegates work to us, and takes the results as text."""

import asyncio
import textwrap
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from antiphon.models.protocols import Message, ModelError
from antiphon.models.runtime.endpoint import given_for
from antiphon.models.speech_to_speech import protocol as up
from antiphon.models.speech_to_speech.openai_socket import PCM, Json, Socket, SocketModel, decoded, item
from antiphon.settings import Settings

MOST_HISTORY = 60  # messages; the API's limit is 128, or 8,192 tokens
LONGEST_APPEND = 900  # characters; the API's limit is 500 tokens
PREFACES = {"user": "The caller typed: ", "assistant": "The caller has just heard you say: "}


class LiveModel(SocketModel):
    prefix = resource = "live"
    abilities = up.Abilities(
        owns_turns=True, transcribes=True, takes_results=True, keeps_instructions=True, sees=False
    )

    def __init__(self, model: str, settings: Settings) -> None:
        super().__init__(model, given_for("duplex", settings))
        self._voice, self._gap_timeout = settings.upstream_voice, settings.gap_timeout

    @asynccontextmanager
    async def connect(self, setup: up.ModelSetup) -> AsyncIterator["LiveSession"]:
        work = "".join(f"\n- {spec.description}" for spec in setup.tools)
        config: Json = {
            "model": self.model,
            "instructions": setup.instructions + (work and f"\nDelegate whatever needs one of these:{work}"),
            "input": [item(message, "developer") for message in setup.history[-MOST_HISTORY:]],
            "audio": {"format": PCM} | ({"output": {"voice": self._voice}} if self._voice else {}),
            "delegation": {"type": "client"},
        }
        async with self._open() as socket:
            await socket.send("session.start", session=config | dict(self._endpoint.options))
            await socket.wait_for("session.started")
            yield LiveSession(socket, self._gap_timeout)


class LiveSession:
    def __init__(self, socket: Socket, gap_timeout: float) -> None:
        self._socket, self._gap_timeout = socket, gap_timeout
        self._delegations: list[str] = []

    async def send(self, message: up.ToModel) -> None:
        match message:
            case Message(role, text):
                await self._append("thinking", PREFACES.get(role, "") + text)
            case up.DelegationResult(text, aloud):
                open_ones, self._delegations = self._delegations, []
                for earlier in open_ones[:-1]:
                    await self._append("thinking", "This is answered with the next request.", earlier)
                await self._append("commentary" if aloud else "thinking", text, *open_ones[-1:])
            case up.Respond():
                await self._append("instructions", "Reply to the caller now.")
            case _ if not isinstance(message, up.Cut | up.Instruct):
                await self._socket.send_audio("session.input_audio.append", message)

    async def _append(self, kind: str, text: str, delegation: str | None = None) -> None:
        for part in textwrap.wrap(text, LONGEST_APPEND):
            await self._socket.send(f"session.{kind}.append", content=part, delegation_id=delegation)

    async def receive(self) -> AsyncIterator[up.FromModel]:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._gap_timeout
        while True:
            async with asyncio.timeout_at(deadline):
                event = await self._socket.receive()
            match event["type"]:
                case "session.output_audio.delta":
                    deadline = clock() + self._gap_timeout  # it streams its silence too
                    yield decoded(event["delta"])
                case "session.output_transcript.delta":
                    yield up.caption(event["delta"])
                case "session.input_transcript.delta":
                    yield up.CallerWords(event["delta"])
                case "session.delegation.created":
                    self._delegations.append(event["delegation"]["id"])
                    yield up.Delegated()
                case "session.closed":
                    raise ModelError(f"it closed the session: {event['reason']}")
                case "error":
                    self._socket.warn(event["error"])
