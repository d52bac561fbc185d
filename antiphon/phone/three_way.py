"""Brings a second person into a call. They are briefed on a line of their own, and joined on a yes."""

from collections.abc import Callable

import numpy as np

from antiphon.audio.samples import FRAME, Audio, silence
from antiphon.events import Joining
from antiphon.phone.asking import Exchange, asked
from antiphon.pipeline.call import Call
from antiphon.reasoning.judge import Test

WANTS_THE_OWNER = Test(
    "An assistant has phoned an office for its client, and a clerk says this. Does the clerk insist on "
    "speaking to the client in person? Answer yes or no. Asking for a fact about the client is a no.",
    (
        ("I can only discuss this with the account holder.", True),
        ("What is the account holder's date of birth?", False),
        ("Who am I speaking to?", False),
        ("Is she there? I need to hear it from her directly.", True),
        ("Let me put you through to my colleague.", False),
        ("We can't take that from a third party. Put him on, please.", True),
        ("He will get a letter next week.", False),
    ),
)


async def bring_in(exchange: Exchange, call: Call, target: str, who: str, why: str) -> bool:
    """Returns when they have left, or have not come. Meanwhile the agent neither hears nor speaks."""
    call.publish(Joining(call.clock(), "ringing"))
    async with asked(exchange, target, "join_call", at_once=True, who=who, why=why) as answer:
        if is_joined := answer.is_yes and not answer.call.ended.is_set():
            await answer.call.stop_mode()
            answer.call.playout.stop()
            answer.line.on_audio = _in_frames(call.pass_on)
            call.divert(_in_frames(answer.line.play))
            call.publish(Joining(call.clock(), "joined"))
            try:
                await answer.call.ended.wait()
            finally:
                answer.line.on_audio = lambda _: None
                call.divert(None)
        call.publish(Joining(call.clock(), "left" if is_joined else "not_joined"))
    return is_joined


def _in_frames(play: Callable[[Audio], None]) -> Callable[[Audio], None]:
    rest = silence(0)

    def take(audio: Audio) -> None:
        nonlocal rest
        rest = np.concatenate([rest, audio])
        while len(rest) >= FRAME:
            play(rest[:FRAME])
            rest = rest[FRAME:]

    return take
