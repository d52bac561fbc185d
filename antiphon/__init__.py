"""Antiphon: a real-time, full-duplex voice agent server."""

from antiphon.agent import Agent

__all__ = ["Agent"]
