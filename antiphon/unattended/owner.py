"""Reaches the owner: by a message, and by a call when it is urgent or has had no response."""

import asyncio
import logging
from datetime import datetime
from functools import partial
from typing import Any

from antiphon.errors import AntiphonError
from antiphon.phone.asking import asked
from antiphon.phone.destinations import destination
from antiphon.phone.dialler import Dialler
from antiphon.records.asks import Ask, Asks, Way

log = logging.getLogger(__name__)

BEAT, PUSH_AGAIN_AFTER = 0.5, 60


class Owner:
    def __init__(self, asks: Asks, dialler: Dialler) -> None:
        self._asks, self._dialler, self._settings = asks, dialler, dialler.settings

    async def start(self) -> None:
        settings = self._settings
        urls = settings.notify.get_secret_value() if settings.notify else ""
        self._services = await asyncio.to_thread(_services_at, urls) if urls else []
        number = settings.owner_number
        self._number = number and await asyncio.to_thread(destination, number, settings, is_owners=True)

    async def push(self) -> None:
        if not self._services:
            return await asyncio.Future()
        ask, token = await self._next("push", self._settings.max_messages_per_hour)
        # A fragment is never sent to a server, so a preview of the link cannot use it.
        link = (
            f"\n\n{url.rstrip('/')}/page/confirm.html#{token}" if (url := self._settings.public_url) else ""
        )
        title = "Your approval is needed" if ask.action else "Urgent" if ask.urgent else "From your assistant"
        sending = (
            asyncio.to_thread(service.notify, ask.text + link, title, body_format="text")
            for service in self._services
        )
        if not any(await asyncio.gather(*sending)):  # to try again would repeat it on those that took it
            log.warning("A message to the owner was not delivered, and will be tried again")
            await asyncio.to_thread(self._asks.push_again, ask.id, PUSH_AGAIN_AFTER)

    async def call(self) -> None:
        if not self._number:
            return await asyncio.Future()
        ask, _ = await self._next("call", self._settings.max_owner_calls_per_hour)
        async with asked(
            self._dialler, self._number, "for_owner" if ask.action else "news_for_owner", text=ask.text
        ) as answer:
            if answer.is_yes or (answer.is_no and ask.action):
                await asyncio.to_thread(self._asks.answer, ask.id, yes=answer.is_yes)

    async def _next(self, way: Way, most_an_hour: int) -> tuple[Ask, str]:
        while True:
            is_quiet = self._settings.is_quiet(datetime.now(self._settings.timezone).time())
            board = self._dialler.switchboard
            can_go = way != "call" or (
                board.ready and not board.is_full
            )  # or a try would be spent on nothing
            claim = partial(self._asks.claim, way, only_urgent=is_quiet, most_an_hour=most_an_hour)
            if can_go and (due := await asyncio.to_thread(claim)):
                return due
            await asyncio.sleep(BEAT)


def _services_at(urls: str) -> list[Any]:
    from apprise import Apprise

    if not all(services := [Apprise(url) for url in urls.split()]):
        raise AntiphonError("The setting notify has a URL that Apprise does not know")
    return services
