"""What follows a call: its summary and fields, its usage and cost, and the agent's `on_end`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from antiphon.agent import Agent
from antiphon.errors import first_line
from antiphon.events import CallSummed
from antiphon.models.protocols import ModelError, abilities_of
from antiphon.pipeline.call import Call
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.preparing import HOOK_TIMEOUT
from antiphon.reasoning.summing_up import SummingUp
from antiphon.reasoning.tools import call_users_function
from antiphon.usage import current_meter

log = logging.getLogger(__name__)

SUMMING_TIMEOUT = 120


async def after_call(
    call: Call, prepared: PreparedAgent, served: Agent, when_over: Callable[[], Awaitable[None]] | None
) -> None:
    """`when_over` comes first: it lets go of the caller, who must not wait for the rest."""
    info, seconds, counting = call.info, call.clock(), current_meter.set(call.meter)
    try:
        if when_over:
            await when_over()
        await _sum_up(call, prepared, served)
    finally:
        current_meter.reset(counting)
        prices = prepared.settings.prices
        info.usage = {
            name: replace(
                used,
                seconds=round(used.seconds, 2),
                cost=prices[name].of(used, seconds) if name in prices else None,
            )
            for name, used in call.meter.models.items()
        }
        info.cost = sum(used.cost or 0 for used in info.usage.values()) if prices else None
        extracted = info.extracted and info.extracted.model_dump(mode="json")
        call.publish(CallSummed(call.clock(), info.usage, info.cost, info.summary, extracted))
    if hook := prepared.agent.on_end or served.on_end:
        try:
            async with asyncio.timeout(HOOK_TIMEOUT):
                await call_users_function(hook, info)
        except Exception:
            log.exception("The agent's on_end failed for %s", call.id)


async def _sum_up(call: Call, prepared: PreparedAgent, served: Agent) -> None:
    info, kind = call.info, prepared.agent.extract or served.extract
    if not (kind and any(who == "caller" for who, _ in info.transcript)):
        return
    model = prepared.models.reasoner or prepared.models.talker
    try:
        async with asyncio.timeout(SUMMING_TIMEOUT):
            summing = await asyncio.to_thread(SummingUp, model, info, prepared.lexicon)
            info.summary = info.summary or await summing.summary()
            info.extracted = await summing.filled(kind)
    except Exception as error:  # the record's validators are the user's code
        cause = first_line(error) if isinstance(error, ModelError) else type(error).__name__
        log.error("%s: %s could not be filled in: %s", call.id, kind.__name__, cause)
    finally:
        if cache := abilities_of(model).cache:
            cache.release(call.id)
