"""What an agent file describes, and loading one."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from antiphon.errors import AntiphonError, first_line
from antiphon.language.lexicon import load_lexicon
from antiphon.reasoning.happening import Source
from antiphon.reasoning.mcp_tools import MCPServer
from antiphon.reasoning.tools import CallInfo, Tool

if TYPE_CHECKING:
    from antiphon.models.asr.protocol import Recogniser, StreamingRecogniser
    from antiphon.models.protocols import LanguageModel, TurnScorer
    from antiphon.models.speech_to_speech.protocol import SpeechToSpeechModel
    from antiphon.models.tts.protocol import Voice

DEFAULT_INSTRUCTIONS = "You are a friendly voice assistant. Answer in one or two short, plain sentences."


@dataclass(frozen=True, kw_only=True)
class Agent:
    """A voice agent. Arguments left as None come from the settings; see docs/agents.md."""

    instructions: str = DEFAULT_INSTRUCTIONS
    greeting: str | None = None
    tools: Sequence[Tool | MCPServer] = ()
    knowledge: Sequence[str | os.PathLike[str]] = ()
    sources: Sequence[Source] = ()
    for_call: Callable[[CallInfo], Agent | Awaitable[Agent]] | None = None
    on_end: Callable[[CallInfo], object] | None = None
    extract: type[BaseModel] | None = None
    vocabulary: Sequence[str] = ()
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    lines: Mapping[str, str] = field(default_factory=dict)

    asr: str | Recogniser | StreamingRecogniser | None = None
    talker: str | LanguageModel | None = None
    reasoner: str | LanguageModel | None = None
    tts: str | Voice | None = None
    turn_scorer: str | TurnScorer | None = None
    omni: str | SpeechToSpeechModel | None = None
    duplex: str | SpeechToSpeechModel | None = None
    asr_options: Mapping[str, Any] | None = None
    talker_options: Mapping[str, Any] | None = None
    reasoner_options: Mapping[str, Any] | None = None
    tts_options: Mapping[str, Any] | None = None
    omni_options: Mapping[str, Any] | None = None
    duplex_options: Mapping[str, Any] | None = None
    language: str | None = None
    timezone: str | None = None
    backchannels: bool | None = None
    check_in_after: float | None = None
    hang_up_after: float | None = None
    stand_ins: Mapping[str, object] = field(default_factory=dict, repr=False)  # see testing.replace_tools

    def __post_init__(self) -> None:
        if isinstance(self.vocabulary, str):
            raise AntiphonError("vocabulary must be a list of words, not one string")
        if isinstance(self.knowledge, str | os.PathLike):
            raise AntiphonError("knowledge must be a list of files or folders, not one path")
        for entry in self.tools:
            if not isinstance(entry, Tool | MCPServer):
                raise AntiphonError(
                    f"{getattr(entry, '__name__', entry)!r} is not a tool: put @tool above it"
                )
        names = [getattr(source, "name", "") for source in self.sources]
        if not all(names) or len(set(names)) < len(names):
            raise AntiphonError("sources must be such as Mailbox or Webhook, each with a name of its own")
        if self.extract and not (isinstance(self.extract, type) and issubclass(self.extract, BaseModel)):
            raise AntiphonError("extract must be a pydantic model's class")
        for name in self.lines.keys() - load_lexicon("en").lines.keys():
            raise AntiphonError(f"There is no fixed line named {name!r}")


def load_agent(path: str | os.PathLike[str] | None) -> Agent:
    """The `agent` that a Python file defines, or the built-in one."""
    if path is None:
        return Agent()
    if not (path := Path(path)).is_file():
        raise AntiphonError(f"No agent file at {path}")
    file = str(path.resolve())
    module = sys.modules["__agent__"] = ModuleType("__agent__")
    module.__file__ = file
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)  # last, so that its neighbours cannot shadow a library
    try:
        # Python's cache of it would miss an edit that is made in the same second.
        exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise AntiphonError(f"{place}: {type(error).__name__}: {first_line(error)}") from None
    agent = getattr(module, "agent", None)
    if inspect.isfunction(agent):
        return Agent(for_call=agent)
    if not isinstance(agent, Agent):
        raise AntiphonError(f"{path} must define `agent = Agent(...)`, or a function `agent(call)`")
    return agent
