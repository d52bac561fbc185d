"""Posting signed events, and reading the desk."""

import json
import time
from contextlib import asynccontextmanager
from uuid import uuid4

from loopback_provider import Json, LoopbackProvider
from record_support import eventually

from antiphon.phone.webhooks import signed_headers

SECRET = "shared with the sender"


def post_event(http, key=None, secret=SECRET, age=0, **fields):
    body = json.dumps(fields).encode()
    headers = signed_headers(secret.encode(), key or uuid4().hex, body, time.time() - age)
    return http.post("/hooks/shop", content=body, headers=headers | {"Authorization": ""})


async def desk_when(http, is_so):
    async def ask():
        return (await http.get("/v1/desk")).json()

    return await eventually(ask, is_so)


def settled(count):
    """That many jobs are listed, and all are over."""
    return lambda desk: len([e for e in desk["events"] if e["status"] not in ("waiting", "running")]) == count


@asynccontextmanager
async def owners_phone():
    """Yields the settings that lead to it, and the messages that it has had."""
    async with LoopbackProvider() as receiver:
        receiver.unscripted = Json(200, {})
        yield (
            {"notify": receiver.url.replace("http", "json") + "/"},
            lambda: [each.body["message"] for each in receiver.received],
        )
