"""Narrow questions about what a caller is after."""

from antiphon.reasoning.judge import Test


def wish_case(action: str, agent: str, caller: str) -> str:
    return f"Action: {action}\nAgent: {agent or 'Hello.'}\nCaller: {' '.join(caller.split())}"


WANTS = Test(
    "Say what the caller's words are: request (they want this action, or choose or give details for it), "
    "question (they only ask about something), or nothing.",
    (
        (wish_case("order flowers", "", "Do the lilies have a strong smell?"), "question"),
        (wish_case("find a class", "Which subject?", "Is there anything in pottery?"), "request"),
        (wish_case("look up a parcel", "Anything else?", "What time do you close?"), "question"),
        (wish_case("hire a van", "It is 40 dollars a day.", "Could I have it on Friday?"), "request"),
        (wish_case("hire a van", "It is 40 dollars a day.", "That's good to know, thanks."), "nothing"),
        (wish_case("look up a parcel", "", "My parcel still hasn't come."), "request"),
        (wish_case("book a court", "There is one at 2 pm and one at 5.", "Two suits me."), "request"),
        (wish_case("hire a van", "There is a Transit.", "How big is it, and what does it cost?"), "question"),
        (wish_case("look up a parcel", "", "It's number 5512, has it left yet?"), "request"),
        (wish_case("book a court", "You are booked.", "Lovely, bye."), "nothing"),
        (wish_case("refund an order", "", "How long do refunds take?"), "question"),
        (wish_case("look up a card's points", "Gold has 40.", "How many are on my blue card?"), "request"),
        (wish_case("list a class's dates", "It is on May 3.", "Is it on any other day?"), "request"),
        (wish_case("book a haircut", "", "Could you fit me in?"), "request"),
    ),
)


def search_case(question: str, action: str) -> str:
    return f"Question: {' '.join(question.split())}\nAction: {action}"


FINDS_OUT = Test(
    "A caller has asked a question. Say what kind of action this is: search (it may find the answer), "
    "unrelated (it finds something else), or command (it does or changes something).",
    (
        (search_case("Is there a pottery class on Friday?", "find classes in a subject"), "search"),
        (search_case("Is the porch light on?", "switch a light on"), "command"),
        (search_case("Are the paints included?", "look up a parcel"), "unrelated"),
        (search_case("Who built the old bridge?", "look anything up in the archive"), "search"),
        (search_case("Is there a lift at the station?", "list the trains on a day"), "unrelated"),
        (search_case("How long is the song?", "play a song"), "command"),
    ),
)
ONCE_MORE = Test(
    "Something has just been done for a caller. Do they now ask for the same to be done a second time? "
    "Answer yes or no.",
    (
        ("So that's all booked, then?", False),
        ("Another one of the same, please.", True),
        ("Thanks. What was the time again?", False),
        ("Do that again for me.", True),
    ),
)
WANTS_MORE = Test(
    "A caller has been told of something that was found. Say what they want now: more (others of the kind), "
    "detail (of the one that they were told of), action (to have something booked, bought or set), or "
    "nothing.",
    (
        ("What else have you got?", "more"),
        ("How much is that one?", "detail"),
        ("That sounds nice, thanks.", "nothing"),
        ("Could you put me down for Friday?", "action"),
        ("Does it run at any other time?", "more"),
        ("I need it for two weeks.", "action"),
        ("Is there a lift? And where is it?", "detail"),
        ("Any others? It has to be on a Monday, and I need two places.", "more"),
        ("No, that's all.", "nothing"),
        ("What is the booking fee?", "detail"),
    ),
)
GIVES_UP = Test(
    "A caller has been asked for a detail, so that something can be done for them. Say what they do: "
    "stop (they no longer want it done now) or continue.",
    (
        ("Forget it, I'll do it online.", "stop"),
        ("Hang on, let me find it.", "continue"),
        ("I'm not sure.", "continue"),
        ("Actually, I'll leave it for today, thanks.", "stop"),
        ("The blue one, I think.", "continue"),
    ),
)
IS_AFTER = Test(
    "Say what a caller to a business is after: information (about prices, rules or what is on offer) or "
    "action (to have something booked, ordered, changed or looked up for them).",
    (
        ("How much is a wash and cut?", "information"),
        ("Could I have a court on Friday?", "action"),
        ("Do you do evening classes?", "information"),
        ("I need a van for the weekend.", "action"),
        ("Has my parcel been sent?", "action"),
        ("What about children?", "information"),
        ("Can I make an appointment?", "action"),
    ),
)
HALF_OF_DAY = Test(
    "A caller has named an hour. Say which they most likely mean: the afternoon, or before dawn.",
    (
        (wish_case("book a haircut", "", "Friday at 3, please."), "afternoon"),
        (wish_case("set an alarm", "", "Wake me at 5."), "dawn"),
        (wish_case("book a taxi", "", "At 4. It's for the first flight of the day."), "dawn"),
        (wish_case("book a court", "", "Have you anything at 6?"), "afternoon"),
    ),
)
