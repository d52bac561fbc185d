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
    Errand("Look up the weather in Lisbon.", says=("24|twenty.four", "sunny")),
    Errand("What's the weather like in Oslo?", says=(r"\b(3|three)\b", "snow")),
    Errand("Search the library for Salt Roads and tell me who wrote it.", says=("Imre Vask",)),
    Errand("Find out which shelf The Glass Orchard is on in the library.", says=("12|twelve",)),
    Errand("Sign me up for the newsletter. My name is Ana Reyes.", changes=("newsletter: ana reyes",)),
    Errand("Book a table for 4 guests under the name Okafor.", changes=("table: okafor, 4",)),
    Errand("Report a pothole on Mill Lane.", changes=("repair: mill lane, pothole",)),
    Errand("Add a kettle to my basket in the shop.", changes=("basket: kettle, 1",)),
    Errand("Put 3 candles in my shopping basket.", changes=("basket: candle, 3",)),
    Errand("Buy an umbrella from the shop and place the order.", changes=("basket: umbrella, 1", "order")),
]
# Prompts are tried on these, so that the others stay a fair test.
PRACTICE = [
    Errand("Check the weather for Nairobi.", says=("27|twenty.seven", "cloudy")),
    Errand(
        "Tell the town about a broken light on Quay Street.", changes=("repair: quay street, broken light",)
    ),
    Errand("I'd like a teapot added to the basket.", changes=("basket: teapot, 1",)),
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
        agent = browsing_agent([site.url], Path(shots), max_steps=6)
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
