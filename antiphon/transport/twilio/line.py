"""One Twilio call: its media stream, and the webhooks that tell how it is going."""

import asyncio
import base64
import json
import math
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from twilio.twiml.voice_response import VoiceResponse

from antiphon.audio.g711 import G711Decoder, G711Encoder
from antiphon.audio.samples import Audio
from antiphon.errors import AntiphonError
from antiphon.transport.line import NUMBER, Line, LineEnd, LineOutcome, checked_keys, refused_with
from antiphon.transport.sip.address import is_dialable
from antiphon.transport.twilio.api import TRIAL, Api, Refused

BACKLOG = 1000  # messages, which is over ten seconds of speech
TRANSFER_RINGS_FOR = 30
ENDINGS: dict[str, tuple[LineOutcome, str]] = {
    "busy": ("busy", "busy"),
    "no-answer": ("no_answer", "no_answer"),
    "canceled": ("no_answer", "cancelled"),
    "failed": ("failed", "rejected"),
}
ERROR_CODES: dict[object, str] = {20003: "wrong_password", 21211: "bad_number", 21217: "bad_number"}
SECONDS_PER_KEY = 0.5
NO_NEWS = LineEnd("failed", "unreachable", detail="Twilio did not call back: check twilio_public_url")
NO_STREAM = LineEnd("failed", "no_media", detail="No audio came from Twilio: check twilio_public_url")


