"""Gemini Live's connections. One lasts about ten minutes, and the session is then resumed on another."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from google import genai
from google.genai import errors, types
from google.genai.live import AsyncSession
from pydantic import ValidationError
from websockets.exceptions import ConnectionClosed

from antiphon.audio.samples import LISTENING_RATE, RATE, Resampler, to_pcm16
from antiphon.errors import AntiphonError
from antiphon.images import Image
from antiphon.models.llm.portable import portable_spec
from antiphon.models.protocols import Message, ModelError, Transient
from antiphon.models.runtime.endpoint import Provider, given_for
from antiphon.models.runtime.vendor_socket import CONNECT_DEADLINE, REFUSALS, Vendor
from antiphon.models.speech_to_speech import protocol as up
from antiphon.models.speech_to_speech.gemini_turns import GeminiTurns
from antiphon.settings import Settings
from antiphon.usage import count

GEMINI = Provider("https://generativelanguage.googleapis.com", "GEMINI_API_KEY")
CHUNK = 2 * LISTENING_RATE // 25  # bytes in 40 ms; the SDK checks each message twice over
MOST_RESENT = 25 * 60  # chunks
MOST_UNREAD = 1000
Send = Callable[[AsyncSession], Awaitable[None]]


class GeminiModel(Vendor):
    provider, prefix = GEMINI, "gemini"
    abilities = up.Abilities(owns_turns=False, transcribes=True, takes_results=True, keeps_instructions=True)

    def __init__(self, model: str, settings: Settings) -> None:
        super().__init__(model, **given_for("omni", settings))
        if not self.url.startswith("wss"):
            raise AntiphonError(f"The URL of {self} must start with https://")
        options = dict(self.endpoint.options)
        if cap := options.pop("max_tokens", None):
            options["max_output_tokens"] = cap
        if effort := options.pop("reasoning_effort", None):
            options["thinking_config"] = (
                {"thinking_budget": 0} if effort == "none" else {"thinking_level": effort}
            )
        if voice := settings.upstream_voice:
            options["speech_config"] = {"voice_config": {"prebuilt_voice_config": {"voice_name": voice}}}
        try:
            self._options = types.LiveConnectConfig(**options).model_dump(exclude_unset=True)
        except ValidationError as error:
            problem = error.errors()[0]
            raise AntiphonError(f"Bad omni_options {problem['loc'][0]}: {problem['msg']}") from None

    async def start(self) -> None:
        await super().start()
        http = types.HttpOptions(
            base_url=re.sub("^ws", "http", self.url),
            api_version="v1beta",
            async_client_args=self.socket_options,
        )
        self._client = await asyncio.to_thread(
            genai.Client, vertexai=False, api_key=self.endpoint.bearer, http_options=http
        )

    async def close(self) -> None:
        if hasattr(self, "_client"):
            await self._client.aio.aclose()

    @asynccontextmanager
    async def connect(self, setup: up.ModelSetup) -> AsyncIterator["GeminiSession"]:
        session = GeminiSession(self, setup)
        holding = asyncio.create_task(session.hold())
        try:
            await session.ready()
            yield session
        finally:
            holding.cancel()
            await asyncio.gather(holding, return_exceptions=True)

    @asynccontextmanager
    async def connection(self, setup: up.ModelSetup, handle: str | None) -> AsyncIterator[AsyncSession]:
        functions = [
            {"name": spec.name, "description": spec.description, "parameters_json_schema": spec.parameters}
            for spec in map(portable_spec, setup.tools)
        ]
        config: dict[str, Any] = {
            "response_modalities": ["AUDIO"],
            "system_instruction": setup.instructions or None,
            "tools": [{"function_declarations": functions}] if functions else None,
            "input_audio_transcription": {"custom_vocabulary": [*setup.hints.vocabulary] or None},
            "output_audio_transcription": {},
            "session_resumption": {"handle": handle},
            "context_window_compression": {"sliding_window": {}},  # or a session ends after 15 minutes
        }
        opening = self._client.aio.live.connect(
            model=self.name, config=types.LiveConnectConfig(**config | self._options)
        )
        with self.failures(), self._sdk_failures():
            async with asyncio.timeout(2 * CONNECT_DEADLINE) as deadline, opening as live:
                deadline.reschedule(None)
                yield live

    @contextmanager
    def _sdk_failures(self) -> Iterator[None]:
        try:
            yield
        except errors.APIError as error:
            problem = f"it closed the connection: {error.code} {error.details}"
            raise self.endpoint.refusal(problem, passes=error.code not in REFUSALS) from None


class GeminiSession:
    def __init__(self, model: GeminiModel, setup: up.ModelSetup) -> None:
        self._model, self._setup, self._turns = model, setup, GeminiTurns(setup.tools)
        self._live: AsyncSession | None = None
        self._failure: ModelError | None = None
        self._unread: asyncio.Queue[types.LiveServerMessage | None] = asyncio.Queue(MOST_UNREAD)
        self._settled = asyncio.Event()
        self._handle: str | None = None  # set only while it holds all of the model's replies
        self._since_handle: deque[Send] = deque(maxlen=MOST_RESENT)
        self._context = [*setup.history]  # held back during a reply, which any content would cut off
        self._resampler, self._unsent = Resampler(LISTENING_RATE), b""

    async def ready(self) -> None:
        await self._settled.wait()
        if self._failure:
            raise self._failure

    async def hold(self) -> None:
        try:
            while True:
                await self._hold_one()
        except ModelError as error:
            self._failure = error
            self._settled.set()
            await self._unread.put(None)

    async def _hold_one(self) -> None:
        """Returns if the session can be resumed with nothing lost, and nothing said again."""
        is_leaving, has_worked = False, False
        try:
            async with self._model.connection(self._setup, self._handle) as live:
                for send in [*self._since_handle]:
                    await send(live)
                self._live = live
                self._settled.set()
                while True:
                    async for message in live.receive():
                        has_worked = True
                        if message.tool_call or (
                            message.server_content and message.server_content.model_turn
                        ):
                            self._handle = None
                        if (update := message.session_resumption_update) and update.resumable:
                            self._handle = update.new_handle
                            self._since_handle.clear()
                        if message.usage_metadata:
                            _count(self._model, message.usage_metadata)
                        await self._unread.put(message)
                        is_leaving |= bool(message.go_away)
                        if is_leaving and self._handle:
                            self._settled.clear()
                            return
        except Transient:
            if not (has_worked and self._handle):
                raise
            self._settled.clear()

    async def send(self, message: up.ToModel) -> None:
        match message:
            case Message():
                self._context.append(message)
            case up.DelegationResult(text, aloud) if calls := self._turns.answer_calls(aloud=aloud):
                responses = [
                    types.FunctionResponse(id=c.id, name=c.name, response={"output": text}) for c in calls
                ]
                await self._send(lambda live: live.send_tool_response(function_responses=responses))
            case up.DelegationResult(text, aloud):
                self._context.append(Message("system", f"Tell the caller: {text}" if aloud else text))
                await self._send_context(answered=aloud)
            case up.Respond():
                await self._send_context(answered=True)
            case _ if not isinstance(message, up.Cut | up.Instruct):
                self._unsent += to_pcm16(self._resampler.feed(message, RATE))
                if len(self._unsent) >= CHUNK:
                    await self._send_context(answered=False)
                    audio = types.Blob(data=self._unsent, mime_type=f"audio/pcm;rate={LISTENING_RATE}")
                    self._unsent = b""
                    await self._send(lambda live: live.send_realtime_input(audio=audio))

    async def _send_context(self, *, answered: bool) -> None:
        if not answered and (self._turns.is_busy or not self._context):
            return
        messages, self._context = self._context or [Message("system", "It is your turn to speak.")], []
        turns: Any = [
            {
                "role": "model" if m.role == "assistant" else "user",
                "parts": [*map(_picture, m.images), {"text": m.content}],
            }
            for m in messages
        ]
        self._turns.was_asked |= answered
        await self._send(lambda live: live.send_client_content(turns=turns, turn_complete=answered))

    async def _send(self, send: Send) -> None:
        await self.ready()
        assert self._live
        self._since_handle.append(send)
        with suppress(ConnectionClosed):  # `hold` finds it too, and sends this again
            await send(self._live)

    async def receive(self) -> AsyncIterator[up.FromModel]:
        now = asyncio.get_running_loop().time
        while True:
            try:
                async with asyncio.timeout_at(self._turns.words_due):
                    message = await self._unread.get()
            except TimeoutError:
                yield self._turns.late_words()
                continue
            if not message:
                raise self._failure or ModelError("the session ended")
            for each in self._turns.read(message, now()):
                yield each


def _picture(image: Image) -> dict[str, Any]:
    return {"inline_data": {"data": image.data, "mime_type": image.media_type}}


def _count(model: GeminiModel, used: types.UsageMetadata) -> None:
    def audio(details: list[types.ModalityTokenCount] | None) -> int:
        return sum(part.token_count or 0 for part in details or () if part.modality == "AUDIO")

    count(
        model,
        input_tokens=used.prompt_token_count or 0,
        output_tokens=(used.response_token_count or 0) + (used.thoughts_token_count or 0),
        cached_tokens=used.cached_content_token_count or 0,
        audio_input_tokens=audio(used.prompt_tokens_details) - audio(used.cache_tokens_details),
        audio_output_tokens=audio(used.response_tokens_details),
    )
