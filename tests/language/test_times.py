from datetime import time

import pytest

from antiphon.language.lexicon import load_lexicon
from antiphon.language.times import time_of


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("7 pm", time(19)),
        ("sevenish tonight", time(19)),
        ("half past six in the evening", time(18, 30)),
        ("quarter to 12 in the morning", time(11, 45)),
        ("evening 6:15", time(18, 15)),
        ("nine oh five a.m.", time(9, 5)),
        ("noon", time(12)),
        ("12 am", time(0)),
        ("18:30", time(18, 30)),
    ],
)
def test_a_time_is_read_as_people_say_it(said, meant):
    assert time_of(said, load_lexicon("en")) == meant


@pytest.mark.parametrize("said", ["seven", "soon", "25 pm", "not 7 pm", "7 or 8 pm", ""])
def test_a_time_that_is_not_plain_is_refused(said):
    with pytest.raises(ValueError):
        time_of(said, load_lexicon("en"))
