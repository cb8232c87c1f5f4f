"""The library's public names. Import them from `openclaw_store`."""

from openclaw_store.agent.functions import tool
from openclaw_store.agent.model import Model, ModelRequest, Reasoning, Text, ToolSpec
from openclaw_store.agent.protocol import Agent, AgentEvent, Turn
from openclaw_store.agent.tool import Tool, ToolContext, ToolError, ToolResult
from openclaw_store.channel import (
    Channel,
    Inbox,
    OutboundMessage,
    Receipt,
    Refused,
    RetryLater,
    SendOutcome,
    Sent,
    Traits,
    Unknown,
)
from openclaw_store.config import Config
from openclaw_store.errors import GatewayError, RunError
from openclaw_store.gateway import Gateway
from openclaw_store.messages import Attachment, File, InboundMessage, Quote, Route, Sender
from openclaw_store.transcript import Entry, ToolCall, Usage

__all__ = [
    "Agent",
    "AgentEvent",
    "Attachment",
    "Channel",
    "Config",
    "Entry",
    "File",
    "Gateway",
    "GatewayError",
    "InboundMessage",
    "Inbox",
    "Model",
    "ModelRequest",
    "OutboundMessage",
    "Quote",
    "Reasoning",
    "Receipt",
    "Refused",
    "RetryLater",
    "Route",
    "RunError",
    "SendOutcome",
    "Sender",
    "Sent",
    "Text",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Traits",
    "Turn",
    "Unknown",
    "Usage",
    "tool",
]
