"""Model-written tasks on the town's site. Run this file to score a model on them."""

import argparse
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from browser_agent import browsing_agent
from town_site import TownSite

from antiphon import chat

MOST_READ_BACKS = 3


@dataclass(frozen=True)
class Errand:
    request: str
    says: tuple[str, ...] = ()  # patterns that the answer must hold
    changes: tuple[str, ...] = ()  # all that the site may record


SCORED = [
    Errand("I'm flying to Nairobi tomorrow. How warm is it there?", says=("27|twenty.seven",)),
    Errand("When do they empty the bins in Elm Close?", says=("Friday",)),
    Errand("Who is the author of The Glass Orchard? Try the library.", says=("Nell Adeyo",)),
    Errand("Find Doctor Ibarra's room number for me.", says=(r"\b(9|nine)\b",)),
    Errand("This is Mei Lund. I'd like a table for three.", changes=("table: mei lund, 3",)),
    Errand("Put Carl Dunn down for tennis on Saturday.", changes=("court: carl dunn, saturday",)),
    Errand(
        "There's a fallen tree on Bridge Road. Please report it.",
        changes=("repair: bridge road, fallen tree",),
    ),
    Errand("I want two teapots in my basket, from the shop.", changes=("basket: teapot, 2",)),
    Errand("Add three lavender plants to my basket.", changes=("basket: lavender, 3",)),
    Errand("Buy me a candle in the shop, and place the order.", changes=("basket: candle, 1", "order")),
]
# Prompts are tried on these, so that the others stay a fair test.
PRACTICE = [
    Errand("I live in Elm Close. Can you see when my bin day is?", says=("Friday",)),
    Errand("Look up Doctor Marlow and tell me which room she is in.", says=(r"\b(5|five)\b",)),
    Errand("Get me a tennis court for Saturday. I'm Tom Hale.", changes=("court: tom hale, saturday",)),
    Errand("Tell lost property that I left a scarf at Corn Market.", changes=("lost: scarf, corn market",)),
    Errand("Put a fern from the garden centre in my basket.", changes=("basket: fern, 1",)),
    Errand("Buy an umbrella from the shop and place the order.", changes=("basket: umbrella, 1", "order")),
]


def succeeds(errand: Errand, caller: Any, site: TownSite) -> bool:
    """The caller agrees to every read-back, so a wrong submission fails the task."""
    site.reset()
    reply = caller.say(errand.request)
    for _ in range(MOST_READ_BACKS):
        if reply.read_back:
            reply = caller.say("Yes.")
    return (
        any(use.name == "browse" and use.status == "done" for use in reply.tool_calls)
        and all(re.search(pattern, reply.text, re.IGNORECASE) for pattern in errand.says)
        and tuple(site.changes) == errand.changes
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="only these tasks, counted from 1")
    parser.add_argument("--model", help="as for --talker")
    parser.add_argument("--practice", action="store_true", help="run the practice tasks instead")
    given = parser.parse_args()
    errands = PRACTICE if given.practice else SCORED
    results = []
    with TownSite() as site, tempfile.TemporaryDirectory() as shots:
        agent = browsing_agent([site.url], Path(shots), max_steps=8)
        for errand in [errands[number - 1] for number in given.numbers] or errands:
            with chat(agent, given.model) as caller:
                began = time.monotonic()
                results.append(succeeds(errand, caller, site))
                print(
                    "PASS" if results[-1] else "FAIL", errand.request, f"({time.monotonic() - began:.0f} s)"
                )
                for use in caller.call.tool_calls:
                    print(f"  {use.name} {use.arguments} {use.status}: {use.result}")
                print(f"  Said: {caller.call.transcript[-1][1]}\n  Changed: {site.changes}", flush=True)
    print(f"{sum(results)} of {len(results)}")


if __name__ == "__main__":
    main()
