"""OpenCode, through the HTTP API of `opencode serve`."""

import os
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator

from antiphon.models.back_ends.back_end import Event, Run
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import OPENCODE


class OpenCode(Run):
    name, provider, probe = "OpenCode", OPENCODE, "/session/status"
    _events: AsyncIterator[Event]  # of all its sessions

    @staticmethod
    def authorization(key: str) -> str:
        user = os.environ.get("OPENCODE_SERVER_USERNAME", "opencode")
        return f"Basic {b64encode(f'{user}:{key}'.encode()).decode()}"

    async def connect(self) -> None:
        if not self.session_id:
            self.session_id = (await self.request("POST", "/session", {"title": self.turn.title}))["id"]
        self._events = await self.listen("GET", "/event")
        await anext(self._events)  # its greeting, after which no event is missed

    async def send(self) -> None:
        parts = [{"type": "text", "text": self.message(with_instructions=False)}]
        body = {"parts": parts, "system": self.turn.instructions}
        await self.request("POST", f"/session/{self.session_id}/prompt_async", body)
        async for event in self._events:  # An abort does nothing until the session is busy.
            if (about := event["properties"]).get("sessionID") == self.session_id:
                if event["type"] == "session.error":
                    raise self._failure(about)
                if event["type"] == "session.status" and about["status"]["type"] == "busy":
                    return

    async def follow(self) -> AsyncGenerator[str, None]:
        family = {self.session_id}  # with its subagents, whose questions would otherwise hold it up
        spoken: set[str] = set()  # Reasoning arrives in the same kind of delta.
        summaries: set[str] = set()  # messages in which it compacts its own history
        last_part, error = "", None
        async for event in self._events:
            about = event["properties"]
            is_ours = about.get("sessionID") == self.session_id
            match event["type"]:
                case "session.created" | "session.updated" if about["info"].get("parentID") in family:
                    family.add(about["info"]["id"])
                case "permission.asked" if about["sessionID"] in family:
                    await self._approve(about)
                case "question.asked" if about["sessionID"] in family:
                    answers = [[await self._answer(question)] for question in about["questions"]]
                    await self.request("POST", f"/question/{about['id']}/reply", {"answers": answers})
                case "message.updated" if is_ours and about["info"].get("summary") is True:
                    summaries.add(about["info"]["id"])
                case "message.part.updated" if is_ours and about["part"]["type"] == "text":
                    if about["part"]["messageID"] not in summaries:
                        spoken.add(about["part"]["id"])
                case "message.part.delta" if is_ours and about["partID"] in spoken:
                    yield ("\n" if last_part not in ("", about["partID"]) else "") + about["delta"]
                    last_part, error = about["partID"], None
                case "session.error" if is_ours:
                    error = self._failure(about)  # It goes on after some, such as a full context.
                case "session.idle" if is_ours:
                    if error:
                        raise error
                    return

    async def _approve(self, asked: Event) -> None:
        # Refusing one refuses all that wait with it.
        if any(waiting["id"] == asked["id"] for waiting in await self.request("GET", "/permission")):
            # The patterns of a command are its pieces, without what joins them.
            command = asked.get("metadata", {}).get("command") if asked["permission"] == "bash" else None
            action = command or f"{asked['permission'].replace('_', ' ')} {', '.join(asked['patterns'])}"
            reply = "once" if await self.approves(action) else "reject"
            await self.request("POST", f"/permission/{asked['id']}/reply", {"reply": reply})

    async def _answer(self, question: Event) -> str:
        labels = [str(option["label"]) for option in question.get("options", ())]
        said = await self.answer_to(question["question"], labels)
        return next((label for label in labels if label.casefold() == said.strip(" .!").casefold()), said)

    def _failure(self, about: Event) -> ModelError:
        error = about.get("error", {})
        return self.endpoint.refusal(error.get("data", {}).get("message") or error.get("name", "no reason"))

    async def stop(self) -> None:
        await self.request("POST", f"/session/{self.session_id}/abort")
