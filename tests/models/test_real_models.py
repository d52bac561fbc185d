"""The adapters on the smallest real models."""

import asyncio
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from antiphon.audio.echo import EchoGuard
from antiphon.audio.samples import LISTENING_RATE, RATE, level_db, resample, silence
from antiphon.models.asr.protocol import Hints
from antiphon.models.asr.whisper import fetch_whisper
from antiphon.models.asr.whisper_engine import Pass, WhisperEngine
from antiphon.models.llm.local.model import LocalModel
from antiphon.models.llm.resilient import Resilient
from antiphon.models.protocols import Message, ModelError, Request
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.turn.scorers import SentenceEndScorer
from antiphon.models.turn.silero import Silero
from antiphon.settings import Settings

SYSTEM = Message("system", "You are a helpful assistant.")


def asking(text, **fields):
    return Request((SYSTEM, Message("user", text)), **fields)


@pytest.fixture(scope="module")
def listen(say):
    return lambda text: resample(say(text), RATE, LISTENING_RATE)


@pytest.fixture(scope="module")
def whisper():
    return WhisperEngine(str(fetch_whisper("openai/whisper-tiny")), short_window=True, threads=2)


@pytest.fixture(params=["int8", "llama.cpp"])
async def llama(request):
    settings = Settings(context=512, onnx_llm=request.param == "int8")
    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", Scheduler(), settings)
    await model.start()
    yield model
    await model.close()


async def text_of(model, request):
    resilient = Resilient([model], first_token_timeout=120, gap_timeout=120)
    return "".join([delta async for delta in resilient.stream(request)])


def test_whisper_hears_speech_and_invents_nothing_from_noise(whisper, listen):
    assert (
        "capital of france" in whisper.transcribe(listen("What is the capital of France?"), Hints()).lower()
    )
    hiss = np.random.default_rng(0).normal(0, 0.05, LISTENING_RATE).astype(np.float32)
    assert whisper.transcribe(hiss, Hints(voiced=0.5)) == ""


@pytest.mark.parametrize("draft", ["What is the capital of Spain?", "What is the", "Nothing like it at all"])
def test_a_draft_changes_no_word(whisper, listen, draft):
    audio = listen("What is the capital of France?")
    assert whisper.transcribe(audio, Hints(draft=draft)) == whisper.transcribe(audio, Hints())


def test_both_runtimes_hear_the_same_and_continue_a_translation(whisper, listen):
    other = WhisperEngine(str(fetch_whisper("openai/whisper-tiny")), True, 2, "cpu")
    audio = listen("Please call me back on Monday morning.")
    assert whisper.transcribe(audio, Hints()) == other.transcribe(audio, Hints())
    for engine in whisper, other:
        assert engine.language(audio) == "en"
        assert engine.translate(audio, Hints(), "Please call me") == "back on Monday morning."


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("Five five five five.", False),
        ("A lot of milk and a lot of sugar", False),
        ("1 6 0 2 5 1 2 5 1", True),
    ],
)
def test_a_real_repetition_is_not_a_loop(text, loops):
    assert Pass(text, -0.2, 0, hit_cap=False).loops == loops


async def test_each_call_has_its_own_vad_state(listen):
    def frames(audio):
        return audio[: len(audio) // 512 * 512].reshape(-1, 512)

    silero = Silero()
    await silero.start()
    hello = frames(listen("Hello there."))
    alone = await silero.detector().probabilities(hello)
    first, second = silero.detector(), silero.detector()
    interleaved = []
    for frame in hello:
        other = second.probabilities(frames(silence(0.1, LISTENING_RATE) + 0.1))
        interleaved += (await asyncio.gather(other, first.probabilities(frame[None])))[1]
    await silero.close()
    assert interleaved == pytest.approx(alone, abs=1e-4) and max(alone) > 0.9
    assert not find_spec("torch") or find_spec("silero_vad"), "only the optional extra may bring torch"


async def test_llama_answers_the_same_after_a_prefill_and_obeys_a_grammar(llama):
    question = asking("What is the capital of France?", max_tokens=12)
    await llama.prefill(asking("What is the capital of"))
    assert "Paris" in await text_of(llama, question)
    assert await text_of(llama, replace(question, grammar='root ::= "red" | "blue"')) in ("red", "blue")


async def test_llama_scores_a_whole_sentence_above_half_of_one(llama):
    scorer = SentenceEndScorer(llama)
    whole, half = [
        await scorer.score(asking(f"What is the capital of{end}."), silence(0)) for end in (" France", "")
    ]
    assert half < 0.5 < whole


async def test_a_crashed_llama_is_restarted_and_the_question_still_answered(llama):
    await llama.prefill(asking("What is the capital of"))
    llama.engine._worker._child.kill()
    assert "Paris" in await text_of(llama, asking("What is the capital of France?", max_tokens=12))
    assert await SentenceEndScorer(llama).score(asking("What is the capital of."), silence(0)) < 0.5


async def test_the_talker_goes_before_the_reasoner_and_both_finish(llama):
    counting = asking("Count.", role="reasoner", grammar='root ::= "1 "{40}', max_tokens=200)
    background = asyncio.create_task(text_of(llama, counting))
    await asyncio.sleep(0.4)
    assert "Paris" in await text_of(llama, asking("What is the capital of France?", max_tokens=12))
    assert await background == "1 " * 40


async def test_a_full_context_is_trimmed_and_a_prompt_that_cannot_fit_is_an_error(llama):
    chatter = (
        Message("user", "Tell me more about the weather there."),
        Message("assistant", "It is mild."),
    ) * 40
    request = Request((SYSTEM, *chatter, Message("user", "What is the capital of France?")), max_tokens=12)
    assert await text_of(llama, request)
    with pytest.raises(ModelError, match="context"):
        await text_of(llama, asking("word " * 2000))


@pytest.mark.parametrize("delay", [0.12, 0.3, None])
def test_echo_is_removed_and_a_caller_without_echo_is_left_alone(say, listen, delay):
    agent = say("We have a wide range of drinks on the menu today, including lattes and teas.")
    if delay:
        microphone = np.concatenate(
            [silence(delay, LISTENING_RATE), resample(agent, RATE, LISTENING_RATE) * 0.18]
        )
    else:
        microphone = np.concatenate(
            [silence(0.5, LISTENING_RATE), listen("Stop, I have another question for you.")]
        )
    guard, cleaned = EchoGuard(), []
    for index in range(min(len(agent) // 480, len(microphone) // 320)):
        guard.played(agent[index * 480 :][:480])
        cleaned.append(guard.clean(microphone[index * 320 :][:320]))
    assert guard.echoing == bool(delay)
    heard = np.concatenate(cleaned)
    lost_db = level_db(microphone[: len(heard)]) - level_db(heard)
    assert lost_db > 20 if delay else lost_db == 0
