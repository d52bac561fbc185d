"""The one table from a name such as `piper:en_US-kristin-medium` to its adapter.

An SDK is slow to import, so adapters are named by their paths, and imported only when chosen.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from antiphon.errors import AntiphonError, first_line, needs_extra
from antiphon.models.back_ends.back_end import BackEnd
from antiphon.models.runtime.endpoint import Given
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.tts.protocol import Voice
from antiphon.settings import Settings
from antiphon.settings.model_options import FOR_ANY_PROVIDER

Kind = Literal[
    "ASR model", "language model", "voice", "omni model", "duplex model", "turn scorer", "embedder"
]


@dataclass(frozen=True)
class Supplies:
    """What an adapter may be built from, beside its model's name."""

    settings: Settings
    scheduler: Scheduler = field(default_factory=Scheduler)
    given: Given = field(default_factory=Given)
    voice: Voice | None = None


Build = Callable[[Any, str, Supplies], Any]  # the adapter's class, the name after the colon, and the rest


def _hosted(adapter: Any, model: str, have: Supplies) -> Any:
    return adapter(model, **have.given)


def _speaking(adapter: Any, model: str, have: Supplies) -> Any:
    return adapter(model, have.settings.language, **have.given)


def _from_settings(adapter: Any, model: str, have: Supplies) -> Any:
    return adapter(model, have.settings)


def _scheduled(adapter: Any, model: str, have: Supplies) -> Any:
    return adapter(model, have.scheduler, have.settings)


def _back_end(adapter: Any, model: str, have: Supplies) -> Any:
    return BackEnd(adapter, **have.given)


@dataclass(frozen=True)
class Provider:
    kind: Kind
    usage: str  # its prefix, and what may follow
    adapter: str
    build: Build = _hosted
    fetcher: str = ""  # for a model that runs here: the function beside the adapter that downloads it
    model: str = ".+"  # a pattern for what follows the colon
    extra: str = ""  # that brings its SDK

    @property
    def is_back_end(self) -> bool:
        return self.build is _back_end

    def serves(self, name: str) -> bool:
        prefix, _, model = name.partition(":")
        return prefix == self.usage.partition(":")[0] and bool(re.fullmatch(self.model, model))

    def load(self, attribute: str = "") -> Any:
        module, _, adapter = self.adapter.partition(":")
        try:
            return resolve_name(f"antiphon.models.{module}:{attribute or adapter}")
        except ImportError:
            if not self.extra:
                raise
            raise AntiphonError(needs_extra(self.usage, self.extra)) from None


class _Registered(Provider):
    """By another package, through an entry point."""

    def load(self, attribute: str = "") -> Any:
        try:
            return resolve_name(self.adapter)
        except Exception as error:
            raise AntiphonError(f"Cannot load {self.adapter} for {self.usage}: {first_line(error)}") from None


