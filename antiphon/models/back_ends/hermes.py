"""Hermes, through its /v1/runs API."""

import time
from collections.abc import AsyncGenerator

from antiphon.models.back_ends.back_end import Event, Run
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import HERMES

APPROVAL_LIFETIME = 55  # By default Hermes gives up on an approval after 60 s.


class Hermes(Run):
    name, provider, probe = "Hermes", HERMES, "/v1/models"
    _path = ""

    async def send(self) -> None:
        turn = self.turn
        self.session_id = self.session_id or turn.call_id
        body = {
            "input": turn.text,
            "instructions": turn.instructions,
            "session_id": self.session_id,
            # Hermes files a run under its session, but does not read the session's earlier turns.
            "conversation_history": [{"role": m.role, "content": m.content} for m in turn.earlier],
        }
        self._path = f"/v1/runs/{(await self.request('POST', '/v1/runs', body))['run_id']}"

    async def follow(self) -> AsyncGenerator[str, None]:
        answer_streamed = False
        async for event in await self.listen("GET", f"{self._path}/events"):
            match event["event"]:
                case "message.delta":
                    answer_streamed |= bool(event["delta"].strip())
                    yield event["delta"]
                case "tool.started":
                    answer_streamed = False
                case "approval.request":
                    await self._approve(event)
                case "clarify.request":
                    await self._clarify(event)
                case "run.completed":
                    if not answer_streamed and event["output"]:
                        yield f"\n{event['output']}"
                    return
                case "run.failed":
                    raise self.endpoint.refusal(event["error"])
                case "run.cancelled":
                    raise ModelError("the run was cancelled")

    async def _approve(self, event: Event) -> None:
        approved = await self.approves(event["command"], event.get("description") or "")
        # Hermes applies an answer to whatever is waiting, which by then could be another command.
        if time.time() - event["timestamp"] > APPROVAL_LIFETIME:
            raise ModelError("the request for approval expired before it was answered")
        await self.request("POST", f"{self._path}/approval", {"choice": "once" if approved else "deny"})

    async def _clarify(self, event: Event) -> None:
        prompt = event["prompt"]
        answer = await self.answer_to(prompt["question"], [c["label"] for c in prompt.get("choices") or ()])
        body = {"request_id": event["request_id"], "response": {"type": "text", "text": answer}}
        await self.request("POST", f"{self._path}/clarification", body)

    async def stop(self) -> None:
        if self._path:
            await self.request("POST", f"{self._path}/stop", allow=404)  # 404: it had ended already

    async def set_title(self) -> None:
        title = f"{self.turn.title} ({self.session_id[-6:]})"  # Hermes refuses a title that is in use.
        await self.request("PATCH", f"/api/sessions/{self.session_id}", {"title": title})
