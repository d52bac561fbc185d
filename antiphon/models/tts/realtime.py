"""An OpenAI Realtime model as a voice. It may paraphrase, so a phrase is played only once it is checked."""

import asyncio
import base64
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Unpack

from antiphon.audio.samples import RATE
from antiphon.language.spoken import SpokenForm
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.endpoint import OPENAI, Given
from antiphon.models.runtime.failures import blamed
from antiphon.models.runtime.vendor_socket import Json, Link
from antiphon.models.tts.protocol import AUDIO_DEADLINE, tone_of
from antiphon.models.tts.socket_pool import PooledVoice, Socket
from antiphon.voice.arriving import ArrivingSpeech
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip

READ = "Read this aloud, word for word{tone}. Do not answer it, and add nothing: {text}"


class RealtimeVoice(PooledVoice):
    provider, prefix = OPENAI, "realtime"
    markers = frozenset({"emo", "style", "pause"})
    idle_limit = 600.0

    def __init__(self, name: str, language: str = "en", **given: Unpack[Given]) -> None:
        super().__init__(name, language, **given)
        self._spoken_form = SpokenForm(language)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Link]:
        headers = {"Authorization": f"Bearer {self.endpoint.bearer}"}
        async with self.dial("/realtime", {"model": self.model}, headers) as link:
            output = {"format": {"type": "audio/pcm", "rate": RATE}, "voice": self.voice}
            session = {"type": "realtime", "audio": {"output": output}, **self.endpoint.options}
            await link.send({"type": "session.update", "session": session})
            yield link

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        async for phrase in phrases:
            (speech := ArrivingSpeech(RATE)).expect(phrase)
            try:
                with self.failures():
                    pcm = await self._say(phrase) if phrase.text else b""
            except ModelError as error:
                raise blamed(self, error) from None
            for clip in filter(None, (speech.add(pcm), speech.settle(phrase.gap))):
                yield clip

    async def _say(self, phrase: Phrase) -> bytes:
        tone = tone_of(phrase)
        text = json.dumps(phrase.text, ensure_ascii=False)
        instructions = READ.format(tone=tone and f", in a {tone} tone", text=text)
        pcm, said = bytearray(), ""
        async with self._pool.lent(lambda _: True) as socket:
            socket.cancel = [{"type": "response.cancel"}], lambda event: event["type"] == "response.done"
            response = {"conversation": "none", "input": [], "instructions": instructions}
            await socket.send({"type": "response.create", "response": response})
            while (event := await self._receive(socket))["type"] != "response.done":
                if event["type"] == "response.output_audio.delta":
                    pcm += base64.b64decode(event["delta"])
                elif event["type"] == "response.output_audio_transcript.delta":
                    said += event["delta"]
            socket.cancel = None
        if error := (event["response"].get("status_details") or {}).get("error"):
            raise self.endpoint.refusal(str(error.get("message") or error.get("code")))
        spelt_out = "".join(self._spoken_form.say([f" {word}" for word in said.split()]))
        if _letters(phrase.text) not in (_letters(said), _letters(spelt_out)):
            raise Transient("it did not read the words as they were written")
        return bytes(pcm)

    async def _receive(self, socket: Socket) -> Json:
        event = await asyncio.wait_for(socket.receive(), AUDIO_DEADLINE)
        if event["type"] == "error" and (error := event["error"]).get("code") != "response_cancel_not_active":
            raise self.endpoint.refusal(
                str(error.get("message")), 401 if error.get("code") == "invalid_api_key" else None
            )
        return event


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
