"""Antiphon: a real-time, full-duplex voice agent server."""

from antiphon.agent import Agent
from antiphon.phone.tools import initiate_phone_call, transfer_to_person
from antiphon.reasoning.builtin_tools import date_and_time, end_call, set_timer
from antiphon.reasoning.mcp_tools import MCPServer
from antiphon.reasoning.tools import CallInfo, ToolContext, ToolError, tool

__all__ = [
    "Agent",
    "CallInfo",
    "MCPServer",
    "ToolContext",
    "ToolError",
    "date_and_time",
    "end_call",
    "initiate_phone_call",
    "set_timer",
    "tool",
    "transfer_to_person",
]
