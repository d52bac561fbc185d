"""Loopback servers that speak as OpenCode 1.19.5, OpenSquilla 0.3.0 and Agent Bridge do.

Each acts out one turn: it thinks, says "Looking.", and then does what the turn's last word asks.
"""

import asyncio
import base64
import json
from contextlib import suppress

from aiohttp import web
from back_end_support import KEY


class StandIn:
    authorization = f"Bearer {KEY}"

    def __init__(self):
        self.messages, self.titles, self.decisions = [], {}, []
        self.stopped, self.arrived, self.may_begin = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.may_begin.set()
        self.pending = self.turn = None

    async def __aenter__(self):
        @web.middleware
        async def guard(request, handler):
            if request.path != "/ws" and request.headers.get("Authorization") != self.authorization:
                raise web.HTTPUnauthorized
            return await handler(request)

        app = web.Application(middlewares=[guard])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self.abort()
        await self._runner.cleanup()

    def new_session(self, title=None):
        self.titles[session := f"s{len(self.titles)}"] = title
        return session

    async def take(self, message):
        self.messages.append(message)
        self.arrived.set()
        await self.may_begin.wait()

    async def act(self):
        await self.think()
        await self.say("<think>Secretly.</th", "ink>Look", "ing.")
        match self.messages[-1].split()[-1]:
            case "forever":
                await asyncio.Event().wait()
            case "badly":
                return await self.fail(f"No credit for {KEY} or {self.authorization}")
            case "carefully":
                self.pending = asyncio.Future()
                await self.ask()
                self.decisions.append(await self.pending)
                await self.say("Done.")
        return await self.finish()

    def decide(self, decision):
        if not self.pending or self.pending.done():
            raise web.HTTPConflict
        self.pending.set_result(decision)

    def abort(self):
        if self.turn and self.turn.cancel():
            self.stopped.set()

    async def stream(self, request):
        self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await self.response.prepare(request)
        await self.response.write(b": keep-alive\n\n")

    async def write(self, **event):
        with suppress(ConnectionError):
            await self.response.write(f"data: {json.dumps(event)}\n\n".encode())


class OpenCode(StandIn):
    name, yes, no = "opencode", "once", "reject"
    authorization = f"Basic {base64.b64encode(f'opencode:{KEY}'.encode()).decode()}"

    def routes(self):
        async def create(request):
            return web.json_response({"id": self.new_session((await request.json())["title"])})

        async def events(request):
            await self.stream(request)
            await self.write(type="server.connected", properties={})
            await asyncio.Event().wait()

        async def prompt(request):
            self.session = request.match_info["id"]
            if self.session not in self.titles:
                raise web.HTTPNotFound
            body = await request.json()
            [part], self.system = body["parts"], body["system"]
            self._beginning = asyncio.create_task(begin(part["text"]))
            raise web.HTTPNoContent

        async def begin(text):
            await self.take(text)
            await self.emit("session.status", status={"type": "busy"})
            self.turn = asyncio.create_task(self.act())

        async def waiting(request):
            return web.json_response([{"id": "p1"}] if self.pending and not self.pending.done() else [])

        async def reply(request):
            if (decision := (await request.json())["reply"]) not in ("once", "always", "reject"):
                raise web.HTTPBadRequest
            self.decide(decision)
            return web.json_response(True)

        async def abort(request):
            self.abort()
            return web.json_response(True)

        return [
            web.post("/session", create),
            web.get("/session/status", waiting),
            web.get("/event", events),
            web.post("/session/{id}/prompt_async", prompt),
            web.get("/permission", waiting),
            web.post("/permission/p1/reply", reply),
            web.post("/session/{id}/abort", abort),
        ]

    async def emit(self, kind, **properties):
        await self.write(type=kind, properties={"sessionID": self.session} | properties)

    async def part(self, kind, *deltas, message="m1", **more):
        part = {"id": f"{kind} {deltas}", "type": kind, "messageID": message}
        await self.emit("message.part.updated", part=part, **more)
        for delta in deltas:
            await self.emit("message.part.delta", partID=part["id"], field="text", delta=delta, **more)

    async def think(self):
        await self.part("reasoning", "Secretly.")
        await self.part("text", "For another.", sessionID="another")
        await self.emit("permission.asked", id="p0", sessionID="another")
        await self.emit("session.idle", sessionID="another")
        await self.emit("message.updated", info={"id": "m0", "summary": True})
        await self.part("text", "A summary.", message="m0")

    async def say(self, *deltas):
        await self.part("text", *deltas)

    async def ask(self):
        await self.emit("session.created", sessionID="sub", info={"id": "sub", "parentID": self.session})
        asked = {"permission": "bash", "patterns": ["rm"], "metadata": {"command": "rm -r old"}}
        await self.emit("permission.asked", id="p1", sessionID="sub", **asked)

    async def fail(self, why):
        await self.emit("session.error", error={"name": "APIError", "data": {"message": why}})
        await self.finish()

    async def finish(self):
        await self.emit("session.idle")


