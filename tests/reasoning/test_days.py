from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from antiphon import CallInfo
from antiphon.reasoning import tools
from antiphon.reasoning.days import Calendar
from antiphon.voice.lexicon import load_lexicon

FRIDAY = date(2031, 3, 7)


@pytest.mark.parametrize(
    ("language", "said", "day"),
    [
        ("en", "today", "03-07"),
        ("en", "today, Friday", "03-07"),
        ("en", "the day after tomorrow", "03-09"),
        ("en", "first thing tomorrow", "03-08"),
        ("en", "Friday", "03-14"),
        ("en", "next Tuesday at 3", "03-11"),
        ("en", "Saturday next week", "03-15"),
        ("en", "Tuesday the eighteenth", "03-18"),
        ("en", "March twenty-first", "03-21"),
        ("en", "the 2nd", "04-02"),
        ("en", "April 3 at 10:30", "04-03"),
        ("en", "at 10 on April 3", "04-03"),
        ("en", "may I come at 3 on Monday", "03-10"),
        ("en", "2031-12-01", "12-01"),
        ("es", "pasado mañana", "03-09"),
        ("es", "hoy por la mañana", "03-07"),
        ("es", "el miercoles por la mañana", "03-12"),
        ("es", "3 de abril", "04-03"),
        ("pt", "depois de amanhã", "03-09"),
        ("pt", "terça", "03-11"),
        ("pt", "sábado da semana que vem", "03-15"),
    ],
)
def test_a_day_is_resolved(language, said, day):
    assert str(Calendar(FRIDAY, load_lexicon(language)).resolve(said)) == f"2031-{day}"


@pytest.mark.parametrize(
    "said", ["", "soon", "next week", "February 30", "Monday March 11", "Monday or Tuesday"]
)
def test_an_unclear_day_is_not_guessed(said):
    with pytest.raises(ValueError):
        Calendar(FRIDAY, load_lexicon("en")).resolve(said)


@pytest.mark.parametrize(
    ("language", "year", "said"),
    [
        ("en", 2031, "Tuesday, March 11"),
        ("en", 2030, "Monday, March 11, 2030"),
        ("es", 2031, "martes 11 de marzo"),
        ("pt", 2031, "terça-feira, 11 de março"),
    ],
)
def test_a_day_is_said_with_its_weekday_and_any_surprising_year(language, year, said):
    assert Calendar(FRIDAY, load_lexicon(language)).say(date(year, 3, 11)) == said


def test_tomorrow_is_the_agents_on_the_eve_of_a_clock_change(monkeypatch):
    class Frozen(datetime):
        @classmethod
        def now(cls):
            return datetime(2031, 3, 9, 7, 30, tzinfo=UTC)  # 23:30 on Saturday in the agent's zone

    monkeypatch.setattr(tools, "datetime", Frozen)
    today = CallInfo("call", "test", timezone=ZoneInfo("America/Los_Angeles")).now().date()
    calendar = Calendar(today, load_lexicon("en"))
    assert [calendar.resolve(said).day for said in ("tomorrow", "next Tuesday")] == [9, 11]
