"""Agent Bridge, which puts Codex, Claude Code, pi or Gemini CLI behind one HTTP API.

Hanging up on a turn's stream is what cancels it.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from urllib.parse import quote

from antiphon.models.back_ends.back_end import Event, Run
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import BRIDGE


class Bridge(Run):
    name, provider, probe = "Agent Bridge", BRIDGE, "/health"
    _events: AsyncIterator[Event]

    async def send(self) -> None:
        session = {"sessionId": self.session_id} if self.session_id else {}
        body = {"text": self.message(with_instructions=True), **session}
        self._events = await self.listen("POST", "/turns", body)
        async for event in self._events:
            self._raise_if_over(event)
            if event["type"] == "start":
                self.session_id = event["sessionId"]
                return

    async def follow(self) -> AsyncGenerator[str, None]:
        has_spoken, gap = False, ""
        async for event in self._events:
            self._raise_if_over(event)
            match event["type"]:
                case "delta":
                    yield gap + event["text"]
                    has_spoken, gap = True, ""
                case "tool" if has_spoken:
                    gap = "\n"
                case "approval":
                    choice = "once" if await self.approves(event.get("command") or event["tool"]) else "deny"
                    path = f"/approvals/{quote(str(event['requestId']), safe='')}"
                    await self.request("POST", path, {"choice": choice})
                case "done":
                    if not has_spoken:
                        yield event["full"]
                    return

    def _raise_if_over(self, event: Event) -> None:
        if event["type"] == "error":
            raise self.endpoint.refusal(event["message"])
        if event["type"] == "aborted":
            raise ModelError("the turn was aborted")

    async def set_title(self) -> None:
        path = f"/threads/{quote(self.session_id, safe='')}/title"
        await self.request("POST", path, {"title": self.turn.title}, allow=501)  # its agent has no titles
