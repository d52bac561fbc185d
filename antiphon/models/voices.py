"""From a name such as `piper:en_US-kristin-medium` to a voice."""

from pathlib import Path

from antiphon.errors import AntiphonError
from antiphon.models.piper import Piper
from antiphon.models.scheduler import Scheduler
from antiphon.models.voice import Voice


def make_voice(
    names: str, scheduler: Scheduler, *, base_url: str | None = None, library: Path | None = None
) -> Voice:
    provider, _, name = names.partition(":")
    if provider == "piper":
        return Piper(name, scheduler)
    raise AntiphonError(f"Unknown voice {names!r}: use piper:NAME")
