"""The routes that Twilio calls. They take its signatures and our one-use tokens in place of a key."""

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request, Response, WebSocket, WebSocketDisconnect

from antiphon.phone.dialler import Dialler
from antiphon.pipeline.switchboard import Unavailable
from antiphon.unattended.desk import Desk
from antiphon.unattended.hooks import Sms

if TYPE_CHECKING:
    from antiphon.transport.twilio.carrier import TwilioCarrier

START_TIMEOUT = 5


def twilio_routes(dialler: Dialler, desk: Desk) -> APIRouter:
    router = APIRouter(prefix="/twilio")

    def twilio() -> "TwilioCarrier":
        if not (hasattr(dialler, "carrier") and dialler.carrier.twilio):
            raise Unavailable("The telephone is still warming up")
        return dialler.carrier.twilio

    async def signed_form(request: Request, path: str) -> dict[str, str]:
        async with request.form(max_files=0, max_fields=200, max_part_size=8192) as fields:
            form = {name: str(value) for name, value in fields.items()}
        if not twilio().api.signed(path, form, request.headers):
            raise HTTPException(403, "The signature is wrong: check twilio_token and twilio_public_url")
        return form

    @router.post("/voice")
    async def incoming_call(request: Request) -> Response:
        return Response(twilio().ring(await signed_form(request, "voice")), media_type="text/xml")

    @router.post("/sms")
    async def message(request: Request) -> Response:
        form = await signed_form(request, "sms")
        if not isinstance(source := desk.sources.get("sms"), Sms):
            raise HTTPException(404, "The agent's sources have no Sms()")
        await desk.offer(source, *source.read(form))
        return Response("<Response/>", media_type="text/xml")

    @router.post("/{step}/{line_id}")
    async def progress(step: str, line_id: str, request: Request) -> Response:
        form = await signed_form(request, f"{step}/{line_id}")
        return Response(twilio().webhook(step, line_id, form), media_type="text/xml")

    @router.websocket("/stream")
    async def media_stream(socket: WebSocket) -> None:
        carrier = twilio()
        await socket.accept()
        line = None
        with suppress(TimeoutError, WebSocketDisconnect, ValueError, LookupError, TypeError, RecursionError):
            async with asyncio.timeout(START_TIMEOUT):
                while (message := json.loads(await socket.receive_text()))["event"] == "connected":
                    pass
            stream_sid = str(message["start"]["streamSid"])
            line = carrier.claim(str(message["start"]["customParameters"]["token"]))
        if line:
            await line.stream(stream_sid, socket.iter_text(), socket.send_text)
        with suppress(RuntimeError, WebSocketDisconnect):  # Twilio closed it first
            await socket.close(1000 if line else 1008)

    return router
