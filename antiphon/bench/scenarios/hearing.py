"""Which words are heard: `menu` with no vocabulary but a tool's choices, and `noisy` in bad conditions."""

from dataclasses import replace
from functools import partial

import numpy as np

from antiphon.audio.samples import RATE, level_db, silence
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result
from antiphon.bench.scenarios.reply import slot_words
from antiphon.bench.stats import Row, percent, where
from antiphon.bench.synthetic import by_telephone
from antiphon.bench.words import slot_words_heard

AGENT = """\
from typing import Literal
from antiphon import Agent, tool
from antiphon.bench import stand_ins

@tool
def order({parameters}) -> None:
    "Order a drink."

agent = Agent(tools=[order], turn_scorer="none", **stand_ins.instant())
"""
BEFORE, AFTER = 2, 1  # seconds of noise around an order


async def _listen(bench: Bench, caller: Caller, sample: Sample) -> Row:
    began = caller.now
    _, last = caller.say(sample)
    await bench.let_it_decide(caller, max(last, began + len(sample.audio) / RATE - 0.5))
    turns = caller.recording.turns(began)
    counts = [slot_words_heard(sample.slots, turn)[0] for turn in turns]
    heard, wanted = slot_words_heard(sample.slots, " ".join(turns))
    false_turn = len(turns) > bool(sample.slots) and not all(counts)
    return {
        "heard": " | ".join(turns),
        "slot_words": {"heard": heard, "wanted": wanted},
        "false_turn": false_turn,
    }


async def menu(bench: Bench) -> Result:
    bench.needs_own_servers()
    orders, choices = bench.clips("request"), dict[str, set[str]]()
    for name, value in (slot for order in orders for slot in order.slots.items()):
        choices.setdefault(name, set()).add(value)
    parameters = ", ".join(
        f"choice{i}: Literal{sorted(values)!r}" for i, values in enumerate(choices.values())
    )
    servers = await bench.servers(bench.agent_system("menu", AGENT.format(parameters=parameters)))
    spoken = await bench.trials(servers, orders, partial(_listen, bench))
    noises = await bench.trials(servers, bench.clips("noise"), partial(_listen, bench))
    figures = [
        Figure("Slot words heard", slot_words(where(spoken)), "%", at_least=97),
        Figure("False turns on noise", percent(noises, "false_turn"), "%", at_most=3),
    ]
    return Result(figures, spoken + noises, ["The menu is every value in the orders' slots."])


async def noisy(bench: Bench) -> Result:
    orders, noises = bench.clips("request", 30), bench.clips("noise")
    conditions = {"Clean": orders, "G.711": [replace(o, audio=by_telephone(o.audio)) for o in orders]}
    for ratio in 10, 5:
        conditions[f"Noise at {ratio} dB"] = [
            in_noise(order, noises[i % len(noises)], ratio) for i, order in enumerate(orders)
        ]
    servers = await bench.contenders()
    result = Result([], [], ["A false turn is a further one, with no word of the order."])
    for name, clips in conditions.items():
        rows = await bench.trials(servers[:1], clips, partial(_listen, bench))
        result.trials += [row | {"condition": name} for row in rows]
        result.table.append(
            {
                "Condition": name,
                "Slot words, %": slot_words(where(rows)),
                "False turns, %": percent(rows, "false_turn"),
            }
        )
    return result


def in_noise(order: Sample, noise: Sample, ratio_db: float) -> Sample:
    """The speech is `ratio_db` above the noise, which begins before it and goes on after."""
    audio = np.concatenate([silence(BEFORE), order.audio, silence(AFTER)])
    bed = np.resize(noise.trimmed().audio, len(audio))
    gain = np.float32(10 ** ((level_db(order.trimmed().audio) - ratio_db - level_db(bed)) / 20))
    start, end = order.speech_start + BEFORE, order.speech_end + BEFORE
    return replace(order, audio=np.clip(audio + gain * bed, -1, 1), speech_start=start, speech_end=end)
