"""Webhooks, signed as Standard Webhooks specifies, so that its libraries can verify them."""

import asyncio
import base64
import hmac
import json
import logging
import time
from collections import deque
from typing import Any

from pydantic import SecretStr

from antiphon.errors import AntiphonError
from antiphon.events import new_id

log = logging.getLogger(__name__)

PAUSES = (1, 5, 30, 120)  # before each retry
TIMEOUT = 10
MOST_UNSENT = 32  # for one call; the oldest are dropped, so the result never is
MOST_CALLS = 1000
TO_FINISH = 5


def signing_key(secret: str) -> bytes:
    try:
        return base64.b64decode(secret[6:]) if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise AntiphonError("A webhook_secret that begins with whsec_ must go on in base64") from None


def signature(key: bytes, message_id: str, sent: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{sent}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def signed_headers(key: bytes, message_id: str, body: bytes, sent_at: float) -> dict[str, str]:
    sent = str(int(sent_at))
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": sent,
        "webhook-signature": signature(key, message_id, sent, body),
    }


class Webhooks:
    """A call's updates arrive in order. One that cannot be delivered gives way to a newer one."""

    def __init__(self, secret: SecretStr | None) -> None:
        self._key = signing_key(secret.get_secret_value() if secret else "")
        self._unsent: dict[str, deque[dict[str, Any]]] = {}
        self._senders: set[asyncio.Task[None]] = set()

    def check(self, url: object) -> None:
        if url and not self._key:
            raise AntiphonError("Webhooks are signed, so the setting webhook_secret is needed")

    def send(self, url: object, update: dict[str, Any]) -> None:
        call_id = update["id"]
        if not (url and self._key):
            return
        if call_id not in self._unsent:
            if len(self._unsent) >= MOST_CALLS:
                return log.error("%s: too many webhooks are waiting, so one is dropped", call_id)
            self._unsent[call_id] = deque(maxlen=MOST_UNSENT)
            sender = asyncio.create_task(self._send_all(str(url), call_id))
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)
        self._unsent[call_id].append(update)

    async def close(self) -> None:
        if self._senders:
            _, late = await asyncio.wait(self._senders, timeout=TO_FINISH)
            for sender in late:
                sender.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _send_all(self, url: str, call_id: str) -> None:
        import httpx2

        unsent = self._unsent[call_id]
        client = await asyncio.to_thread(httpx2.AsyncClient, timeout=None)  # it reads certificates
        async with client:
            while unsent:
                message_id, body = new_id("msg"), json.dumps(unsent.popleft()).encode()
                for pause in (*PAUSES, None):
                    try:
                        headers = signed_headers(self._key, message_id, body, time.time())
                        async with asyncio.timeout(TIMEOUT):
                            async with client.stream("POST", url, content=body, headers=headers) as response:
                                response.raise_for_status()
                        break
                    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
                        # A question that waits behind long pauses would expire.
                        if pause is None or (unsent and pause > PAUSES[0]):
                            log.warning("%s: a webhook was not delivered: %s", call_id, type(error).__name__)
                            break
                    await asyncio.sleep(pause)
            del self._unsent[call_id]
