"""The library's public names. Import them from `openclaw_store`."""

from openclaw_store.agent.functions import tool
from openclaw_store.agent.model import Model, ModelEvent, ModelRequest, Reasoning, Text, ToolSpec
from openclaw_store.agent.protocol import Agent, AgentEvent, Turn
from openclaw_store.agent.tool import Tool, Toolbox, ToolContext, ToolError, ToolResult
from openclaw_store.channel import (
    CannotTell,
    Channel,
    CheckOutcome,
    DownloadRefused,
    Inbox,
    OutboundMessage,
    Receipt,
    Refused,
    RetryLater,
    SafeToResend,
    SendOutcome,
    Sent,
    Traits,
    Unknown,
)
from openclaw_store.clock import Clock
from openclaw_store.config import Config
from openclaw_store.errors import (
    ConfigError,
    DatabaseInUse,
    GatewayError,
    InvalidRequest,
    NotFound,
    RunError,
    StoreError,
)
from openclaw_store.gateway import Gateway
from openclaw_store.messages import (
    Attachment,
    ChatType,
    File,
    InboundMessage,
    Media,
    Quote,
    Route,
    Sender,
)
from openclaw_store.records.delivery import Delivery
from openclaw_store.records.session import Message, Run, Transition
from openclaw_store.runtime.controls import Controls
from openclaw_store.runtime.feed import Delta, FeedEvent, FellBehind
from openclaw_store.runtime.health import Health
from openclaw_store.runtime.line import ChannelHealth
from openclaw_store.runtime.outcomes import MessageResult
from openclaw_store.transcript import Entry, ToolCall, Usage

__all__ = [
    "Agent",
    "AgentEvent",
    "Attachment",
    "CannotTell",
    "Channel",
    "ChannelHealth",
    "ChatType",
    "CheckOutcome",
    "Clock",
    "Config",
    "ConfigError",
    "Controls",
    "DatabaseInUse",
    "Delivery",
    "Delta",
    "DownloadRefused",
    "Entry",
    "FeedEvent",
    "FellBehind",
    "File",
    "Gateway",
    "GatewayError",
    "Health",
    "InboundMessage",
    "Inbox",
    "InvalidRequest",
    "Media",
    "Message",
    "MessageResult",
    "Model",
    "ModelEvent",
    "ModelRequest",
    "NotFound",
    "OutboundMessage",
    "Quote",
    "Reasoning",
    "Receipt",
    "Refused",
    "RetryLater",
    "Route",
    "Run",
    "RunError",
    "SafeToResend",
    "SendOutcome",
    "Sender",
    "Sent",
    "StoreError",
    "Text",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Toolbox",
    "Traits",
    "Transition",
    "Turn",
    "Unknown",
    "Usage",
    "tool",
]
