"""For testing your own agent, with `antiphon.chat`. docs/building.md has examples."""

from antiphon.testing.stand_ins import ScriptedModel, call, fixed_clock, replace_tools

__all__ = ["ScriptedModel", "call", "fixed_clock", "replace_tools"]
