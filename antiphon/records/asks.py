"""What the owner is told and asked, until they respond. Everything here blocks."""

import secrets
from time import time
from typing import Any, Literal

import sqlalchemy as sql

from antiphon.reasoning.happening import Event
from antiphon.records.jobs import LISTED, Jobs, add_new, named
from antiphon.records.placed import DAY
from antiphon.records.schema import asks
from antiphon.settings import Settings

Ask = sql.Row[Any]
Way = Literal["push", "call"]
OPEN_FOR, HOUR = 7 * DAY, 3600
ask = asks.c


class Asks:
    def __init__(self, jobs: Jobs, settings: Settings) -> None:
        self._jobs, self._engine, self._settings = jobs, jobs.engine, settings
        self._ours = ask.agent == jobs.agent

    @property
    def _is_open(self) -> sql.ColumnElement[bool]:
        return self._ours & (ask.status == "open") & (ask.made > time() - OPEN_FOR)

    def add(self, text: str, key: str, *, urgent: bool = False, action: dict[str, Any] | None = None) -> None:
        """An `action` has the `event`, `tool` and `arguments` that a yes would run."""
        now, settings = time(), self._settings
        call_due = now if urgent else now + settings.escalate_after if action else None
        row = {
            "id": named("ask", self._jobs.agent, key),
            "agent": self._jobs.agent,
            "text": self._jobs.masked(text),
            "urgent": urgent,
            "action": action,
        }
        with self._engine.begin() as database:
            add_new(database, asks, **row, status="open", made=now, push_due=now, call_due=call_due)

    def claim(self, way: Way, *, only_urgent: bool, most_an_hour: int) -> tuple[Ask, str] | None:
        """It counts as sent from now, so that it is never sent twice. A push gets a token for its link."""
        due, sent, token = ask[f"{way}_due"], ask[f"{way}_at"], secrets.token_urlsafe(24)
        is_due = self._is_open & (due <= time()) & (ask.urgent if only_urgent else sql.true())
        with self._engine.begin() as database:
            first = database.scalar(
                sql.select(ask.id).where(is_due).order_by(ask.urgent.desc(), due).limit(1)
            )
            lately = sql.select(sql.func.count()).where(self._ours, sent > time() - HOUR)
            if not first or database.execute(lately).scalar_one() >= most_an_hour:
                return None
            values: dict[Any, Any] = {due: None, sent: time()}
            values |= {ask.link: named("link", token)} if way == "push" else {}
            if way == "call":  # one more try, if this is the first
                values[due] = sql.case((sent.is_(None), time() + self._settings.escalate_after))
            taken = asks.update().where(is_due, ask.id == first).values(values).returning(asks)
            return (row, token) if (row := database.execute(taken).first()) else None

    def push_again(self, ask_id: str, after: float) -> None:
        with self._engine.begin() as database:
            database.execute(asks.update().filter_by(id=ask_id).values(push_due=time() + after, push_at=None))

    def linked(self, token: str) -> Ask | None:
        with self._engine.connect() as database:
            return database.execute(
                asks.select().where(self._is_open, ask.link == named("link", token))
            ).first()

    def answer(self, ask_id: str, *, yes: bool) -> bool:
        """False if it is not open. A yes and its job are stored together, and only once."""
        status = sql.case((ask.action.is_(None), "seen"), else_="approved" if yes else "declined")
        closing = asks.update().where(self._is_open, ask.id == ask_id).values(status=status).returning(asks)
        with self._engine.begin() as database:
            if (row := database.execute(closing).first()) and row.status == "approved":
                plan = {
                    "tool": row.action["tool"],
                    "arguments": row.action["arguments"],
                    "question": row.text,
                }
                self._jobs.add_in(database, "approved", Event(**row.action["event"]), row.id, plan=plan)
        return bool(row)

    def listed(self) -> list[Ask]:
        with self._engine.connect() as database:
            return [*database.execute(asks.select().where(self._is_open).order_by(ask.made).limit(LISTED))]

    def expire(self) -> None:
        """A closed one keeps only what stops a repeat, and what counts towards the caps."""
        with self._engine.begin() as database:
            database.execute(
                asks.update().where(ask.status != "open", ask.text != "").values(text="", action=None)
            )
            database.execute(asks.delete().where(ask.made < time() - OPEN_FOR))
