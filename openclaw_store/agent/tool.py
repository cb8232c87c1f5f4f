"""The `Tool` protocol: something that a model can call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from openclaw_store.agent.model import ToolSpec
from openclaw_store.clock import Millis
from openclaw_store.messages import File, Route, Sender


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


@dataclass(frozen=True, slots=True)
class ToolResult:
    content: str
    """All that the model sees."""
    details: Any = None
    """JSON-like data for the runtime and the UI. It is stored bounded and never sent to a model."""
    files: Sequence[File] = ()
    """Delivered to the chat."""
    is_error: bool = False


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
