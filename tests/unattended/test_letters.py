import time

import pytest
from mail_servers import ADDRESS, letter

from antiphon.unattended.letters import event_of

WORDS = "The café table is cracked."


def read(mail):
    return event_of(mail.as_bytes(), "mail", ADDRESS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WORDS, {"charset": "iso-8859-1", "cte": "quoted-printable"}),
        (WORDS, {"charset": "cp1252", "cte": "base64"}),
        (f"{WORDS}\n\nOn Mon, 7 Jan 2030 at 10:00, Sam <sam@shop.test>\nwrote:\n> Is it well?\n>\n> Sam", {}),
        (f"{WORDS}\n\n-----Original Message-----\nFrom: Sam\nIs it well?", {}),
        (f"{WORDS}\n\n________________________________\nFrom: Sam\nIs it well?", {}),
        (
            "<style>p{}</style>The caf&eacute; <b>table</b>&nbsp;is cracked.<blockquote>Well?</blockquote>",
            {"subtype": "html"},
        ),
    ],
)
def test_a_mail_reads_the_same_however_it_was_sent(text, options):
    (mail := letter("Café", "", "José <j@else.test>")).set_content(text, **options)
    assert (read(mail).content, read(mail).subject, read(mail).sender) == (
        WORDS,
        "Café",
        "José <j@else.test>",
    )
    mail.add_attachment(b"\xff", "image", "jpeg", filename="crack.jpg")
    assert read(mail).content == f"{WORDS}\nAttached: crack.jpg"


def test_a_reply_joins_its_thread_only_from_the_same_sender():
    first = letter("Hello", "Hi")
    reply, forged = (
        letter("Re", "Hi", by, References=first["Message-ID"]) for by in ("ANA@else.test", "x@thief.test")
    )
    assert read(first).thread == read(reply).thread != read(forged).thread


@pytest.mark.parametrize(
    "header", [{"Auto_Submitted": "auto-replied"}, {"Return_Path": "<>"}, {"X_Autoreply": "yes"}]
)
def test_an_automatic_reply_is_known(header):
    assert read(letter("Away", "Back soon", **header)).data["is_auto_reply"]


def test_answers_between_quotations_are_kept():
    html = (
        "<blockquote>When?</blockquote>Friday.<blockquote>Where?<blockquote>Hi</blockquote></blockquote>Here."
    )
    (mail := letter("Re", "")).set_content(html, subtype="html")
    assert read(mail).content.split() == ["Friday.", "Here."]


def test_quotations_that_are_never_closed_do_not_stall_the_process():
    (mail := letter("Re", "")).set_content("Hello" + "<blockquote>" * 16_000, subtype="html")
    began = time.process_time()
    assert read(mail).content == "Hello" and time.process_time() - began < 1


def test_a_long_name_cannot_hide_the_address():
    assert read(letter("Hi", "Hi", f"{'Bank ' * 50}<x@thief.test>")).sender.endswith("<x@thief.test>")
