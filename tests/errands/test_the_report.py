import pytest
from far_end import calling, local_model

from antiphon.errands.closing_turn import closing_turn
from antiphon.language.lexicon import load_lexicon


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("said", "met", "summary"),
    [
        (["It is now on Friday."], True, 'They last said: "It is now on Friday."'),
        (
            ["Friday is full.", "Okay, bye."],
            False,
            'They did not confirm it. They last said: "Friday is full."',
        ),
        (["Which dentist?"], False, 'They did not confirm it. They last said: "Which dentist?"'),
        ([], False, "They did not confirm it."),
    ],
)
async def test_a_local_model_is_not_believed_without_their_confirmation(said, met, summary):
    async with calling(local=local_model()) as them:
        for text in "Hello?", *said:
            await them.exchange(text)
        report = await them.hang_up()
    assert (report.goal_met, report.summary) == (met, summary)


@pytest.mark.parametrize(
    ("language", "turns", "last"),
    [
        ("en", ["It's booked, is there anything else?"], "It's booked"),
        ("en", ["We're shut. | Sorry.", "You're welcome. Thanks for calling, bye now."], "We're shut."),
        ("en", ["Which one?", "Okay."], "Okay."),
        ("en", ["Fine. | What's the address?"], "Fine. What's the address?"),
        ("en", ["Goodbye."], ""),
        ("es", ["Ya está cambiada.", "De nada, hasta luego."], "Ya está cambiada."),
        ("pt", ["Não temos vaga. Mais alguma coisa?"], "Não temos vaga."),
    ],
)
def test_their_last_word_leaves_out_the_goodbyes(language, turns, last):
    transcript = [("them", "Front desk.")]
    for turn in turns:
        transcript += [("agent", "Yes."), *(("them", text) for text in turn.split(" | "))]
    assert closing_turn(transcript, load_lexicon(language)) == last
