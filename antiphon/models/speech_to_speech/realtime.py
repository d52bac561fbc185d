"""Any server that speaks OpenAI's Realtime protocol, such as OpenAI's own or another Antiphon."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

from antiphon.audio.samples import RATE
from antiphon.models.asr.openai_transcriptions import hinted
from antiphon.models.llm.portable import own_name, portable_spec
from antiphon.models.protocols import Message, ToolSpec, Transient
from antiphon.models.runtime.endpoint import given_for
from antiphon.models.speech_to_speech import protocol as up
from antiphon.models.speech_to_speech.openai_socket import PCM, Json, Socket, SocketModel, decoded, item
from antiphon.settings import Settings
from antiphon.usage import count

RETRY_PAUSES = (0.2, 0.6, 1.8)  # after a response that failed for a passing reason, such as a rate limit


class RealtimeModel(SocketModel):
    prefix = resource = "realtime"

    def __init__(self, model: str, settings: Settings) -> None:
        super().__init__(model, given_for("omni", settings))
        self._transcriber, self._voice = settings.omni_transcriber, settings.upstream_voice
        self._options = dict(self._endpoint.options)
        if cap := self._options.pop("max_tokens", None):
            self._options["max_output_tokens"] = cap
        if effort := self._options.pop("reasoning_effort", None):
            self._options["reasoning"] = {"effort": effort}
        self.abilities = up.Abilities(
            owns_turns=False, transcribes=self._transcriber != "none", takes_results=True, can_truncate=True
        )

    @asynccontextmanager
    async def connect(self, setup: up.ModelSetup) -> AsyncIterator["RealtimeSession"]:
        heard: Json = {"format": PCM, "turn_detection": {"type": "semantic_vad"}}
        if self.abilities.transcribes:
            heard["transcription"] = {"model": self._transcriber, **hinted(self._transcriber, setup.hints)}
        config = {
            "type": "realtime",
            "instructions": setup.instructions,
            "tools": [
                {"type": "function", "name": s.name, "description": s.description, "parameters": s.parameters}
                for s in map(portable_spec, setup.tools)
            ],
            "audio": {
                "input": heard,
                "output": {"format": PCM} | ({"voice": self._voice} if self._voice else {}),
            },
        }
        async with self._open(model=self.model) as socket:
            await socket.send("session.update", session=config | self._options)
            await socket.wait_for("session.updated")
            session = RealtimeSession(socket, setup.tools, str(self))
            for message in setup.history:
                await session.send(message)
            yield session


class RealtimeSession:
    def __init__(self, socket: Socket, tools: Sequence[ToolSpec], name: str) -> None:
        self._socket, self._tools, self._name = socket, tools, name
        self._retries = 0
        self._retry_at: float | None = None
        self._open_calls: list[str] = []
        self._active = ""  # the response that is being made
        self._responses: deque[tuple[str, Counter[str]]] = deque(maxlen=4)  # with the samples in each item

    async def send(self, message: up.ToModel) -> None:
        send = self._socket.send
        match message:
            case Message():
                await send("conversation.item.create", item=item(message, "system"))
            case up.DelegationResult(text, aloud):
                calls, self._open_calls = self._open_calls, []
                outputs = [{"type": "function_call_output", "call_id": c, "output": text} for c in calls]
                news = Message("system", f"Tell the caller: {text}" if aloud else text)
                for output in outputs or [item(news, "system")]:
                    await send("conversation.item.create", item=output)
                if aloud:
                    await send("response.create")
            case up.Respond():
                await send("response.create")
            case up.Instruct(instructions):
                await send("session.update", session={"type": "realtime", "instructions": instructions})
            case up.Cut(reply, seconds):
                await self._cut(reply, round(seconds * RATE))
            case _:
                await self._socket.send_audio("input_audio_buffer.append", message)

    async def _cut(self, reply: str, played: int) -> None:
        if reply == self._active:
            await self._socket.send("response.cancel", response_id=reply)
        for item_id, samples in list(dict(self._responses).get(reply, Counter()).items()):
            if played < samples:
                end = max(played, 0) * 1000 // RATE
                await self._socket.send(
                    "conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=end
                )
            played -= samples

    async def receive(self) -> AsyncIterator[up.FromModel]:
        while True:
            try:
                async with asyncio.timeout_at(self._retry_at):
                    event = await self._socket.receive()
            except TimeoutError:
                self._retry_at = None
                await self._socket.send("response.create")
                continue
            if event["type"] in ("response.created", "input_audio_buffer.speech_started"):
                self._retry_at = None
            for message in self._read(event):
                yield message

    def _read(self, event: Json) -> Iterator[up.FromModel]:
        match event["type"]:
            case "response.output_audio.delta" if event["response_id"] == self._active:
                clip = decoded(event["delta"])
                self._responses[-1][1][event["item_id"]] += len(clip.audio)
                yield clip
            case "response.output_audio_transcript.delta" if event["response_id"] == self._active:
                yield up.caption(event["delta"])
            case "input_audio_buffer.speech_started" | "input_audio_buffer.speech_stopped" as kind:
                yield up.CallerSpeaking(kind.endswith("started"))
            case "input_audio_buffer.committed":
                yield up.TurnTaken()
            case "conversation.item.input_audio_transcription.completed":
                yield up.CallerWords(" " + event["transcript"].strip())
            case "conversation.item.input_audio_transcription.failed":
                yield up.CallerWords("")
            case "response.created":
                self._active = event["response"]["id"]
                self._responses.append((self._active, Counter()))
                yield up.ReplyBegan(self._active)
            case "response.function_call_arguments.done":
                self._open_calls.append(event["call_id"])
                yield up.Delegated(own_name(event["name"], self._tools), event["arguments"])
            case "response.done":
                yield from self._done(event["response"])
            case "error" if event["error"].get("code") != "response_cancel_not_active":
                self._socket.warn(event["error"])

    def _done(self, response: Json) -> Iterator[up.FromModel]:
        if used := response.get("usage"):
            read, written = (used.get(f"{side}_token_details") or {} for side in ("input", "output"))
            cached_audio = (read.get("cached_tokens_details") or {}).get("audio_tokens", 0)
            count(
                self._name,
                input_tokens=used.get("input_tokens", 0),
                output_tokens=used.get("output_tokens", 0),
                cached_tokens=read.get("cached_tokens", 0),
                audio_input_tokens=read.get("audio_tokens", 0) - cached_audio,
                audio_output_tokens=written.get("audio_tokens", 0),
            )
        if response["id"] == self._active:
            self._active = ""
        if response.get("status") == "failed":
            error = (response.get("status_details") or {}).get("error") or {"message": "its response failed"}
            if not isinstance(failure := self._socket.failure(error), Transient):
                raise failure
            self._socket.warn(error)
            has_spoken = dict(self._responses).get(response["id"])
            if not has_spoken and self._retries < len(RETRY_PAUSES):
                self._retry_at = asyncio.get_running_loop().time() + RETRY_PAUSES[self._retries]
                self._retries += 1
                return
        self._retries = 0
        yield up.ReplyOver(response["id"], cancelled=response.get("status") == "cancelled")