class OpenSquilla(StandIn):
    name, yes, no = "opensquilla", True, False

    def routes(self):
        async def approvals(request):
            others = [{"id": "a0", "sessionKey": "another", "command": "reboot"}]
            waits = self.pending and not self.pending.done()
            ours = [{"id": "a1", "sessionKey": self.session, "command": "rm -r old"}] if waits else []
            return web.json_response({"pending": others + ours})

        return [web.get("/ws", self.serve), web.get("/api/approvals", approvals)]

    async def serve(self, request):
        self.socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        await self.emit("connect.challenge")
        first = await socket.receive_json()
        if first["method"] != "connect" or first["params"].get("auth") != {"token": KEY}:
            error = {"code": "UNAUTHORIZED", "message": "Authentication failed"}
            await socket.send_json({"type": "res", "id": first["id"], "ok": False, "error": error})
            return socket
        await socket.send_json({"type": "hello-ok"})
        self.subscribed = False
        async for message in socket:
            frame = message.json()
            try:
                result = {"ok": True, "payload": await self.call(frame["method"], **frame["params"])}
            except KeyError as error:
                result = {"ok": False, "error": {"code": "NOT_FOUND", "message": f"Not found: {error}"}}
            await socket.send_json({"type": "res", "id": frame["id"], **result})
        return socket

    async def call(self, method, **params):
        if (key := params.get("key")) and key not in self.titles:
            raise KeyError(key)
        match method:
            case "sessions.create":
                return {"key": self.new_session(params["displayName"])}
            case "sessions.messages.subscribe":
                self.subscribed = True
            case "sessions.send" if self.subscribed and len(params["message"]) < 20_000:
                self.session = key
                await self.take(params["message"])
                self.turn = asyncio.create_task(self.act())
                await asyncio.sleep(0)  # its first events may come before this response
                return {"task_id": "t1"}
            case "sessions.abort":
                self.abort()
            case "exec.approval.resolve" if params["id"] == "a1":
                self.decide(params["approved"])
            case _:
                raise KeyError(method)
        return {}

    async def emit(self, event, **payload):
        with suppress(ConnectionError):
            await self.socket.send_json({"type": "event", "event": event, "payload": payload})

    async def think(self):
        await self.emit("session.event.thinking", text="Secretly.")
        await self.emit("task.cancelled", task_id="t0")
        await self.say("[", "[reply_to_", "current]", "]")

    async def say(self, *deltas):
        for delta in deltas:
            await self.emit("session.event.text_delta", text=delta)

    async def ask(self):
        await self.emit("session.event.tool_use_start")

    async def fail(self, why):
        await self.emit("session.event.error", message=why)

    async def finish(self):
        await self.emit("session.event.done", text="Looking.")


class Bridge(StandIn):
    name, yes, no = "bridge", "once", "deny"

    def routes(self):
        async def health(request):
            return web.json_response({"ok": True, "proto": 1})

        async def turns(request):
            body = await request.json()
            if not body.get("text"):
                raise web.HTTPBadRequest
            await self.stream(request)
            await self.take(body["text"])
            if (session := body.get("sessionId") or self.new_session()) not in self.titles:
                await self.fail("Not found")
                return self.response
            self.turn = asyncio.create_task(self.act())
            try:
                await self.write(type="start", sessionId=session)
                await asyncio.shield(self.turn)
            finally:
                self.abort()
            return self.response

        async def approve(request):
            if (choice := (await request.json())["choice"]) not in ("once", "always", "deny"):
                raise web.HTTPBadRequest
            self.decide(choice)
            return web.json_response({"ok": True})

        async def title(request):
            self.titles[request.match_info["id"]] = (await request.json())["title"]
            raise web.HTTPNotImplemented

        return [
            web.get("/health", health),
            web.post("/turns", turns),
            web.post("/approvals/7", approve),
            web.post("/threads/{id}/title", title),
        ]

    async def think(self):
        await self.write(type="usage")

    async def say(self, *deltas):
        for delta in deltas:
            await self.write(type="delta", text=delta)

    async def ask(self):
        await self.write(type="tool", name="shell", status="started", detail="rm -r old")
        await self.write(type="approval", requestId=7, tool="shell", command="rm -r old", cwd="/")

    async def fail(self, why):
        await self.write(type="error", message=why)

    async def finish(self):
        await self.write(type="done", full="Looking.")
