"""From settings and an agent to the models that its calls share."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, TypeVar, cast

from antiphon.audio.samples import Audio
from antiphon.errors import AntiphonError
from antiphon.language.lexicon import load_lexicon
from antiphon.models.asr.protocol import Hints, Recogniser, StreamingRecogniser
from antiphon.models.asr.recovery import FallbackRecogniser
from antiphon.models.llm.resilient import Resilient
from antiphon.models.protocols import (
    Abilities,
    Embedder,
    LanguageModel,
    ModelError,
    PromptCache,
    RemoteAgent,
    TurnScorer,
    VoiceDetector,
    abilities_of,
)
from antiphon.models.providers import Kind, Supplies, choices, make, provider_of, share_out
from antiphon.models.runtime.endpoint import Given, given_for
from antiphon.models.runtime.rota import Rota
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.models.speech_to_speech.protocol import SpeechToSpeechModel, check_tools
from antiphon.models.tts.fallback import FallbackVoice
from antiphon.models.tts.protocol import Voice
from antiphon.models.turn.scorers import SentenceEndScorer
from antiphon.models.turn.silero import Silero
from antiphon.settings import DEFAULT_CHECKER, DEFAULT_LLM, Settings

T = TypeVar("T")
ROLES = ("asr", "talker", "reasoner", "tts", "turn_scorer", "omni", "duplex")


class Unloaded:
    """Takes the place of a model that the mode does without."""

    markers: frozenset[str] = frozenset()

    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        return ""

    def stream(self, *_: object) -> NoReturn:
        raise ModelError("The cascade's models are not loaded in this mode: set fallback=cascade")

    speak = stream


UNLOADED = Unloaded()


class LateModels:
    """Those that only an agent met later needs: one that a call is switched to, or that has been edited."""

    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self._scheduler, self._lock = scheduler or Scheduler(), asyncio.Lock()
        self._started: dict[object, Any] = {}

    async def voice(self, settings: Settings, own: Voice | None) -> Voice:
        supplies = Supplies(settings, self._scheduler, given_for("tts", settings))
        key = id(own) if own else (settings.voice, settings.language)
        return cast(Voice, await self._get(key, lambda: own or make_voice(settings.voice, supplies)))

    async def embedder(self, settings: Settings) -> Embedder:
        supplies = Supplies(settings, self._scheduler)
        return cast(
            Embedder,
            await self._get(settings.embedder, lambda: make("embedder", settings.embedder, supplies)),
        )

    async def close(self) -> None:
        await Rota(self._started.values()).close()

    async def _get(self, key: object, build: Callable[[], Any]) -> Any:
        if key not in self._started:
            async with self._lock:
                if key not in self._started:
                    rota = Rota([await asyncio.to_thread(build)])  # an SDK is slow to import
                    try:
                        await rota.start()
                    except BaseException:
                        await rota.close()
                        raise
                    self._started[key] = rota.members[0]
        return self._started[key]


@dataclass(frozen=True)
class Models:
    detector: Callable[[], VoiceDetector] = UNLOADED.stream
    asr: Recogniser | StreamingRecogniser = UNLOADED
    talker: LanguageModel = UNLOADED
    voice: Voice = UNLOADED
    scorer: TurnScorer | None = None
    reasoner: LanguageModel | None = None
    remote_agents: Mapping[str, RemoteAgent] | None = None  # by name; a call begins with the first
    reasoner_was_chosen: bool = False  # so it is wanted even with no tools
    embedder: Embedder | None = None
    checker: Recogniser | None = None  # hears dictated letters a second time
    upstream: SpeechToSpeechModel | None = None  # where the mode relays to one
    late: LateModels = field(default_factory=LateModels)

    @property
    def text_only(self) -> bool:
        return self.voice is UNLOADED

    @property
    def talker_can(self) -> Abilities:
        return abilities_of(self.talker)

    @property
    def reasoner_can(self) -> Abilities:
        return abilities_of(self.reasoner)

    @property
    def turn_cache(self) -> PromptCache | None:
        """Of the model that reads a turn while it is spoken: the talker, or else the turn scorer."""
        return self.talker_can.cache or abilities_of(self.scorer).cache


@asynccontextmanager
async def open_models(settings: Settings, agent: object, *, text_only: bool = False) -> AsyncIterator[Models]:
    """Fetches and starts them all at once. An agent's model objects take the place of names."""
    builder = _Builder(settings, agent)
    models = builder.for_text() if text_only else builder.build()
    models = replace(models, late=LateModels(builder.scheduler))
    async with AsyncExitStack() as exits:
        exits.push_async_callback(models.late.close)
        for part in builder.parts:
            exits.push_async_callback(part.close)
        try:
            async with asyncio.TaskGroup() as starting:
                for part in builder.parts:
                    starting.create_task(part.start())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        yield models


def names_needed(settings: Settings, agent: object) -> list[str]:
    """Every model that `open_models` would load."""
    (builder := _Builder(settings, agent)).build()
    return list(dict.fromkeys([*builder.names, *[settings.asr] * (settings.duplex == "interpreter")]))


