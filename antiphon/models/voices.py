"""From a name such as `piper:en_US-kristin-medium` to a voice."""

from pathlib import Path

from antiphon.errors import AntiphonError
from antiphon.models.piper import Piper
from antiphon.models.scheduler import Scheduler
from antiphon.models.voice import Voice
from antiphon.models.voice_fallback import FallbackVoice


def make_voice(
    names: str, scheduler: Scheduler, *, base_url: str | None = None, library: Path | None = None
) -> Voice:
    """One voice, or with commas several that fall back in order. No I/O happens until `start`."""
    voices = [_make(name, scheduler, url, library) for name, url in voice_urls(names, base_url).items()]
    return voices[0] if len(voices) == 1 else FallbackVoice(voices)


def voice_urls(names: str, base_url: str | None) -> dict[str, str | None]:
    """Each name in a list. `base_url` belongs to its `openai:` voices, or if it has none, to Fish."""
    owner = "openai:" if "openai:" in names else "fish:"
    return {name: base_url if name.startswith(owner) else None for name in map(str.strip, names.split(","))}


def _make(name: str, scheduler: Scheduler, base_url: str | None, library: Path | None) -> Voice:
    provider, _, rest = name.partition(":")
    if provider == "piper":
        return Piper(rest, scheduler)
    if provider == "fish":
        from antiphon.models.fish import Fish

        return Fish(rest, base_url=base_url, library=library)
    model, _, voice = rest.rpartition("/")
    if provider == "openai" and model and voice:
        from antiphon.models.openai_speech import OpenAIVoice

        return OpenAIVoice(model, voice, base_url=base_url)
    raise AntiphonError(f"Unknown voice {name!r}: use piper:NAME, fish:VOICE or openai:MODEL/VOICE")
