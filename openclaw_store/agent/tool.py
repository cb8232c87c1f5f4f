"""The `Tool` protocol: something that a model can call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Protocol, runtime_checkable

from openclaw_store.agent.model import ToolSpec
from openclaw_store.clock import Clock, Millis
from openclaw_store.config.policy import RunPolicy
from openclaw_store.values.inbound import File, Route, Sender


@dataclass(frozen=True, slots=True)
class ToolContext:
    """Who is asking. It comes from the gateway, so the model cannot forge it."""

    route: Route
    sender: Sender | None
    is_owner: bool
    agent_id: str
    session_key: str
    call_id: str
    """Unique to this call and the same after a crash: an idempotency key for the tool's effect."""
    clock: Clock = field(default_factory=Clock)


@dataclass(frozen=True, slots=True)
class ToolResult:
    content: str
    """All that the model sees."""
    details: Any = None
    """JSON-like data for the runtime and the UI. It is stored bounded and never sent to a model."""
    files: Sequence[File] = ()
    """Delivered to the chat."""
    is_error: bool = False


class ToolError(Exception):
    """A failure that a tool expects. The model is given the message, and nothing is logged."""


@runtime_checkable
class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    @property
    def idempotent(self) -> bool:
        """Whether recovery may repeat a call whose outcome is unknown."""

    @property
    def timeout_ms(self) -> Millis | None:
        """None takes the configured default."""

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult: ...


@runtime_checkable
class Toolbox(Protocol):
    """Tools that come and go, such as those of MCP servers. It is asked at each run."""

    async def tools(self) -> Sequence[Tool]: ...


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Whether a tool's name is among these names and globs, in any letter case."""
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def is_offered(name: str, policy: RunPolicy) -> bool:
    allowed = policy.tools_allow is None or matches_any(name, policy.tools_allow)
    return allowed and not matches_any(name, policy.tools_deny)


def needs_approval(name: str, tool: Tool | None, policy: RunPolicy, *, is_owner: bool) -> bool:
    """A tool may set `approval`, or `destructive`, which asks for one from all but an owner."""
    asks = getattr(tool, "approval", False) or (
        getattr(tool, "destructive", False) and not is_owner
    )
    required = asks or matches_any(name, policy.approval.require)
    return required and not matches_any(name, policy.approval.exempt)
