"""Twilio as its documents describe it, on loopback: the REST API, signed webhooks and media streams."""

import asyncio
import base64
import hashlib
import hmac
import json
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from app_server import KEY, app_server
from line_support import until

from antiphon.audio.g711 import G711Decoder, G711Encoder
from antiphon.audio.samples import FRAME

TOKEN, PUBLIC = "twilio-auth-token", "https://agent.example"


def signature(url, form, key=TOKEN, digest=hashlib.sha1):
    text = url + "".join(name + form[name] for name in sorted(form))
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), digest)).decode()


class Stream:
    def __init__(self, socket):
        self.socket, self.received = socket, []

    async def read(self):
        async for text in self.socket:
            self.received.append(json.loads(text))

    def events(self, name):
        return [message for message in self.received if message["event"] == name]

    def heard(self):
        payloads = [base64.b64decode(message["media"]["payload"]) for message in self.events("media")]
        return G711Decoder().decode(b"".join(payloads))

    async def send(self, event, **fields):
        await self.socket.send(json.dumps({"event": event, "streamSid": "MZ1", event: fields}))

    async def say(self, audio):
        encoder = G711Encoder()
        for start in range(0, len(audio), FRAME):
            payload = base64.b64encode(encoder.encode(audio[start : start + FRAME])).decode()
            await self.send("media", track="inbound", payload=payload)


class Twilio:
    def __init__(self):
        self.requests, self.server = [], None
        self.reply = 201, {"sid": "CA1"}
        self.account_type = "Full"

    async def serve(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        form = dict(parse_qsl((await reader.readexactly(int(headers.get("content-length", 0)))).decode()))
        status, body = self.reply
        if first.startswith("GET /2010-04-01/Accounts/AC1.json"):
            status, body = 200, {"type": self.account_type}
        elif self.account_type == "Trial" and "Twiml" in form:
            status, body = 400, {"message": "Invalid or disallowed parameters provided"}
        else:
            self.requests.append(form | {"path": first.split()[1], "authorization": headers["authorization"]})
        writer.write(f"HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{json.dumps(body)}".encode())
        writer.close()

    async def next_request(self):
        return (await until(lambda: self.requests)).pop(0)

    async def webhook(self, url, headers=None, **form):
        """As a tunnel would pass it on: under the public name, and without the server's key."""
        signed = {"Host": "agent.example", "Authorization": "", "X-Twilio-Signature": signature(url, form)}
        return await self.server.http.post(
            url.removeprefix(PUBLIC), data=form, headers=signed | (headers or {})
        )

    @asynccontextmanager
    async def stream(self, twiml):
        element = ElementTree.fromstring(twiml).find("Connect/Stream")
        assert element.get("url") == "wss://agent.example/twilio/stream"
        parameters = {each.get("name"): each.get("value") for each in element}
        async with self.server.connect("/twilio/stream", additional_headers={}) as socket:
            stream = Stream(socket)
            await socket.send(json.dumps({"event": "connected", "protocol": "Call"}))
            await stream.send("start", streamSid="MZ1", callSid="CA1", customParameters=parameters)
            reading = asyncio.create_task(stream.read())
            try:
                yield stream
            finally:
                reading.cancel()
                await asyncio.gather(reading, return_exceptions=True)


@asynccontextmanager
async def twilio_and_server(models=None, agent=None, **settings):
    """The mock, whose `server` is a real one on fake models that uses it as its `carrier`."""
    twilio = Twilio()
    async with await asyncio.start_server(twilio.serve, "127.0.0.1", 0) as api:
        account = {"twilio_account": "AC1", "twilio_token": TOKEN, "twilio_number": "+12025550100"}
        places = {
            "twilio_public_url": PUBLIC,
            "twilio_api_url": f"http://127.0.0.1:{api.sockets[0].getsockname()[1]}",
        }
        async with app_server(models, agent, api_key=KEY, **account | places | settings) as twilio.server:
            twilio.carrier = twilio.server.dialler.carrier.twilio
            yield twilio