class TwilioLine(Line):
    def __init__(self, remote: str, api: Api, timeout: float) -> None:
        super().__init__("twilio", remote)
        self.id = secrets.token_hex(12)
        self.sid: str | None = None
        self.token: str | None = None  # admits one media stream
        self._api, self._timeout = api, timeout
        self._encoder, self._decoder = G711Encoder(), G711Decoder()
        self._outbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue(BACKLOG)
        self._marks: dict[str, Callable[[], None]] = {}
        self._redirecting = asyncio.Lock()
        self._streaming = False
        self._limit: asyncio.TimerHandle | None = None
        self._redirect_over, self._released = asyncio.Event(), asyncio.Event()

    async def run(self, ring_for: float | None) -> None:
        """Dials if given a time to ring for, and lets go of the call once the line has ended."""
        try:
            if ring_for is None:
                self._end_unless_streaming(self._timeout, NO_STREAM)
            else:
                await self._dial(ring_for)
            await self.ended.wait()
            if self.sid and self.end and self.end.reason not in ("they_hung_up", "transferred", "busy"):
                with suppress(AntiphonError):  # it is over already, or will be when the stream closes
                    await self._api.post(f"Calls/{self.sid}", Status="completed")
        finally:
            self.finish(LineEnd("failed", "error"))
            if self._limit:
                self._limit.cancel()
            self._redirect_over.set()
            self._released.set()

    def connect_twiml(self, before: VoiceResponse | None = None) -> str:
        self.token, twiml = secrets.token_urlsafe(24), before or VoiceResponse()
        url = "ws" + self._api.webhook("stream").removeprefix("http")
        twiml.connect().stream(url=url).parameter(name="token", value=self.token)
        return str(twiml)

    def webhook(self, step: str, form: Mapping[str, str]) -> str:
        """Takes a signed request of Twilio's about this call, and returns TwiML."""
        status, code = form.get("CallStatus", ""), form.get("SipResponseCode", "")
        sip_code = int(code) if code.isdecimal() else None
        if step == "transferred" or form.get("DialCallStatus") in ("completed", "answered"):
            self.finish(LineEnd("completed", "transferred"))
        elif status in ENDINGS:
            detail = f"Twilio reports the call as {status}"
            self.finish(
                refused_with(sip_code, detail) if sip_code else LineEnd(*ENDINGS[status], None, detail)
            )
        elif status == "completed":
            self.finish(LineEnd("completed", "they_hung_up", sip_code) if self.answered else NO_STREAM)
        elif step == "back":
            self._end_unless_streaming(self._timeout, NO_STREAM)
            return self.connect_twiml()
        elif status == "ringing" and not self.answered:
            self.move_to("ringing")
        elif status == "in-progress" and not self.answered:
            self._end_unless_streaming(self._timeout, NO_STREAM)
        return str(VoiceResponse())

    async def stream(
        self, stream_sid: str, messages: AsyncIterator[str], send: Callable[[str], Awaitable[None]]
    ) -> None:
        """Carries the media stream, from after its `start`, until either side ends it."""

        async def write() -> None:
            while True:
                await send(json.dumps(await self._outbox.get() | {"streamSid": stream_sid}))

        self._streaming = True
        self._redirect_over.set()
        self.move_to("connected")
        jobs = [asyncio.create_task(job) for job in (self._read(messages), write(), self.ended.wait())]
        try:
            await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._streaming = False
            self._marks.clear()
            if not self._redirecting.locked():
                self.finish(LineEnd("failed", "no_media", detail="Twilio's media stream broke off"))
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    def play(self, frame: Audio) -> None:
        self._send("media", media={"payload": base64.b64encode(self._encoder.encode(frame)).decode()})

    def when_played(self, callback: Callable[[], None]) -> None:
        if self._streaming:
            self._marks[name := secrets.token_hex(6)] = callback
            self._send("mark", mark={"name": name})

    def flush(self) -> None:
        self._marks.clear()  # Twilio returns the marks of cleared audio too
        self._send("clear")

    async def press(self, keys: str) -> None:
        """Menus ignore tones in a stream, so Twilio drops ours, presses the keys, and opens another."""
        (twiml := VoiceResponse()).play(digits=checked_keys(keys))
        limit = SECONDS_PER_KEY * len(keys) + self._timeout
        async with self._redirected(limit):
            await self._api.post(f"Calls/{self.sid}", Twiml=self.connect_twiml(twiml))

    @asynccontextmanager
    async def _redirected(self, limit: float) -> AsyncIterator[None]:
        """The block gives the call new TwiML, and is left at the next stream or the call's end."""
        async with self._redirecting:
            self._require_answer()
            self._redirect_over.clear()
            self._end_unless_streaming(limit, NO_STREAM)
            yield
            with suppress(TimeoutError):
                await asyncio.wait_for(self._redirect_over.wait(), limit + 1)

    async def transfer(self, target: str) -> None:
        """Twilio drops our stream to dial, and opens a new one if nobody answers."""
        if not is_dialable(target):
            raise AntiphonError(f"{target!r} is not a number or a sip: URI")
        twiml, limit = VoiceResponse(), TRANSFER_RINGS_FOR + 2 * self._timeout
        dial = twiml.dial(action=self._api.webhook(f"back/{self.id}"), timeout=TRANSFER_RINGS_FOR)
        (dial.number if NUMBER.fullmatch(target) else dial.sip)(
            target,
            status_callback=self._api.webhook(f"transferred/{self.id}"),
            status_callback_event="answered",
        )
        async with self._redirected(limit):
            await self._api.post(f"Calls/{self.sid}", Twiml=str(twiml))
        if not self.end or self.end.reason != "transferred":
            raise AntiphonError("The call was not transferred (nobody answered)")

    async def hang_up(self) -> None:
        self._hung_up_by("we")
        await self._released.wait()

    async def _dial(self, ring_for: float) -> None:
        self._end_unless_streaming(ring_for + self._timeout, NO_NEWS)
        try:
            call = await self._api.post(
                "Calls",
                To=self.remote,
                From=self._api.number,
                Twiml=self.connect_twiml(),
                Timeout=str(min(600, math.ceil(ring_for))),
                StatusCallback=self._api.webhook(f"status/{self.id}"),
                StatusCallbackEvent=["ringing", "answered", "completed"],
            )
            self.sid = call.get("sid")
        except Refused as error:
            trial = error.code not in ERROR_CODES and await self._api.is_trial()
            self.finish(
                LineEnd(
                    "failed", ERROR_CODES.get(error.code, "rejected"), detail=TRIAL if trial else str(error)
                )
            )
        except AntiphonError as error:
            self.finish(LineEnd("failed", "unreachable", detail=str(error)))

    def _end_unless_streaming(self, seconds: float, end: LineEnd) -> None:
        """Replaces the last such limit."""
        if self._limit:
            self._limit.cancel()
        self._limit = asyncio.get_running_loop().call_later(
            seconds, lambda: None if self._streaming else self.finish(end)
        )

    async def _read(self, messages: AsyncIterator[str]) -> None:
        async with asyncio.timeout(self._timeout) as no_media:
            async for text in messages:
                match json.loads(text):
                    case {"event": "media", "media": {"payload": str(payload)}}:
                        no_media.reschedule(asyncio.get_running_loop().time() + self._timeout)
                        self.on_audio(self._decoder.decode(base64.b64decode(payload)))
                    case {"event": "dtmf", "dtmf": {"digit": str(digit)}}:
                        self.on_key(digit)
                    case {"event": "mark", "mark": {"name": str(name)}} if name in self._marks:
                        self._marks.pop(name)()
                    case {"event": "stop"}:
                        if not self._redirecting.locked():
                            self._hung_up_by("they")
                        return

    def _send(self, event: str, **fields: Any) -> None:
        if self._outbox.full() or len(self._marks) > BACKLOG:
            self.finish(LineEnd("failed", "no_media", detail="Twilio stopped taking our audio"))
        elif self._streaming:
            self._outbox.put_nowait({"event": event, **fields})
