"""Chooses a call's mode."""

from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.listening.timing_meter import TimingMeter
from antiphon.pipeline.modes.switching import Prepare, Switching
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.recording_notice import RecordingNotice


def make_mode(call: Call, prepared: PreparedAgent, prepare: Prepare) -> Mode:
    TimingMeter(call)
    mode = Switching(call, prepared, prepare)
    recorded = prepared.settings.keep == "audio" and not prepared.models.text_only
    return RecordingNotice(call, prepared, mode) if recorded else mode
