"""Chooses a call's mode."""

from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.cast import Cast


def make_mode(call: Call, cast: Cast) -> Mode:
    return Cascade(call, cast)
