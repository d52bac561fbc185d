"""Antiphon: a real-time, full-duplex voice agent server."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from antiphon.agent import Agent as Agent
    from antiphon.agent import load_agent as load_agent
    from antiphon.images import Image as Image
    from antiphon.phone.tools import bring_in_person as bring_in_person
    from antiphon.phone.tools import initiate_phone_call as initiate_phone_call
    from antiphon.phone.tools import transfer_to_person as transfer_to_person
    from antiphon.reasoning.builtin_tools import date_and_time as date_and_time
    from antiphon.reasoning.builtin_tools import end_call as end_call
    from antiphon.reasoning.builtin_tools import set_timer as set_timer
    from antiphon.reasoning.happening import Event as Event
    from antiphon.reasoning.mcp_tools import MCPServer as MCPServer
    from antiphon.reasoning.tools import CallInfo as CallInfo
    from antiphon.reasoning.tools import Tool as Tool
    from antiphon.reasoning.tools import ToolContext as ToolContext
    from antiphon.reasoning.tools import ToolError as ToolError
    from antiphon.reasoning.tools import tool as tool
    from antiphon.reasoning.value_types import CardNumber as CardNumber
    from antiphon.reasoning.value_types import Code as Code
    from antiphon.reasoning.value_types import Email as Email
    from antiphon.reasoning.value_types import Name as Name
    from antiphon.reasoning.value_types import PhoneNumber as PhoneNumber
    from antiphon.reasoning.value_types import PostalCode as PostalCode
    from antiphon.server.app import create_app as create_app
    from antiphon.testing.conversation import chat as chat
    from antiphon.unattended.hooks import Command as Command
    from antiphon.unattended.hooks import GitHub as GitHub
    from antiphon.unattended.hooks import Sms as Sms
    from antiphon.unattended.hooks import Webhook as Webhook
    from antiphon.unattended.mailbox import Mailbox as Mailbox
    from antiphon.unattended.tools import chase_if_no_answer as chase_if_no_answer
    from antiphon.unattended.tools import notify_owner as notify_owner
    from antiphon.unattended.tools import schedule_phone_call as schedule_phone_call
    from antiphon.unattended.tools import set_reminder as set_reminder

# Imported on first use, since every model's process imports this package and needs none of them.
_EXPORTS = {
    "agent": ["Agent", "load_agent"],
    "images": ["Image"],
    "reasoning.happening": ["Event"],
    "unattended.hooks": ["Command", "GitHub", "Sms", "Webhook"],
    "unattended.mailbox": ["Mailbox"],
    "unattended.tools": ["chase_if_no_answer", "notify_owner", "schedule_phone_call", "set_reminder"],
    "server.app": ["create_app"],
    "testing.conversation": ["chat"],
    "phone.tools": ["bring_in_person", "initiate_phone_call", "transfer_to_person"],
    "reasoning.builtin_tools": ["date_and_time", "end_call", "set_timer"],
    "reasoning.mcp_tools": ["MCPServer"],
    "reasoning.tools": ["CallInfo", "Tool", "ToolContext", "ToolError", "tool"],
    "reasoning.value_types": ["CardNumber", "Code", "Email", "Name", "PhoneNumber", "PostalCode"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return resolve_name(f"antiphon.{module}:{name}")
    raise AttributeError(f"module 'antiphon' has no attribute {name!r}")
