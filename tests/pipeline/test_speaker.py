import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech_support import Listener, ToneVoice, caption, speak_all, stream, tokens

from antiphon.language.spoken import SpokenForm
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.rota import REST
from antiphon.models.tts.fallback import FallbackVoice
from antiphon.pipeline import speaker as speaker_module
from antiphon.pipeline.speaker import FURTHEST_AHEAD, LONGEST_LIMIT, Speaker
from antiphon.voice.markers import Manner
from antiphon.voice.phrases import Phraser

virtual_time = pytest.mark.looptime
TOKEN = 0.06


async def hear(pieces, every=TOKEN, delay=0.1, **options):
    voice = ToneVoice(delay)
    return voice, await Listener().hear(Speaker(voice, **options), stream(pieces, every))


@virtual_time
@pytest.mark.parametrize(
    ("text", "first", "tokens_read"),
    [
        ("Sure, I can help with that.", "Sure, I can", 5),
        ("Yes of course, come in.", "Yes of course,", 4),
        ("No. Not today. Sorry about that.", "No. Not today.", 5),
        ("It costs $3.50 in all.", "It costs three dollars and fifty cents in", 8),
        ("Come at 9 a.m. on Monday please.", "Come at nine AM", 8),
        ("Please see Dr. Lee about it.", "Please see Doctor Lee", 6),
        ("Go to example.com for more.", "Go to example dot com", 6),
        ("Okay.", "Okay.", 2),
    ],
)
async def test_the_first_phrase_goes_at_three_whole_words(text, first, tokens_read):
    voice, listener = await hear(tokens(text))
    assert voice.texts[0] == first
    assert round(listener.asked_at[0] / TOKEN) == tokens_read
    assert caption(listener.clips) == text


@virtual_time
async def test_text_that_has_arrived_is_taken_to_the_first_break():
    voice, _ = await hear(["Sure, I can help with that, and more. Anything else?"])
    assert voice.texts == ["Sure, I can help with that,", "and more.", "Anything else?"]


@virtual_time
async def test_whole_sentences_without_the_early_phrase():
    voice, _ = await hear("Dr. Lee, 9 a.m. It costs $3.50. Fine?", early_phrase=False)
    assert voice.texts == ["Doctor Lee, nine AM.", "It costs three dollars and fifty cents.", "Fine?"]


@virtual_time
@pytest.mark.parametrize("every", [0.01, TOKEN, 0.15])
async def test_a_long_sentence_does_not_wait_for_its_end(every):
    _, listener = await hear(tokens("and then there was another thing to say " * 6), every)
    assert listener.holes == []


@virtual_time
async def test_a_huge_reply_is_cut_up_and_not_synthesised_far_ahead():
    text = ("word " * 2000).strip()
    voice, listener = await hear([text])
    assert caption(listener.clips) == text
    assert max(len(phrase.terms) for phrase in voice.phrases) <= LONGEST_LIMIT
    assert max(listener.slacks) <= FURTHEST_AHEAD


@pytest.mark.parametrize("text", ["x" * 10_000, "7" * 10_000, "1 " * 5000, "你好" * 5000], ids=lambda t: t[0])
async def test_text_with_no_breaks_is_cut_into_short_phrases(text):
    voice = ToneVoice()
    assert caption(await speak_all(voice, text)) == text.strip()
    assert max(map(len, voice.texts)) < 2000


@virtual_time
async def test_markers_shape_the_speech_and_stay_out_of_the_caption():
    voice, listener = await hear("[EMO:happy] It is done. [PAUSE:400ms] [SPEED:slow] Next one. 😀")
    assert caption(listener.clips) == "It is done. Next one. 😀"
    assert (voice.phrases[0].manner, voice.phrases[-1].manner) == (Manner("happy"), Manner("happy", 0.8))
    assert voice.phrases[0].gap + listener.clips[1].seconds == pytest.approx(0.4, abs=0.005)


@virtual_time
async def test_thinking_slows_one_sentence_and_a_new_reply_starts_plain():
    voice = ToneVoice()
    speaker = Speaker(voice)
    await speaker.line("[EMO:sad] [THINKING] Let me see. Yes.")
    await speaker.line("Hello.")
    assert [phrase.manner.emotion for phrase in voice.phrases] == ["thinking", "sad", "neutral"]


@virtual_time
@pytest.mark.parametrize("text", ["", " \n", "[EMO:happy]", "😀 👍", "**", "<think>only this</think>"])
async def test_nothing_to_say(text):
    voice, listener = await hear(text)
    assert voice.phrases == listener.clips == []


@virtual_time
async def test_whole_words_are_spoken_before_the_texts_error():
    async def breaking():
        yield "The first part is fine and the rest is bro"
        raise ModelError("the LLM died")

    listener = Listener()
    with pytest.raises(ModelError, match="LLM died"):
        await listener.hear(Speaker(ToneVoice()), breaking())
    assert caption(listener.clips) == "The first part is fine and the rest is"


@virtual_time
async def test_closing_leaves_no_task():
    before, voice = asyncio.all_tasks(), ToneVoice()
    clips = Speaker(voice).speak(
        stream(tokens("on and " * 99), TOKEN), slack=lambda: 0, on_phrase=lambda: None
    )
    await anext(clips)
    await clips.aclose()
    assert asyncio.all_tasks() == before
    assert len(voice.phrases) == 1


async def test_lines_are_cached_across_calls_within_a_bound(monkeypatch):
    monkeypatch.setattr(speaker_module, "CACHED_LINES", 2)
    voice = ToneVoice()
    for text in ("One.", "Two.", "One.", "Three.", "One.", "Two."):
        await Speaker(voice).line(text)
    await Speaker(voice, pronunciations={"one": "won"}).line("One.")
    assert voice.texts == ["One.", "Two.", "Three.", "Two.", "won."]


@virtual_time
async def test_a_failed_voice_hands_over_and_rests():
    first, second = ToneVoice(fail_at=2), ToneVoice()
    voice = FallbackVoice([first, second])
    assert caption(await speak_all(voice, "One. Two. Three.")) == "One. Two. Three."
    await speak_all(voice, "Four.")
    await asyncio.sleep(REST + 1)
    await speak_all(voice, "Five.")
    assert (first.texts, second.texts) == (["One.", "Two.", "Five."], ["Two.", "Three.", "Four."])


async def test_when_every_voice_fails():
    with pytest.raises(ModelError, match=r"No voice could speak.*broke"):
        await speak_all(FallbackVoice([ToneVoice(fail_at=1), ToneVoice(fail_at=1)]), "Hello.")


@given(st.lists(st.tuples(st.text("ab D.r,9$ \n😀", max_size=8), st.booleans()), max_size=40))
def test_no_word_is_lost_however_the_text_is_hurried(steps):
    phraser, written = Phraser(SpokenForm()), ""
    for number, (chunk, hurry) in enumerate([*steps, ("", False)]):
        phraser.feed(chunk, last=number == len(steps))
        while phrase := phraser.take(hurry=hurry, limit=5):
            written += "".join(term.written for term in phrase.terms)
    assert written.split() == "".join(chunk for chunk, _ in steps).split()
