"""The public names. `docs/reference.md` is generated from this list."""

from .agent.functions import tool
from .agent.history import MAX_TOOL_NAME, tool_name
from .agent.loop import ToolLoop
from .agent.model import (
    CutOff,
    Model,
    ModelEvent,
    ModelRequest,
    Reasoning,
    Replay,
    Text,
    ToolSpec,
    Working,
)
from .agent.protocol import Agent, AgentEvent, Asking, ModelUsed, ToolUsed, Turn
from .agent.tool import Tool, Toolbox, ToolContext, ToolError, ToolResult, matches_any
from .channel import (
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
from .clock import Clock
from .config import Config, LoadedConfig, load_config, parse_config
from .config.policy import ModelSpec
from .config.tools import McpServer
from .errors import (
    ConfigError,
    DatabaseInUse,
    FailureKind,
    GatewayError,
    InvalidRequest,
    NotFound,
    RunError,
    StoreError,
)
from .gateway import Gateway
from .inbound.catalogue import chat_commands
from .media.speech import Transcriber
from .reading import Reader
from .redaction import Redactor
from .runtime.controls import Controls
from .runtime.feed import Delta, FeedEvent, FellBehind
from .runtime.health import Health
from .runtime.outcomes import MessageResult
from .runtime.supervisor import ChannelHealth
from .values.delivery import Delivery, DeliveryStatus
from .values.inbound import (
    DEFAULT_ACCOUNT,
    LOCAL,
    Attachment,
    ChatType,
    Choice,
    File,
    GivenChatType,
    InboundMessage,
    Media,
    Quote,
    Route,
    Sender,
    well_formed,
)
from .values.pairing import Pairing
from .values.schedule import Schedule, ScheduleStatus
from .values.session import Message, OpenStatus, Outcome, Run, RunStatus, State, Transition
from .values.staff import ApprovalStatus, Dismissal
from .values.transcript import Entry, ToolCall, Usage

__all__ = [
    "DEFAULT_ACCOUNT",
    "LOCAL",
    "MAX_TOOL_NAME",
    "Agent",
    "AgentEvent",
    "ApprovalStatus",
    "Asking",
    "Attachment",
    "CannotTell",
    "Channel",
    "ChannelHealth",
    "ChatType",
    "CheckOutcome",
    "Choice",
    "Clock",
    "Config",
    "ConfigError",
    "Controls",
    "CutOff",
    "DatabaseInUse",
    "Delivery",
    "DeliveryStatus",
    "Delta",
    "Dismissal",
    "DownloadRefused",
    "Entry",
    "FailureKind",
    "FeedEvent",
    "FellBehind",
    "File",
    "Gateway",
    "GatewayError",
    "GivenChatType",
    "Health",
    "InboundMessage",
    "Inbox",
    "InvalidRequest",
    "LoadedConfig",
    "McpServer",
    "Media",
    "Message",
    "MessageResult",
    "Model",
    "ModelEvent",
    "ModelRequest",
    "ModelSpec",
    "ModelUsed",
    "NotFound",
    "OpenStatus",
    "OutboundMessage",
    "Outcome",
    "Pairing",
    "Quote",
    "Reader",
    "Reasoning",
    "Receipt",
    "Redactor",
    "Refused",
    "Replay",
    "RetryLater",
    "Route",
    "Run",
    "RunError",
    "RunStatus",
    "SafeToResend",
    "Schedule",
    "ScheduleStatus",
    "SendOutcome",
    "Sender",
    "Sent",
    "State",
    "StoreError",
    "Text",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolLoop",
    "ToolResult",
    "ToolSpec",
    "ToolUsed",
    "Toolbox",
    "Traits",
    "Transcriber",
    "Transition",
    "Turn",
    "Unknown",
    "Usage",
    "Working",
    "chat_commands",
    "load_config",
    "matches_any",
    "parse_config",
    "tool",
    "tool_name",
    "well_formed",
]
