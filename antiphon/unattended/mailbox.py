"""A mail account: new mail is a source of events, and its tools act on the mail in hand."""

import asyncio
import smtplib
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, timedelta
from email.message import EmailMessage
from typing import Any
from urllib.parse import SplitResult, urlsplit

from antiphon.errors import AntiphonError
from antiphon.models.runtime.endpoint import is_loopback
from antiphon.reasoning.happening import Event, Filter, Offer, Source
from antiphon.reasoning.tools import Tool, ToolContext, ToolError, tool
from antiphon.threads import in_own_thread
from antiphon.unattended.letters import event_of, reply_to

PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}
TIMEOUT, LOOK_BACK, LARGEST = 20, timedelta(7), 2_000_000  # the last in bytes read of a mail
IDLE_FOR = 120  # seconds, after which it looks anyway


class Mailbox(Source):
    """Beyond loopback, `imap://` and `smtp://` insist on STARTTLS."""

    def __init__(
        self,
        address: str,
        password: str,
        *,
        imap: str,
        smtp: str = "",
        user: str = "",
        name: str = "mail",
        only: Filter | None = None,
        max_sent_a_day: int = 50,
    ) -> None:
        self.name, self.only, self._address, self._most_sent = name, only, address, max_sent_a_day
        self._login = user or address, password
        self._imap, self._smtp = _url(imap, "imap"), smtp and _url(smtp, "smtp")
        self._sending = threading.Lock()
        self.archive, self.mark_urgent = _named(tool(self._archive)), _named(tool(self._mark_urgent))
        self.draft_reply = _named(tool(self._draft_reply))
        self.send_reply = _named(
            tool(confirm="Shall I send this reply: {text}", timeout=4 * TIMEOUT)(self._send_reply)
        )

    async def run(self, offer: Offer) -> None:
        loop, stopping = asyncio.get_running_loop(), threading.Event()

        def pass_on(event: Event, key: str) -> None:
            async def offering() -> None:
                await offer(event, key)

            asyncio.run_coroutine_threadsafe(offering(), loop).result()

        try:
            await in_own_thread(self._watch, pass_on, stopping)
        finally:
            stopping.set()

    def _watch(self, pass_on: Callable[[Event, str], None], stopping: threading.Event) -> None:
        with self._inbox() as (client, validity):
            last = 0
            while not stopping.is_set():
                unread = client.search(["UNSEEN", "SINCE", date.today() - LOOK_BACK])
                new = sorted(uid for uid in unread if uid > last)
                for last in new:
                    raw = client.fetch([last], [f"BODY.PEEK[]<0.{LARGEST}>"]).get(last, {}).get(b"BODY[]<0>")
                    if raw and not stopping.is_set():
                        event = self._read(raw)
                        pass_on(
                            replace(event, data=event.data | {"uid": last, "validity": validity}),
                            f"{validity} {last}",
                        )
                if not new:
                    client.idle()
                    any(stopping.is_set() or client.idle_check(1) for _ in range(IDLE_FOR))
                    client.idle_done()

    def _read(self, raw: bytes) -> Event:
        try:
            return event_of(raw, self.name, self._address)
        except Exception as error:  # one broken mail must not hold up all that follow
            return Event(
                self.name, f"(A mail that cannot be read: {type(error).__name__})", data={"is_bulk": True}
            )

    def _archive(self, context: ToolContext) -> str:
        """Move this mail out of the inbox."""
        with self._holding(context) as (client, uid):
            client.move([uid], _folder(client, "Archive"))
        return "It is archived."

    def _mark_urgent(self, context: ToolContext) -> str:
        """Flag this mail as urgent."""
        with self._holding(context) as (client, uid):
            client.add_flags([uid], [b"\\Flagged"])
        return "It is marked urgent."

    def _draft_reply(self, text: str, context: ToolContext) -> str:
        """Save a short reply from the owner to the sender of this mail, as a draft."""
        # A job that is tried again may word it anew, and is still to leave only one.
        key = self._event(context).id if context.call.transport == "event" else context.idempotency_key
        draft = self._reply(text, context, f"draft.{key}")
        with self._inbox() as (client, _):
            client.select_folder(drafts := _folder(client, "Drafts"))
            if not client.search(["HEADER", "Message-ID", draft["Message-ID"]]):
                client.append(drafts, draft.as_bytes(policy=draft.policy.clone(linesep="\r\n")), [b"\\Draft"])
        return "The draft is saved."

    def _send_reply(self, text: str, context: ToolContext) -> str:
        """Send a reply to this mail."""
        reply = self._reply(text, context, context.idempotency_key)
        reply["Auto-Submitted"] = "auto-replied"  # so that another robot does not answer it
        if not (url := self._smtp):
            raise ToolError("This mailbox has no server to send by.")
        with self._sending, self._inbox() as (client, _):
            client.select_folder(sent := _folder(client, "Sent"))
            if (
                len(client.search(["SINCE", date.today(), "HEADER", "Auto-Submitted", "auto-replied"]))
                >= self._most_sent
            ):
                raise ToolError("I have sent as many mails today as I may.")
            place = url.hostname or "", url.port or PORTS[url.scheme]
            trust = ssl.create_default_context()
            with (
                smtplib.SMTP_SSL(*place, timeout=TIMEOUT, context=trust)
                if url.scheme == "smtps"
                else smtplib.SMTP(*place, timeout=TIMEOUT) as server
            ):
                if url.scheme == "smtp" and not is_loopback(url.hostname):
                    server.starttls(context=trust)
                server.ehlo()
                if server.has_extn("auth"):
                    server.login(*self._login)
                server.send_message(reply)
            with suppress(Exception):  # it has gone, whatever becomes of the copy
                client.append(sent, reply.as_bytes(policy=reply.policy.clone(linesep="\r\n")), [b"\\Seen"])
        return "The reply is sent."

    def _reply(self, text: str, context: ToolContext, key: str) -> EmailMessage:
        event = self._event(context)
        if event.data["is_bulk"] or event.data["is_auto_reply"] or "@" not in event.data["address"]:
            raise ToolError("A machine sent that mail, so it gets no reply.")
        return reply_to(event, text, self._address, f"<{key}@{self._address.rpartition('@')[2]}>")

    def _event(self, context: ToolContext) -> Event:
        if not (event := context.call.event) or event.source != self.name or "uid" not in event.data:
            raise ToolError("There is no mail in hand.")
        return event

    @contextmanager
    def _holding(self, context: ToolContext) -> Iterator[tuple[Any, int]]:
        data = self._event(context).data
        with self._inbox() as (client, validity):
            # With another validity, its number may be another mail's. A server ignores one that has gone.
            if validity != data["validity"] or not client.search(["UID", data["uid"]]):
                raise ToolError("That mail can no longer be found.")
            yield client, data["uid"]

    @contextmanager
    def _inbox(self) -> Iterator[tuple[Any, int]]:
        from imapclient import IMAPClient

        url, trust = self._imap, ssl.create_default_context()
        port, is_tls = url.port or PORTS[url.scheme], url.scheme == "imaps"
        with IMAPClient(url.hostname, port, ssl=is_tls, ssl_context=trust, timeout=TIMEOUT) as client:
            if not (is_tls or is_loopback(url.hostname)):
                client.starttls(trust)
            client.login(*self._login)
            yield client, client.select_folder("INBOX")[b"UIDVALIDITY"]


def _named(method: Tool) -> Tool:
    return replace(method, spec=replace(method.spec, name=method.name.lstrip("_")))


def _url(text: str, scheme: str) -> SplitResult:
    if (url := urlsplit(text)).scheme not in (scheme, f"{scheme}s") or not url.hostname or url.password:
        raise AntiphonError(f"A mailbox's {scheme} should be like {scheme}s://mail.example.com")
    return url


def _folder(client: Any, use: str) -> str:
    """The one that the server keeps for that use, or else one of that name."""
    name = str(client.find_special_folder(f"\\{use}".encode()) or use)
    if not client.folder_exists(name):
        client.create_folder(name)
    return name
