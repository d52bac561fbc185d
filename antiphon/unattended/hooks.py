"""Sources that are posted to the server, and a command's output."""

import asyncio
import hashlib
import hmac
import json
import os
import re
import shlex
import signal
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from antiphon.errors import AntiphonError
from antiphon.events import new_id
from antiphon.phone.webhooks import signature, signing_key
from antiphon.reasoning.happening import Event, Filter, Offer, Source

TOLERANCE, RESTART_AFTER, TO_END, LONGEST_LINE = 300, 30, 2, 2**16


class BadSignature(AntiphonError):
    pass


class Webhook(Source):
    """Posted to /hooks/NAME, and signed as Standard Webhooks specifies."""

    def __init__(self, name: str, secret: str, *, only: Filter | None = None) -> None:
        if not (re.fullmatch(r"[\w-]+", name) and secret):
            raise AntiphonError("A webhook needs a secret, and a name of letters, digits and dashes")
        self.name, self.only, self._secret = name, only, secret

    def read(self, headers: Mapping[str, str], body: bytes) -> tuple[Event, str]:
        """The event, and the key by which a repeat is known."""
        key, sent = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        wanted = signature(signing_key(self._secret), key, sent, body).encode()
        if not any(
            hmac.compare_digest(wanted, given.encode())
            for given in headers.get("webhook-signature", "").split()
        ):
            raise BadSignature("The signature is wrong")
        if not sent.isdecimal() or abs(time.time() - int(sent)) > TOLERANCE:
            raise BadSignature(f"The timestamp is more than {TOLERANCE} s out")
        if not key:
            raise AntiphonError("The header webhook-id is needed, to tell a new delivery from a repeat")
        data = _object_in(body)
        named = {
            name: data[name] for name in ("sender", "subject", "thread") if isinstance(data.get(name), str)
        }
        content = (
            data["content"] if isinstance(data.get("content"), str) else json.dumps(data, ensure_ascii=False)
        )
        return Event(self.name, content, **named, data={"body": data}), key


class GitHub(Webhook):
    """An issue or a pull request, with its comments and reviews, is one thread."""

    def __init__(self, secret: str, *, name: str = "github", only: Filter | None = None) -> None:
        super().__init__(name, secret, only=only)

    def read(self, headers: Mapping[str, str], body: bytes) -> tuple[Event, str]:
        wanted = f"sha256={hmac.new(self._secret.encode(), body, 'sha256').hexdigest()}"
        if not hmac.compare_digest(wanted.encode(), headers.get("x-hub-signature-256", "").encode()):
            raise BadSignature("The signature is wrong")
        data, kind = _object_in(body), headers.get("x-github-event", "")
        about, sender = data.get("issue") or data.get("pull_request") or {}, data.get("sender") or {}
        words = (data.get("comment") or data.get("review") or about).get("body") or ""
        place = f"{(data.get('repository') or {}).get('full_name', '')}#{about.get('number', '')}".rstrip("#")
        event = Event(
            self.name,
            f"{kind} {data.get('action', '')}\n{words}".strip(),
            sender.get("login", ""),
            f"{place} {about.get('title', '')}".strip(),
            thread=place * bool(about),
            data={"body": data, "kind": kind, "is_auto_reply": kind == "ping" or sender.get("type") == "Bot"},
        )
        return event, hashlib.sha256(body).hexdigest()  # the delivery's id is not signed


class Sms(Source):
    """Messages to the Twilio number, which Twilio posts to /twilio/sms. Each sender has a thread."""

    def __init__(self, *, only: Filter | None = None) -> None:
        self.name, self.only = "sms", only

    def read(self, form: Mapping[str, str]) -> tuple[Event, str]:
        sender = form.get("From", "")
        return Event(self.name, form.get("Body", ""), sender, thread=sender), form.get("MessageSid", "")


class Command(Source):
    """Each line of its output is an event, and so is its end. It is then started again."""

    def __init__(
        self, command: str | Sequence[str], *, name: str = "command", only: Filter | None = None
    ) -> None:
        self.name, self.only = name, only
        try:
            self._words = shlex.split(command) if isinstance(command, str) else [*command]
        except ValueError as error:
            raise AntiphonError(f"A Command cannot be read: {error}") from None
        if not self._words:
            raise AntiphonError("A Command needs a program to run")

    async def run(self, offer: Offer) -> None:
        child = await asyncio.create_subprocess_exec(
            *self._words,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            limit=LONGEST_LINE,
            start_new_session=True,
        )
        assert child.stdout
        try:
            while not child.stdout.at_eof():
                try:
                    line = (await child.stdout.readline()).decode(errors="replace").strip()
                except ValueError:
                    line = f"(a line of over {LONGEST_LINE:,} bytes)"
                if line:
                    await offer(Event(self.name, line, thread=self.name), new_id("line"))
            await offer(
                Event(self.name, f"It ended with status {await child.wait()}.", thread=self.name),
                new_id("end"),
            )
        finally:
            with suppress(OSError):
                if sys.platform == "win32":
                    child.kill()
                else:  # a shell's children would live on, and hold the pipe open
                    os.killpg(child.pid, signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(child.communicate(), TO_END)
        await asyncio.sleep(RESTART_AFTER)


def _object_in(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(body), dict):
            return data
    raise AntiphonError("The body must be a JSON object")
