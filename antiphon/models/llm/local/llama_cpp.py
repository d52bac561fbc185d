"""llama.cpp in a child process, with its slots and prompt cache managed here."""

import asyncio
import math
import secrets
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2

from antiphon.errors import first_line
from antiphon.models.llm.chat import ChatModel, chat_messages
from antiphon.models.llm.local.orders import Chances
from antiphon.models.llm.quirks import Quirk, suited
from antiphon.models.protocols import Delta, Message, ModelError, Request, Transient
from antiphon.models.runtime.failures import classify
from antiphon.models.runtime.scheduler import Job, Priority, Scheduler
from antiphon.models.runtime.worker import Worker, usable_cores
from antiphon.settings import Settings

# A piece cannot be interrupted, so it is the longest that the talker can be kept waiting.
# llama.cpp multiplies four rows at a time.
PREFILL_PIECE, LONG_PIECE = 8, 256
TALKER_SLOTS = 2  # so that two calls at once keep their cached prompts
NEWS_OF_DEATH = 0.2  # a crashed process drops its connections a moment before it is known to have gone
OPEN_END = "\ue000"


@dataclass(eq=False)
class Slot:
    """One of llama.cpp's cached prompts."""

    id: int
    role: str
    conversation: str | None = None
    cached: list[int] | tuple[Message, ...] = ()
    reading: "asyncio.Task[Any] | None" = None  # of `cached`, which tells what is likely to follow it


@dataclass(frozen=True)
class _SlotRequest(Request):
    slot: int = 0


class _SlotChat(ChatModel):
    def _fields(self, request: Request) -> dict[str, Any]:
        assert isinstance(request, _SlotRequest)
        grammar = {"grammar": request.grammar} if request.grammar else {}
        return super()._fields(request) | {"id_slot": request.slot, "temperature": 0} | grammar


