"""The doctor's checks. Each returns what it found, or raises AntiphonError with the remedy."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np

from antiphon.adapters.contract import check_language_model
from antiphon.agent import Agent
from antiphon.audio.samples import LISTENING_RATE, RATE, resample
from antiphon.errors import AntiphonError, first_line
from antiphon.language.lexicon import load_lexicon
from antiphon.models.asr.clips import transcribe
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import ModelError
from antiphon.models.providers import fetcher_of
from antiphon.models.registry import Models, Unloaded, names_needed, open_models
from antiphon.models.runtime import hub
from antiphon.models.runtime.worker import usable_cores
from antiphon.models.speech_to_speech.protocol import ModelSetup
from antiphon.phone.carriers import check_trunk, check_twilio
from antiphon.pipeline.speaker import Speaker
from antiphon.reasoning.mcp_tools import open_tools
from antiphon.records.store import Records
from antiphon.server.serving import listen, url_of
from antiphon.settings import Settings
from antiphon.transport.soundcard import import_sounddevice

LONGEST_TRIAL = 120


async def models(agent: Agent, settings: Settings) -> str:
    with hub.cached_only():
        for name in names_needed(settings, agent):
            try:
                if fetch := fetcher_of(name):
                    fetch()
            except AntiphonError as error:
                raise AntiphonError(f"{error}. Run `antiphon models pull {name}`") from None
    try:
        async with asyncio.timeout(LONGEST_TRIAL), open_models(settings, agent) as opened:
            tried = [stage async for stage in _try_each(opened, agent, settings)]
    except (ModelError, OSError) as error:
        remedy = "Check its name, URL and key; a local model needs free memory, and libgomp on Linux"
        raise AntiphonError(f"{first_line(error).rstrip('.')}. {remedy}") from None
    return f"{', '.join(tried)}, on {usable_cores()} cores"


async def _try_each(models: Models, agent: Agent, settings: Settings) -> AsyncIterator[str]:
    hints, line = Hints(settings.language), load_lexicon(settings.language).lines["check_in"]
    clips = await Speaker(models.voice, language=settings.language).line(line)
    yield "the voice speaks"
    if not isinstance(models.asr, Unloaded):
        audio = resample(np.concatenate([clip.audio for clip in clips]), RATE, LISTENING_RATE)
        if not await transcribe(models.asr, audio, hints):
            raise ModelError("ASR heard no words in the voice's sentence")
        yield "ASR hears it"
    if not isinstance(models.talker, Unloaded):
        await check_language_model(models.talker, tools=None)
        yield "the talker answers"
    if models.reasoner and models.reasoner_can.takes_grammar:
        await check_language_model(models.reasoner, tools=None)
        yield "the reasoner answers"
    elif models.reasoner:
        async with open_tools(agent.tools) as tools:  # they are offered, and never run
            await check_language_model(models.reasoner, tools=tuple(tool.spec for tool in tools))
        yield "the reasoner calls a tool and takes its result"
    for name, back_end in (models.remote_agents or {}).items():
        await back_end.check()
        yield f"{name} can be reached"
    if models.upstream:
        try:
            async with models.upstream.connect(ModelSetup(agent.instructions, hints)):
                yield f"{models.upstream} connects"
        except Exception as error:  # a session may fail in any way
            raise ModelError(f"{models.upstream}: {first_line(error)}") from error


async def audio(agent: Agent, settings: Settings) -> str:
    sounddevice = import_sounddevice()
    try:
        return " and ".join(sounddevice.query_devices(kind=kind)["name"] for kind in ("input", "output"))
    except (sounddevice.PortAudioError, ValueError):
        raise AntiphonError(
            "No default microphone or speaker. Only `antiphon talk` needs them: connect one, or use --text"
        ) from None


async def ports(agent: Agent, settings: Settings) -> str:
    with listen(settings) as listener:
        found = f"{url_of(settings, listener)} is free"
    if not settings.udp_ports:
        return found
    first, last = settings.udp_ports
    free = 0
    for port in range(first, last + 1):
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((settings.host, port))
            free += 1
    if not free:
        raise AntiphonError(f"UDP ports {first}-{last} are all taken: choose others with udp_ports")
    return f"{found}, as are {free} of the UDP ports {first}-{last}"


async def records(agent: Agent, settings: Settings) -> str:
    try:
        with Records(settings):
            pass
    except AntiphonError as error:
        raise AntiphonError(f"{str(error).rstrip('.')}. Check data_dir or database_url") from None
    return f"keeping {settings.keep} in {'the database' if settings.database_url else settings.data_dir}"


async def trunk(agent: Agent, settings: Settings) -> str:
    if problem := await check_trunk(settings):
        raise AntiphonError(problem)
    found = [f"{settings.sip_trunk} answers"] * bool(settings.sip_trunk)
    if settings.twilio_account:
        await check_twilio(settings)
        found.append("the Twilio account can stream")
    return ", ".join(found) or "none is set (sip_trunk or twilio_account)"


CHECKS = {check.__name__: check for check in (models, audio, ports, records, trunk)}
OPTIONAL = {"audio"}  # a server has no sound card
