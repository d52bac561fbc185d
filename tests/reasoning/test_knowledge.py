"""Files become passages, and the right ones reach the prompt. The embedder is the real one."""

import asyncio
from pathlib import Path

import numpy as np
import pytest
from fakes import Model, fake_models, phone, small
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from antiphon import Agent
from antiphon.errors import AntiphonError
from antiphon.events import TurnTraced
from antiphon.models.embedding import MiniLM
from antiphon.reasoning.knowledge import passages
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.knowledge.passages import read_passages

RESTAURANT = Path(__file__).parents[2] / "examples" / "restaurant_knowledge"
MENU = "# Café\n\n- Soup\n  - No nuts\n- Cake, with *nuts*\n\n| Day | Opens |\n|---|---|\n| Monday | 9 |\n"


def write_pdf(path, text=None):
    page = (writer := PdfWriter()).add_blank_page(300, 300)
    if text:
        font = DictionaryObject(
            {NameObject(k): NameObject(v) for k, v in [("/Subtype", "/Type1"), ("/BaseFont", "/Helvetica")]}
        )
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        (stream := StreamObject()).set_data(f"BT /F 9 Tf 9 200 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    writer.write(path)


@pytest.mark.parametrize("saved", [MENU, "\ufeff" + MENU.replace("\n", "\r\n")])
def test_each_item_and_row_is_a_passage_under_its_heading(tmp_path, saved):
    (tmp_path / "menu.MD").write_bytes(saved.encode())
    (tmp_path / ".menu.md").write_text("An editor's copy")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    write_pdf(tmp_path / "rules.pdf", "No dogs.")
    assert [(passage.source, passage.text) for passage in read_passages([tmp_path])] == [
        ("menu.MD:3", "Café: Soup"),
        ("menu.MD:4", "Café, Soup: No nuts"),
        ("menu.MD:5", "Café: Cake, with nuts"),
        ("menu.MD:9", "Café: Day: Monday, Opens: 9"),
        ("rules.pdf, page 1", "No dogs."),
    ]


def test_long_text_is_cut_without_losing_a_word(tmp_path):
    text = " ".join(f"Rule {number} holds." for number in range(200)) + " and" * 400
    (file := tmp_path / "rules.txt").write_text(text)
    found = [passage.text for passage in read_passages([file])]
    assert " ".join(found).split() == text.split() and max(map(len, found)) <= 2 * passages.LONGEST + 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.md", None, "No knowledge at"),
        ("menu.docx", b"PK", "use .txt"),
        ("menu.txt", "Café".encode("utf-16"), "save it as UTF-8"),
        ("menu.txt", b" \n", "holds no text"),
        ("menu.pdf", b"%PDF-1.4 torn", "Cannot read"),
        ("scan.pdf", write_pdf, "needs OCR"),
        ("long.md", b"- a\n" * 10_001, "limit of 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, content, cause):
    if content:
        content(tmp_path / name) if callable(content) else (tmp_path / name).write_bytes(content)
    with pytest.raises(AntiphonError, match=cause) as error:
        read_passages([tmp_path / name])
    assert name in str(error.value)


async def test_passages_are_found_by_meaning_and_by_word():
    await (embedder := MiniLM("Xenova/all-MiniLM-L6-v2")).start()
    index = await Index.of([RESTAURANT], embedder)
    for words, wanted in ("Can I bring my puppy?", "Dogs"), ('"massaman" OR NEAR(', "Massaman"):
        assert wanted in (await index.search(words))[0].text
    assert await index.search("Thanks, goodbye.") == await index.search("?") == []


@pytest.mark.looptime(noop_cycles=0)
async def test_a_passage_comes_once_before_its_turn_and_is_traced(tmp_path, monkeypatch):
    class ByWord:
        async def embed(self, texts):
            return np.array([[float(word in text.lower()) for word in ("soup", "cake")] for text in texts])

    monkeypatch.setattr(asyncio, "to_thread", lambda job, *given: asyncio.sleep(0, job(*given)))
    (file := tmp_path / "menu.md").write_text("- Soup has no nuts.\n- Cake has nuts.")
    models = fake_models(small(Model("info: It has none.")), embedder=ByWord(), reasoner=Model([]))
    async with phone(models, Agent(knowledge=[file])) as caller:
        for words in "Is the soup safe?", "And the soup again?":
            await caller.say(words)
            await caller.hear_reply()
    for model in models.talker, models.reasoner:
        assert "Cake" not in str(model.requests[-1].messages)
    shown = [message.content for message in models.talker.requests[-1].messages]
    assert (
        "Soup has no nuts." in shown[shown.index("Is the soup safe?") - 1]
        and str(shown).count("no nuts") == 1
    )
    assert models.talker.requests[-1].grammar.endswith('"info:" (" Soup has no nuts.")')
    assert [trace.passages for trace in caller.all(TurnTraced)] == [("menu.md:1",)] * 2