OWN_A_URL = ("openai:", "responses:", "")  # in a fallback list, the role's goes to the first that begins so
PROVIDERS = [
    Provider("ASR model", "whisper:MODEL", "asr.whisper:Whisper", _scheduled, "pull_whisper"),
    Provider("ASR model", "openai:MODEL", "asr.openai_transcriptions:OpenAITranscriber"),
    Provider("ASR model", "chat:MODEL", "llm.chat_omni:ChatTranscriber"),
    Provider("ASR model", "deepgram:MODEL", "asr.deepgram:deepgram"),
    Provider("ASR model", "assemblyai:MODEL", "asr.assemblyai:AssemblyAI"),
    Provider("ASR model", "elevenlabs:MODEL", "asr.elevenlabs:Scribe"),
    Provider("ASR model", "cartesia:MODEL", "asr.cartesia:ink", extra="cartesia"),
    Provider("language model", "local:MODEL", "llm.local.model:LocalModel", _scheduled, "fetch_llm"),
    Provider("language model", "openai:MODEL", "llm.chat:ChatModel"),
    Provider("language model", "responses:MODEL", "llm.responses:ResponsesModel"),
    Provider("language model", "anthropic:MODEL", "llm.anthropic:AnthropicModel"),
    Provider("language model", "hermes:", "back_ends.hermes:Hermes", _back_end, model=""),
    Provider("language model", "opencode:", "back_ends.opencode:OpenCode", _back_end, model=""),
    Provider("language model", "opensquilla:", "back_ends.opensquilla:OpenSquilla", _back_end, model=""),
    Provider("language model", "bridge:", "back_ends.bridge:Bridge", _back_end, model=""),
    Provider("voice", "piper:NAME", "tts.piper:Piper", lambda a, m, h: a(m, h.scheduler), "pull_piper"),
    Provider(
        "voice",
        "openai:MODEL/VOICE",
        "tts.openai_speech:OpenAIVoice",
        lambda adapter, model, have: adapter(*model.rsplit("/", 1), **have.given),
        model=".+/[^/]+",
    ),
    Provider(
        "voice",
        "fish:VOICE",
        "tts.fish:Fish",
        lambda adapter, model, have: adapter(model, library=have.settings.voice_library, **have.given),
        model=".*",
    ),
    Provider("voice", "elevenlabs:VOICE", "tts.elevenlabs:ElevenLabs", _speaking),
    Provider("voice", "cartesia:VOICE", "tts.cartesia:Sonic", _speaking, extra="cartesia"),
    Provider("voice", "deepgram:VOICE", "tts.deepgram:Aura", _speaking),
    Provider("voice", "realtime:MODEL/VOICE", "tts.realtime:RealtimeVoice", _speaking, model=".+/[^/]+"),
    Provider(
        "omni model", "gemini:MODEL", "speech_to_speech.gemini:GeminiModel", _from_settings, extra="gemini"
    ),
    Provider("omni model", "realtime:MODEL", "speech_to_speech.realtime:RealtimeModel", _from_settings),
    Provider(
        "omni model",
        "chat:MODEL",
        "llm.chat_omni:ChatOmni",
        lambda adapter, model, have: adapter(
            model, voice=have.settings.upstream_voice, hears=not have.settings.self_cascade, **have.given
        ),
    ),
    Provider(
        "duplex model",
        "interpreter",
        "speech_to_speech.interpreter:Interpreter",
        lambda adapter, _, have: adapter(have.settings, have.scheduler, have.voice),
        model="",
    ),
    Provider("duplex model", "live:MODEL", "speech_to_speech.live:LiveModel", _from_settings),
    Provider("duplex model", "moshi", "speech_to_speech.moshi:Moshi", _from_settings, model=""),
    Provider("duplex model", "personaplex:VOICE", "speech_to_speech.moshi:Moshi", _from_settings),
    Provider(
        "turn scorer",
        "smart-turn:MODEL",
        "turn.scorers:SmartTurn",
        lambda adapter, model, have: adapter(model, have.scheduler),
        "fetch_smart_turn",
    ),
    Provider("embedder", "minilm:MODEL", "embedding:MiniLM", lambda a, model, _: a(model), "fetch_embedder"),
]


ENTRY_POINTS: dict[Kind, str] = {
    "ASR model": "antiphon.recognisers",
    "language model": "antiphon.language_models",
    "voice": "antiphon.voices",
}


def _providers(kind: Kind) -> Iterator[Provider]:
    """Ours first, so that no package can take over a prefix and its key."""
    yield from (provider for provider in PROVIDERS if provider.kind == kind)
    for point in entry_points(group=ENTRY_POINTS[kind]) if kind in ENTRY_POINTS else ():
        yield _Registered(kind, f"{point.name}:NAME", point.value, model=".*")


def choices(kind: Kind) -> str:
    *most, last = [provider.usage for provider in _providers(kind)]
    return f"{', '.join(most)} or {last}"


def provider_of(kind: Kind, name: str) -> Provider:
    if provider := next((p for p in _providers(kind) if p.serves(name)), None):
        return provider
    raise AntiphonError(f"Unknown {kind} {name!r}: use {choices(kind)}")


def make(kind: Kind, name: str, supplies: Supplies) -> Any:
    """The adapter, not yet started. No I/O happens until then."""
    provider = provider_of(kind, name)
    return provider.build(provider.load(), name.partition(":")[2], supplies)


def share_out(kind: Kind, names: str, given: Given) -> dict[str, Given]:
    """Each name in a fallback list, with the URL, key and options if they are its provider's."""
    listed = {name: provider_of(kind, name) for name in map(str.strip, names.split(","))}
    hosted = [provider for provider in listed.values() if not provider.fetcher]
    owner = next((p for prefix in OWN_A_URL for p in hosted if p.usage.startswith(prefix)), None)
    options = given.get("options", {})
    if not owner and (unknown := [name for name in options if (name, options[name]) != ("temperature", 0)]):
        raise AntiphonError(f"{names} runs here, and does not take the option {unknown[0]}")
    shared = {
        name: options[name] for name in FOR_ANY_PROVIDER if name in options and kind == "language model"
    }
    return {name: given if provider == owner else Given(options=shared) for name, provider in listed.items()}


def fetcher_of(name: str) -> Callable[[], Path] | None:
    """What downloads and converts a model that runs here. It blocks."""
    provider = next((p for p in PROVIDERS if p.fetcher and p.serves(name)), None)
    return (lambda: Path(provider.load(provider.fetcher)(name.partition(":")[2]))) if provider else None