def model_objects(agent: object) -> dict[str, Any]:
    return {role: own for role in ROLES if not isinstance(own := getattr(agent, role, None), str | None)}


def needs(settings: Settings, agent: object, *, text_only: bool = False) -> object:
    """Equal where two agents can share their models. An embedder is started when it is first wanted."""
    builder = _Builder(settings, agent)
    models = builder.for_text() if text_only else builder.build()
    names = [name for name in builder.names if name != settings.embedder]
    roles = {name: value for name, value in settings if name.startswith(ROLES)}
    return names, roles, bool(models.reasoner), settings.language, model_objects(agent)


def make_voice(names: str, supplies: Supplies) -> Any:
    """One voice, or with commas several that fall back in order."""
    shares = share_out("voice", names, supplies.given)
    voices = [make("voice", name, replace(supplies, given=given)) for name, given in shares.items()]
    return voices[0] if len(voices) == 1 and _runs_here("voice", names) else FallbackVoice(voices)


class _Builder:
    def __init__(self, settings: Settings, agent: object) -> None:
        self.parts: list[Any] = []  # whatever must be started and closed
        self.names: list[str] = []
        works = any(getattr(agent, name, None) for name in ("tools", "knowledge", "for_call", "extract"))
        if (works or settings.allowed_destinations) and not getattr(agent, "reasoner", None):
            settings = settings.for_work()
        self._settings, self._agent, self._supplies = settings, agent, Supplies(settings)
        self.scheduler = self._supplies.scheduler
        self._shared: dict[str, Any] = {}  # a model that runs here is loaded once for all its roles

    def build(self) -> Models:
        settings, mode = self._settings, self._settings.mode
        if not (voice := self._object("tts")):
            voice = self._own(
                make_voice(settings.voice, replace(self._supplies, given=given_for("tts", settings)))
            )
            self.names += share_out("voice", settings.voice, Given())
        self._supplies = replace(self._supplies, voice=voice)
        models, omni = Models(self._own(Silero()).detector, voice=voice), None
        if mode != "cascade":
            kind: Kind = "omni model" if mode == "omni" else "duplex model"
            if not (self._object(mode) or getattr(settings, mode)):
                raise AntiphonError(f"--mode {mode} needs a model: give --{mode} {choices(kind)}")
            model = self._object(mode) or self._make(kind, getattr(settings, mode), self._given(mode))
            # A chat Omni model is the cascade's talker, and nothing is relayed to it.
            models, omni = (
                (replace(models, upstream=model), None) if hasattr(model, "connect") else (models, model)
            )
        if settings.self_cascade and not omni:
            raise AntiphonError("self_cascade needs --mode omni --omni chat:MODEL")
        cascades = not models.upstream or settings.fallback == "cascade"
        if cascades or (models.upstream and not models.upstream.abilities.transcribes):
            checker = self._checker()
            models = replace(models, asr=self._recogniser(checker), checker=checker)
        if cascades:
            models = replace(models, talker=self._guarded([omni], "omni") if omni else self._talker())
            models = replace(models, scorer=self._scorer(models))
        return self._with_reasoner(models)

    def for_text(self) -> Models:
        return self._with_reasoner(Models(talker=self._talker()))

    def _recogniser(self, checker: Recogniser | None) -> Recogniser | StreamingRecogniser:
        settings = self._settings
        names, role = (settings.omni or "", "omni") if settings.self_cascade else (settings.asr, "asr")
        if own := self._object("asr"):
            members, is_local = [own], not isinstance(own, StreamingRecogniser)
        else:
            shares = share_out("ASR model", names, self._given(role))
            members = [self._make("ASR model", name, given) for name, given in shares.items()]
            is_local = len(members) == 1 and _runs_here("ASR model", names)
        return members[0] if is_local else FallbackRecogniser(members, settings, checker)

    def _given(self, role: str) -> Given:
        """The output cap is kept by `Resilient`, and has another name in each API."""
        given = given_for(role, self._settings)
        return given | Given(options={n: v for n, v in given["options"].items() if n != "max_tokens"})

    def _checker(self) -> Recogniser | None:
        """By default, only the default recogniser has one, and only for tools that take letters."""
        settings, lexicon = self._settings, load_lexicon(self._settings.language)
        specs = [tool.spec for tool in getattr(self._agent, "tools", ()) if hasattr(tool, "spec")]
        takes_letters = any(f.style(lexicon) != "digits" for spec in specs for f in spec.formats.values())
        is_default = not (self._object("asr") or "asr" in settings.model_fields_set or settings.self_cascade)
        name = settings.asr_check or (DEFAULT_CHECKER if takes_letters and is_default else "none")
        if name == "none":
            return None
        self.names.append(name)
        supplies = replace(self._supplies, settings=settings.model_copy(update={"partials": False}))
        checker: Recogniser = self._own(make("ASR model", name, supplies))
        return checker

    def _talker(self) -> LanguageModel:
        if given := self._object("talker"):
            return self._guarded([given], "talker")
        return self._language_model(self._settings.talker, self._given("talker"), "talker")

    def _scorer(self, models: Models) -> TurnScorer | None:
        """By default the talker judges turns too, if it can, or else a recogniser that signals them."""
        settings, scorer = self._settings, self._object("turn_scorer")
        is_judged = getattr(models.asr, "signals_turns", False) and not models.talker_can.cache
        if not scorer and settings.turn_scorer != "none" and (settings.turn_scorer or not is_judged):
            cache = None if settings.turn_scorer else models.talker_can.cache
            if not cache and not (name := settings.turn_scorer or DEFAULT_LLM).startswith("local:"):
                raise AntiphonError(f"Unknown turn scorer {name!r}: use local:MODEL or none")
            scorer = SentenceEndScorer(cache or self._make("language model", name, Given()))
        if settings.smart_turn:
            other, scorer = scorer, self._make("turn scorer", f"smart-turn:{settings.smart_turn}", Given())
            scorer.beside = other
        return scorer or None

    def _with_reasoner(self, models: Models) -> Models:
        settings, tools, upstream = self._settings, getattr(self._agent, "tools", None), models.upstream
        check_tools(upstream, tools or self._object("reasoner") or settings.reasoner)
        knowledge = getattr(self._agent, "knowledge", None)
        if knowledge or (getattr(self._agent, "for_call", None) and not upstream):
            models = replace(models, embedder=self._make("embedder", settings.embedder, Given()))
        if reasoner := self._object("reasoner"):
            unhurried = Resilient([reasoner], first_token_timeout=math.inf, gap_timeout=math.inf)
            return replace(models, reasoner=unhurried, reasoner_was_chosen=True)
        may_get_tools = getattr(self._agent, "for_call", None) and (
            not upstream or upstream.abilities.takes_results
        )
        if not (
            settings.reasoner or tools or knowledge or may_get_tools or getattr(self._agent, "extract", None)
        ):
            return models
        if not settings.reasoner and (talker := self._object("talker")):
            return replace(models, reasoner=self._guarded([talker], "reasoner"))
        given = self._given("reasoner")
        if settings.reasoner and all(map(_is_back_end, settings.reasoner.split(","))):
            shares = share_out("language model", settings.reasoner, given).items()
            agents = {name.rstrip(":"): self._make("language model", name, own) for name, own in shares}
            return replace(models, remote_agents=agents)
        if not (settings.reasoner or settings.reasoner_url):
            key_of = "reasoner" if settings.reasoner_key else "talker"
            options = given["options"] or self._given("talker")["options"]
            given = given_for(key_of, settings) | Given(base_url=settings.talker_url, options=options)
        # One that is driven by grammars and one that makes tool calls cannot stand in for each other.
        first, *fallbacks = map(str.strip, (settings.reasoner or settings.talker).split(","))
        kind: Kind = "language model"
        alike = [name for name in fallbacks if _runs_here(kind, name) == _runs_here(kind, first)]
        if settings.reasoner and alike != fallbacks:
            raise AntiphonError("A reasoner's fallback list cannot mix local and hosted models")
        reasoner = self._language_model(",".join([first, *alike]), given, "reasoner")
        return replace(models, reasoner=reasoner, reasoner_was_chosen=bool(settings.reasoner))

    def _language_model(self, names: str, given: Given, role: str) -> LanguageModel:
        shares = share_out("language model", names, given)
        if name := next(filter(_is_back_end, shares), None):
            raise AntiphonError(
                f"{names!r} cannot be used: {name} can only be the reasoner, alone or with other back ends"
            )
        return self._guarded([self._make("language model", name, own) for name, own in shares.items()], role)

    def _guarded(self, models: list[Any], role: str) -> LanguageModel:
        first, gap = self._settings.first_token_timeout, self._settings.gap_timeout
        cap = given_for(role, self._settings)["options"].get("max_tokens")
        return Resilient(models, first_token_timeout=first, gap_timeout=gap, max_tokens=cap)

    def _make(self, kind: Kind, name: str, given: Given) -> Any:
        self.names.append(name)
        model = self._shared.get(name) or self._own(make(kind, name, replace(self._supplies, given=given)))
        if provider_of(kind, name).fetcher:
            self._shared[name] = model
        return model

    def _object(self, role: str) -> Any:
        model = getattr(self._agent, role, None)
        return None if model is None or isinstance(model, str) else self._own(model)

    def _own(self, part: T) -> T:
        if part not in self.parts and hasattr(part, "start") and hasattr(part, "close"):
            self.parts.append(part)
        return part


def _is_back_end(name: str) -> bool:
    return provider_of("language model", name.strip()).is_back_end


def _runs_here(kind: Kind, name: str) -> bool:
    return bool(provider_of(kind, name.strip()).fetcher)