class LlamaCpp:
    def __init__(
        self, path: Path, scheduler: Scheduler, settings: Settings, slots: int = TALKER_SLOTS
    ) -> None:
        self._path, self.context, self._scheduler = path, settings.context, scheduler
        self._exits = AsyncExitStack()
        self._slots = [*(Slot(index, "talker") for index in range(slots)), Slot(slots, "reasoner")]
        self._readings: set[asyncio.Task[Any]] = set()

    async def start(self) -> None:
        self.key = key = secrets.token_hex(16)
        engine = "antiphon.models.llm.local.llama_cpp_engine:LlamaEngine"
        self._worker = Worker(
            self._scheduler,
            engine,
            str(self._path),
            len(self._slots),
            self.context,
            key,
            usable_cores(),
            openmp=True,
        )
        self._exits.push_async_callback(self._worker.close)
        await self._worker.start()
        url = await self._worker.call(Priority.TALKER, "address")
        self._worker.arguments += (urlsplit(url).port,)  # after a crash it comes back at the same address
        self._worker.on_death = self._forget_prompts
        self.url = f"{url}/v1"
        self._chat = _SlotChat("local", base_url=self.url, api_key=key)
        self._exits.push_async_callback(self._chat.close)
        await self._chat.start()
        headers = {"Authorization": f"Bearer {key}"}
        limits = httpx2.Limits(keepalive_expiry=3)  # llama.cpp closes an idle connection after 5 s
        self._http = httpx2.AsyncClient(
            base_url=url, headers=headers, timeout=None, trust_env=False, limits=limits
        )
        self._exits.push_async_callback(self._http.aclose)
        try:
            await self._tokens((Message("assistant", "a"), Message("user", "b"), Message("user", "c")))
        except ModelError:
            self._chat.quirks.add(Quirk.ALTERNATING_ROLES)

    async def close(self) -> None:
        for reading in self._readings:
            reading.cancel()
        await asyncio.gather(*self._readings, return_exceptions=True)
        await self._exits.aclose()

    def _forget_prompts(self) -> None:
        for slot in self._slots:
            slot.cached, slot.reading = (), None

    def release(self, conversation: str) -> None:
        for slot in self._slots:
            if slot.conversation == conversation:
                slot.conversation = None

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        """An answer that fails before its first word is asked for again, after the restart if need be."""
        for may_retry in True, False:
            await self._worker.running()
            if request.role == "talker":
                generation = self._generate(request, Job(Priority.TALKER, self._worker, self._slot(request)))
            else:
                generation = self._generate_in_the_gaps(request)
            try:
                async with aclosing(generation):
                    async for delta in generation:
                        may_retry = False
                        yield delta
                return
            except ModelError as error:
                if not may_retry or type(error) not in (ModelError, Transient):
                    raise
                await asyncio.sleep(NEWS_OF_DEATH)

    async def prefill(self, request: Request, *, at_once: bool = False) -> None:
        """Caches the prompt up to the end of its last message's text, a piece at a time."""
        slot = self._slot(request)
        priority = Priority.PREFILL if request.role == "talker" else Priority.BACKGROUND
        tokens: list[int] = []
        while not tokens or slot.cached != tokens:
            async with self._scheduler.run(Job(priority, self._worker, slot)):
                tokens = tokens or await self._tokens(request.messages)
                cached = slot.cached if isinstance(slot.cached, list) else await self._tokens(slot.cached)
                known = next((i for i, t in enumerate(tokens) if cached[i : i + 1] != [t]), len(tokens))
                if known == len(tokens):
                    return
                await self._read(slot, tokens[: known + (LONG_PIECE if at_once else PREFILL_PIECE)])

    async def likeliest(self, request: Request, opening: str | None = None) -> Chances:
        slot, (*earlier, last) = self._slot(request), request.messages
        async with self._scheduler.run(Job(Priority.TALKER, self._worker, slot)):
            if opening is None and last.role != "assistant":
                earlier, last = [*earlier, last], Message("assistant", "")
            tokens = await self._tokens(
                (*earlier, last if opening is None else replace(last, content=opening))
            )
            answer = await self._read(slot, tokens)
        steps = answer.get("completion_probabilities") or [{"top_logprobs": []}]
        return [(option["token"], math.exp(option["logprob"])) for option in steps[0]["top_logprobs"]]

    async def _read(self, slot: Slot, tokens: list[int]) -> Any:
        """The answer is kept, even if nobody waits for it: the last prefill is often the turn's score."""
        if tokens != slot.cached or not slot.reading:
            options = {"n_predict": 1, "n_probs": 40, "temperature": 0, "id_slot": slot.id}
            reading = asyncio.create_task(self._post("/completion", prompt=tokens, **options))
            slot.cached, slot.reading = tokens, reading
            self._readings.add(reading)
            reading.add_done_callback(self._done_reading)
        return await asyncio.shield(slot.reading)

    def _done_reading(self, reading: asyncio.Task[Any]) -> None:
        self._readings.discard(reading)
        if reading.cancelled() or reading.exception():
            for slot in self._slots:
                if slot.reading is reading:
                    slot.cached, slot.reading = (), None

    async def _generate(self, request: Request, job: Job) -> AsyncGenerator[Delta, None]:
        slot = job.lane
        assert isinstance(slot, Slot)
        sent = _SlotRequest(**vars(request), slot=slot.id)
        async with self._scheduler.run(job), aclosing(self._chat.stream(sent)) as deltas:
            text = ""
            slot.cached = request.messages
            async for delta in deltas:
                text += delta if isinstance(delta, str) else ""
                slot.cached = (*request.messages, Message("assistant", text))
                yield delta

    async def _generate_in_the_gaps(self, request: Request) -> AsyncGenerator[Delta, None]:
        """Steps aside whenever the talker needs the model, and starts the answer again afterwards."""
        while True:
            await self.prefill(request)
            job = Job(Priority.BACKGROUND, self._worker, self._slot(request))
            answer = []
            async with aclosing(self._generate(request, job)) as deltas:
                async for delta in deltas:
                    if job.in_the_way:
                        break
                    answer.append(delta)
                else:
                    break
        for delta in answer:
            yield delta

    def _slot(self, request: Request) -> Slot:
        """The conversation's own slot, else a free one, else the one that has been idle longest."""
        slots = [slot for slot in self._slots if slot.role == request.role]
        own = [slot for slot in slots if slot.conversation == request.conversation]
        free = [slot for slot in slots if slot.conversation is None]
        slot = (own or free[::-1] or slots)[0]
        slot.conversation = request.conversation
        self._slots.remove(slot)
        self._slots.append(slot)
        return slot

    async def _tokens(self, messages: tuple[Message, ...]) -> list[int]:
        """The prompt without the template that would close its last message."""
        if not messages:
            return []
        opened = (*messages[:-1], replace(messages[-1], content=messages[-1].content + OPEN_END))
        opened = suited(Request(opened), self._chat.quirks).messages
        prompt = (await self._post("/apply-template", messages=chat_messages(opened)))["prompt"]
        answer = await self._post("/tokenize", content=prompt.rpartition(OPEN_END)[0], add_special=True)
        return list(answer["tokens"])

    async def _post(self, route: str, **body: Any) -> Any:
        try:
            response = await self._http.post(route, json=body)
        except httpx2.HTTPError as error:
            raise ModelError(f"llama.cpp did not answer: {first_line(error)}") from error
        if response.is_error:
            raise classify(f"llama.cpp: {response.text[:300]}")
        return response.json()
