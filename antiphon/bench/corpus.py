"""The clips that a caller says, and reading them from a folder with a manifest."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from antiphon.audio.samples import RATE, Audio, read_audio
from antiphon.bench.recording import Span, levels_db, longest_pause, runs
from antiphon.errors import AntiphonError, first_line

Kind = Literal["request", "dictation", "details", "noise"]


@dataclass(frozen=True)
class Sample:
    name: str
    audio: Audio
    speech_start: float
    speech_end: float
    longest_pause: float = 0.0
    slots: dict[str, str] = field(default_factory=dict)
    digits: str = ""
    asked: str = ""  # what a detail answers, such as "last name"
    value: str = ""
    synthetic: bool = False

    @classmethod
    def measured(cls, name: str, audio: Audio, *, synthetic: bool = False) -> "Sample":
        """A clip whose sound is whatever lies within 30 dB of its loudest moment."""
        levels = levels_db(audio)
        sounds: list[Span] = runs(levels > levels.max() - 30)
        return cls(name, audio, sounds[0][0], sounds[-1][1], longest_pause(sounds), synthetic=synthetic)

    def trimmed(self, margin: float = 0.04) -> "Sample":
        """Without the quiet at either end, so that it can be said at a chosen moment."""
        start = max(self.speech_start - margin, 0)
        audio = self.audio[round(start * RATE) : round((self.speech_end + margin) * RATE)]
        return replace(
            self, audio=audio, speech_start=self.speech_start - start, speech_end=self.speech_end - start
        )


class Entry(BaseModel):
    """One line of a manifest."""

    audio: str
    kind: Kind
    label: str = ""
    speech_start: float | None = Field(None, ge=0)
    speech_end: float | None = Field(None, gt=0)
    longest_pause: float | None = Field(None, ge=0)
    slots: dict[str, str] = {}
    digits: str = Field("", pattern=r"^\d*$")
    asked: str = ""
    value: str = ""


def load_corpus(folder: Path) -> dict[Kind, list[Sample]]:
    manifest = folder / "manifest.jsonl"
    try:
        lines = manifest.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise AntiphonError(f"Cannot read {manifest}: {first_line(error)}") from error
    corpus: dict[Kind, list[Sample]] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = Entry.model_validate_json(line)
            corpus.setdefault(entry.kind, []).append(_load(entry, folder))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = ": ".join([*map(str, problem["loc"]), problem["msg"].replace("line 1 column", "column")])
            raise AntiphonError(f"{manifest}, line {number}: {cause}") from error
        except AntiphonError as error:
            raise AntiphonError(f"{manifest}, line {number}: {error}") from error
    if not corpus:
        raise AntiphonError(f"{manifest} lists no clips")
    return corpus


def _load(entry: Entry, folder: Path) -> Sample:
    if entry.kind == "dictation" and not entry.digits:
        raise AntiphonError("a dictation needs its digits")
    if entry.kind == "details" and not (entry.asked and entry.value):
        raise AntiphonError("a detail needs what was asked, and its value")
    audio = read_audio(folder / entry.audio)
    seconds = len(audio) / RATE
    if seconds < 0.1:
        raise AntiphonError(f"{entry.audio} is shorter than 0.1 s")
    # What the manifest gives replaces what is measured.
    given = entry.model_dump(exclude={"audio", "kind", "label"}, exclude_none=True)
    sample = replace(Sample.measured(f"{entry.audio} {entry.label}".strip(), audio), **given)
    if not sample.speech_start < sample.speech_end <= seconds + 0.05:
        raise AntiphonError(
            f"speech from {sample.speech_start:g} to {sample.speech_end:g} s "
            f"does not fit in {entry.audio}, which lasts {seconds:.2f} s"
        )
    return sample
