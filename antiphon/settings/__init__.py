"""Settings: from flags, then ANTIPHON_* variables, then the agent file, then antiphon.toml."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, NonNegativeInt, PositiveFloat, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource

from antiphon.errors import AntiphonError
from antiphon.settings.carriers import CarrierSettings
from antiphon.settings.dialling import DiallingSettings
from antiphon.settings.model_options import ModelOptions
from antiphon.settings.modes import ModeSettings
from antiphon.settings.owner import OwnerSettings
from antiphon.settings.records import RecordSettings
from antiphon.settings.serving import ServingSettings

SETTINGS_FILE = Path("antiphon.toml")
DEFAULT_LLM = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_REASONER = "local:HuggingFaceTB/SmolLM3-3B"
DEFAULT_CHECKER = "whisper:openai/whisper-small"
DEFAULT_VOICES = {
    "en": "piper:en_US-kristin-medium",
    "es": "piper:es_ES-davefx-medium",
    "pt": "piper:pt_BR-faber-medium",
}
PREFIX = "ANTIPHON_"
# What Kubernetes sets for a Service named antiphon, or antiphon-anything.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)"
)


class _Variables(EnvSettingsSource):
    def __call__(self) -> dict[str, Any]:
        values = super().__call__()
        return {name: value for name, value in values.items() if not _is_link(PREFIX + name, value)}


def _is_link(variable: str, value: object) -> bool:
    return bool(_SERVICE_LINK.match(f"{variable.upper()}={value}"))


class Settings(
    BaseSettings,
    ServingSettings,
    RecordSettings,
    ModeSettings,
    ModelOptions,
    CarrierSettings,
    DiallingSettings,
    OwnerSettings,
    env_prefix=PREFIX,
    env_ignore_empty=True,
):
    """docs/settings.md describes each one."""

    language: str = "en"
    timezone: ZoneInfo | None = None

    asr: str = "whisper:openai/whisper-base"
    asr_check: str | None = None
    talker: str = DEFAULT_LLM
    reasoner: str | None = None
    embedder: str = "minilm:Xenova/all-MiniLM-L6-v2"
    tts: str | None = None
    turn_scorer: str | None = None
    smart_turn: str | None = None
    asr_url: str | None = None
    asr_key: SecretStr | None = None
    talker_url: str | None = None
    talker_key: SecretStr | None = None
    reasoner_url: str | None = None
    reasoner_key: SecretStr | None = None
    tts_url: str | None = None
    tts_key: SecretStr | None = None
    voice_library: Path | None = None
    markers: bool | None = None
    context: int = Field(4096, ge=512)
    first_token_timeout: PositiveFloat = 10
    gap_timeout: PositiveFloat = 5
    holding_after: PositiveFloat = 4

    patience: PositiveFloat = 1
    fixed_silence: PositiveFloat | None = None
    backchannels: bool = False
    check_in_after: float = Field(20, ge=0)
    hang_up_after: float = Field(20, ge=0)

    short_window: bool = True
    onnx_whisper: bool = True
    onnx_llm: bool = True
    llm_drafts: bool = True
    asr_draft: bool = True
    partials: bool = True
    early_final: bool = True
    prefill: bool = True
    drafts: NonNegativeInt = 8
    early_phrase: bool = True
    scheduler: bool = True

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, _Variables(settings_cls)

    @field_validator("language")
    @classmethod
    def _without_region(cls, language: str) -> str:
        if not (code := re.fullmatch(r"([a-z]{2,3})([-_].+)?", language.strip().lower())):
            raise ValueError("give a language code, such as en, es or pt-BR")
        return code[1]

    def for_work(self) -> Self:
        """For an agent with tools or knowledge, or an errand: one larger model talks and reasons."""
        chosen = self.model_fields_set & {"talker", "reasoner"}
        return self if chosen else self.model_copy(update={"talker": DEFAULT_REASONER})

    @property
    def voice(self) -> str:
        if voice := self.tts or DEFAULT_VOICES.get(self.language):
            return voice
        raise AntiphonError(
            f"There is no default voice for the language {self.language!r}: name one with --tts"
        )


def load_settings(flags: Mapping[str, Any], agent: object = None) -> Settings:
    """`None` in the flags or the agent means not given. An agent's model objects are not settings."""
    from_agent = {
        name: value
        for name in Settings.model_fields
        if isinstance(value := getattr(agent, name, None), str | int | float | Mapping)
    }
    from_flags = {name.replace("-", "_"): value for name, value in flags.items() if value is not None}
    _check_variables()
    values = _read_file() | from_agent | _Variables(Settings)() | from_flags
    for name in values.keys() - Settings.model_fields.keys():
        similar = difflib.get_close_matches(name, Settings.model_fields, 1)
        raise AntiphonError(
            f"Unknown setting {name!r}" + (f": did you mean {similar[0]!r}?" if similar else "")
        )
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise AntiphonError(message) from None
        name = str(problem["loc"][0])
        secret = "Secret" in str(Settings.model_fields[name].annotation) or name.endswith("_options")
        given = "" if secret else f"={problem['input']!r}"
        field = ".".join(map(str, problem["loc"])) if name == "prices" else name
        raise AntiphonError(f"Bad setting {field}{given}: {message}") from None


def named_for(agent_file: Path | None, settings: Settings) -> Settings:
    """The default database holds all of a user's agents' calls, so each agent goes by its file."""
    if settings.model_fields_set & {"agent_name", "data_dir", "database_url"}:
        return settings
    return settings.model_copy(update={"agent_name": default_name(agent_file)})


def default_name(agent_file: Path | None) -> str:
    return str((agent_file or Path()).resolve())


def _check_variables() -> None:
    known = [*(name.upper() for name in Settings.model_fields), "CACHE_DIR"]
    for variable, value in os.environ.items():
        before, _, name = variable.upper().partition(PREFIX)
        if value and not before and name not in known and not _is_link(variable, value):
            similar = difflib.get_close_matches(name, known, 1)
            raise AntiphonError(
                f"Unknown variable {variable}" + (f": did you mean {PREFIX}{similar[0]}?" if similar else "")
            )


def _read_file() -> dict[str, Any]:
    if not SETTINGS_FILE.exists():
        return {}
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AntiphonError(f"Cannot read {SETTINGS_FILE}: {error}") from None
