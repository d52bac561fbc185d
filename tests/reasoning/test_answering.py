"""A small reasoner answers from documents and instructions. Here it picks the notes that it is told to."""

import asyncio
import re

import numpy as np
import pytest
from fakes import Model, fake_models, phone, small
from scripted import ACK

from antiphon import Agent, tool
from antiphon.reasoning.forms.answering import IS_COVERED, WHICH_PASSAGE
from antiphon.reasoning.forms.intents import IS_AFTER, WANTS

pytestmark = pytest.mark.looptime(noop_cycles=0)
UNKNOWN = "Sorry, I don't have that information."


class ByWord:
    async def embed(self, texts):
        return np.array([[float(word in text.lower()) for word in ("soup", "cake")] for text in texts])


@tool
async def track(ticket: int) -> str:
    """Track an order."""
    return "It is on its way."


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setattr(asyncio, "to_thread", lambda job, *given: asyncio.sleep(0, job(*given)))
    (file := tmp_path / "cafe.md").write_text("- Soup is hot\n- Cake is sweet.\n- We are on [Mill] Street.")

    async def ask(*turns, picks=(), talker="unknown", form="none", after="information", covered="no"):
        def respond(request):
            job, last = request.messages[0].content, request.messages[-1]
            if job == WHICH_PASSAGE.instructions:
                found = (re.search(rf"(?m)^(\d)\. .*{pick}", last.content) for pick in picks)
                return next((match[1] for match in found if match), "none")
            if last.role == "assistant":
                return [" It is a cafe."]
            labels = {
                IS_AFTER.instructions: after,
                IS_COVERED.instructions: covered,
                WANTS.instructions: "request",
            }
            return (
                [form if "Caller: Is" not in last.content else "none"]
                if request.grammar
                else labels.get(job, "no")
            )

        models = fake_models(small(Model(talker)), embedder=ByWord(), reasoner=small(Model(respond)))
        agent = Agent(instructions="You work at a cafe. Be brief.", knowledge=[file], tools=[track])
        async with phone(models, agent) as caller:
            for words in turns:
                caller.type(words)
                await asyncio.sleep(12)
        return " ".join(reply for reply in caller.replies if reply != ACK), models

    return ask


async def test_a_passage_that_is_near_to_no_word_of_the_question_is_still_found(ask):
    said, _ = await ask("Whereabouts?", picks=["Mill"])
    assert said == "We are on Mill Street."


async def test_each_passage_that_answers_is_read_out(ask):
    said, _ = await ask("Any food?", picks=["Soup", "Cake"])
    assert said == "Soup is hot. Cake is sweet."


async def test_a_passage_that_only_bears_on_the_question_is_not_read_out(ask):
    said, _ = await ask("Is the soup organic?")
    assert said == UNKNOWN


@pytest.mark.parametrize(
    ("covered", "picks", "reply"),
    [("yes", ["cafe"], "It is a cafe."), ("yes", [], UNKNOWN), ("no", ["cafe"], UNKNOWN)],
)
async def test_the_instructions_answer_only_if_both_judges_agree(ask, covered, picks, reply):
    said, _ = await ask("What is this place?", picks=picks, covered=covered)
    assert said == reply


@pytest.mark.parametrize(
    ("after", "picks", "reply"),
    [
        ("information", ["Soup"], "Soup is hot."),
        ("information", [], "Could you tell me the ticket?"),
        ("action", ["Soup"], "Could you tell me the ticket?"),
    ],
)
async def test_a_question_that_documents_answer_starts_no_form(ask, after, picks, reply):
    said, _ = await ask(
        "How is the soup?", picks=picks, after=after, talker="track", form="track(ticket=null)"
    )
    assert said == reply


async def test_the_talker_may_quote_what_was_found_for_an_earlier_turn(ask):
    _, models = await ask("I like soup", "And is it like the cake?", talker="chat: Good.")
    assert models.talker.requests[-1].grammar.endswith(
        '(" Cake is sweet." " Soup is hot."? | " Soup is hot." " Cake is sweet."?)'
    )


async def test_after_a_result_the_talker_leaves_questions_to_the_reasoner(ask):
    _, models = await ask("Track 12", "Is the soup on it?", talker="track", form="track(ticket=12)")
    assert "info" in models.talker.requests[0].grammar and "info" not in models.talker.requests[-1].grammar
