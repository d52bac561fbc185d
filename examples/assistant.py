"""An assistant that deals with mail while nobody attends. Run it with `antiphon serve examples/assistant.py`.

Set MAIL_ADDRESS, MAIL_PASSWORD, MAIL_IMAP and MAIL_SMTP, and ANTIPHON_NOTIFY to be told.
"""

import os
from datetime import date

from antiphon import Agent, Mailbox, notify_owner, schedule_phone_call, set_reminder, tool

BUSY = {"Tuesday": "a board meeting all day", "Thursday": "a trip to the factory all day"}

mail = Mailbox(
    os.environ.get("MAIL_ADDRESS", "sam@example.com"),
    os.environ.get("MAIL_PASSWORD", ""),
    imap=os.environ.get("MAIL_IMAP", "imap://127.0.0.1"),
    smtp=os.environ.get("MAIL_SMTP", ""),
)


@tool
def check_calendar(day: date) -> str:
    """See whether Sam is free on a day."""
    plans = BUSY.get(f"{day:%A}")
    return f"On {day:%A} Sam is busy, with {plans}." if plans else f"On {day:%A} Sam is free."


agent = Agent(
    instructions=(
        "You are the assistant of Sam, who runs a furniture shop. A mail is one of four kinds.\n"
        "Invitation to meet or attend: check_calendar, then draft_reply as Sam. "
        "Accept if Sam is free, and decline if Sam is busy.\n"
        "Complaint from a customer: mark_urgent, then notify_owner of the order and the fault.\n"
        "Advertisement or newsletter: archive.\n"
        "Anything else: do nothing."
    ),
    greeting="Hello Sam, what can I do?",
    sources=[mail],
    tools=[
        *(check_calendar, notify_owner, set_reminder, schedule_phone_call),
        *(mail.draft_reply, mail.send_reply, mail.mark_urgent, mail.archive),
    ],
)
