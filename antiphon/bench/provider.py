"""A stand-in for a hosted provider, with real routes, so that every system uses its own stock adapter.

Under /hosted it has a hosted model's delays, and under /instant none.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Response
from fastapi.responses import StreamingResponse

from antiphon.audio.samples import to_pcm16
from antiphon.bench import stand_ins
from antiphon.bench.streaming_provider import Script, streaming_routes

Speed = Literal["hosted", "instant"]
Json = Annotated[dict[str, Any], Body()]


def make_app() -> FastAPI:
    app, voice = FastAPI(), stand_ins.RecordedVoice()
    script: Script = []
    app.include_router(streaming_routes(script, voice), prefix="/hosted")

    @app.get("/readyz")
    async def ready() -> None: ...

    @app.post("/script")
    async def set_script(words: Annotated[Script, Body()]) -> None:
        """The words that the caller is about to say."""
        script[:] = words

    @app.post("/{speed}/chat/completions")
    async def chat(speed: Speed, body: Json) -> StreamingResponse:
        answer, began = stand_ins.answer_to(str(body["messages"][-1]["content"])), time.monotonic()

        async def chunks() -> AsyncIterator[str]:
            for index, token in enumerate([*stand_ins.tokens(answer), None]):
                due = stand_ins.TALKER_DELAY + index / stand_ins.TOKENS_PER_SECOND
                await asyncio.sleep(began + due * (speed == "hosted") - time.monotonic())
                choice = {"index": 0, "delta": {"content": token}, "finish_reason": None if token else "stop"}
                yield f"data: {json.dumps({'id': 'stand-in', 'choices': [choice]})}\n\n"
            yield "data: [DONE]\n\n"

        return StreamingResponse(chunks(), media_type="text/event-stream")

    @app.post("/instant/audio/speech")
    async def speak(body: Json) -> Response:
        clip = await voice.say(stand_ins.phrase_of(body["input"]))
        return Response(to_pcm16(clip.audio), media_type="audio/pcm")

    return app
