"""From a mail as programs send it to an event, and from an event to its reply."""

import re
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import formatdate, parseaddr

from antiphon.reasoning.happening import Event

QUOTED = re.compile(
    r"^>.*$|^On\b.{5,200}(\n.{0,100})?\bwrote:\s*$|^(-+ ?Original Message ?-+|_{10,}\s*\nFrom:)[\s\S]*",
    re.MULTILINE,
)
MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
LONGEST_BODY = 200_000  # characters that are read


def event_of(raw: bytes, source: str, own_address: str) -> Event:
    mail = message_from_bytes(raw, policy=policy.default)

    def header(name: str) -> str:
        return " ".join(str(mail.get(name, "")).split())

    name, address = parseaddr(header("From"))
    ids = MESSAGE_ID.findall(" ".join(map(header, ("References", "In-Reply-To", "Message-ID"))))
    submitted, precedence = header("Auto-Submitted").lower(), header("Precedence").lower()
    is_auto_reply = (
        submitted.startswith("auto-replied")
        or precedence == "auto_reply"
        or any(name in mail for name in ("X-Autoreply", "X-Autorespond"))
        or header("Return-Path") == "<>"
        or mail.get_content_type() == "multipart/report"
        or address.lower() == own_address.lower()
    )
    is_bulk = submitted not in ("", "no") or precedence in ("bulk", "junk", "list") or "List-Id" in mail
    files = [part.get_filename() or part.get_content_type() for part in mail.iter_attachments()]
    content = _words(mail) + f"\nAttached: {', '.join(files)}" * bool(files)
    data = {
        "address": address,
        "references": [*dict.fromkeys(ids)][-20:],
        "is_auto_reply": is_auto_reply,
        "is_bulk": is_bulk,
    }
    # With the sender, so that a stranger who knows a mail's id cannot be shown its thread.
    thread = f"{address.lower()} {ids[0]}" if ids else ""
    sender = f"{name[:100]} <{address}>".strip()  # a long name must not push the address out of sight
    return Event(source, content.strip(), sender, header("Subject")[:200], thread, data)


def _words(mail: EmailMessage) -> str:
    if not (body := mail.get_body(("plain", "html"))):
        return ""
    try:
        text = body.get_content()[:LONGEST_BODY]
    except LookupError:
        return f"(It is in a character set that cannot be read: {body.get_content_charset()})"
    if body.get_content_subtype() == "html":
        text = _unquoted_text_of(text)
    lines = QUOTED.sub("", text.replace("\r\n", "\n")).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def _unquoted_text_of(html: str) -> str:
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement

    css = CSS_PROFILES["relaxed"] | {"blockquote": HtmlElement(display=Display.none)}
    spaced = re.sub("(?i)(?=<blockquote)", "<br>", html)  # or the words on either side would be joined
    return str(get_text(spaced, ParserConfig(css)))


def reply_to(event: Event, text: str, own_address: str, message_id: str) -> EmailMessage:
    """Only ever to its sender, whatever it or the model says."""
    reply, references = EmailMessage(), event.data["references"]
    reply["From"], reply["To"], reply["Date"] = own_address, event.data["address"], formatdate(localtime=True)
    reply["Subject"] = "Re: " + re.sub(r"^(re: *)+", "", event.subject, flags=re.IGNORECASE)
    reply["Message-ID"] = message_id
    if references:
        reply["In-Reply-To"], reply["References"] = references[-1], " ".join(references)
    reply.set_content(text)
    return reply
