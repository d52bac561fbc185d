"""Pipecat and LiveKit Agents on our models. The fronts run in their own environments, without Antiphon."""
