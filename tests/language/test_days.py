from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from antiphon import CallInfo
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.testing import fixed_clock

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
    ("said", "day"),
    [
        ("June 12, '84", "1984-06-12"),
        ("12 June 84", "1984-06-12"),
        ("the ninth of October, nineteen sixty two", "1962-10-09"),
        ("August 20th, twenty ten", "2010-08-20"),
        ("May first, two thousand five", "2005-05-01"),
        ("July 4th nineteen oh nine", "1909-07-04"),
        ("0084-06-12", "1984-06-12"),
        ("Oct 3rd, 1990", "1990-10-03"),
        ("Sept. 30 '32", "2032-09-30"),
        ("21st of the 4th 1988", "1988-04-21"),
        ("12/25/1999", "1999-12-25"),
        ("25.12.99", "1999-12-25"),
        ("Oct 3rd", "2031-10-03"),
        ("March 3 last year", "2030-03-03"),
        ("the 5th of next month", "2031-04-05"),
        ("May I come on the 5th?", "2031-04-05"),
        ("last Friday", "2031-02-28"),
        ("this Friday", "2031-03-07"),
        ("this coming Monday", "2031-03-10"),
        ("Tuesday last week", "2031-02-25"),
        ("tonight at 7:30pm", "2031-03-07"),
        ("yesterday", "2031-03-06"),
        ("two weeks from today", "2031-03-21"),
        ("a week from tomorrow", "2031-03-15"),
        ("a week on Monday", "2031-03-17"),
        ("in three days' time", "2031-03-10"),
        ("in a month", "2031-04-07"),
        ("the day before Thursday", "2031-03-12"),
        ("the day before yesterday", "2031-03-05"),
        ("two days after tomorrow", "2031-03-10"),
        ("the Monday after March 20", "2031-03-24"),
        ("not today, tomorrow", "2031-03-08"),
        ("a week ago today", "2031-02-28"),
        ("tomorrow, March 8, at 10 am", "2031-03-08"),
        ("Monday after 3 pm", "2031-03-10"),
        ("2031-12-01T10:00:00", "2031-12-01"),
    ],
)
def test_every_word_that_moves_the_day_counts(said, day):
    assert str(Calendar(FRIDAY, load_lexicon("en")).resolve(said)) == day


@pytest.mark.parametrize(
    ("language", "said", "day"),
    [
        ("es", "el doce de junio de mil novecientos ochenta y cuatro", "1984-06-12"),
        ("es", "el viernes pasado", "2031-02-28"),
        ("es", "dentro de dos semanas", "2031-03-21"),
        ("es", "3/4/1990", "1990-04-03"),
        ("pt", "dia 5 de abril às 10h30", "2031-04-05"),
        ("pt", "daqui a duas semanas", "2031-03-21"),
    ],
)
def test_the_same_holds_in_other_languages(language, said, day):
    assert str(Calendar(FRIDAY, load_lexicon(language)).resolve(said)) == day


def test_a_date_of_birth_is_in_the_past_and_has_a_year():
    calendar = Calendar(FRIDAY, load_lexicon("en"))
    assert calendar.resolve("June 12, '38", born=True) == date(1938, 6, 12)
    for said in "June 12", "Tuesday":
        with pytest.raises(ValueError, match="date of birth"):
            calendar.resolve(said, born=True)


@pytest.mark.parametrize(
    "said",
    [
        *("", "soon", "next week", "February 30", "Monday March 11", "Monday or Tuesday", "Give me a second"),
        *("not Monday", "any day but Monday", "the last Friday of March", "the first Monday in May"),
        *(
            "the Monday after next",
            "a few days after tomorrow",
            "after Friday",
            "before March 20",
            "3/4/1990",
        ),
        *(
            "June 12 10",
            "March twenty twenty",
            "the day after Christmas",
            "Monday to Wednesday",
            "today, Monday",
        ),
        *("Monday, Tuesday", "in 99999999999 days", "but Monday", "March 3, March 4"),
    ],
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


def test_tomorrow_is_the_agents_on_the_eve_of_a_clock_change():
    with fixed_clock(datetime(2031, 3, 9, 7, 30, tzinfo=UTC)):  # 23:30 on Saturday in the agent's zone
        today = CallInfo("call", "test", timezone=ZoneInfo("America/Los_Angeles")).now().date()
    calendar = Calendar(today, load_lexicon("en"))
    assert [calendar.resolve(said).day for said in ("tomorrow", "next Tuesday")] == [9, 11]
