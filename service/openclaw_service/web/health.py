"""How the gateway is doing: in full behind the token, and in summary for anyone."""

from typing import Literal

from pydantic import Field
from starlette.responses import Response

from openclaw_service.web.shapes import Shape
from openclaw_service.web.site import Site


class ChannelStatus(Shape):
    channel: str
    account: str
    state: Literal["starting", "connected", "degraded"]
    since: int
    """In milliseconds from the Unix epoch."""
    cause: str | None
    warnings: list[str]


class ToolServerStatus(Shape):
    state: Literal["connecting", "connected", "failed"]
    cause: str | None
    tools: int


class HealthSummary(Shape):
    status: Literal["ok", "degraded", "down"] = "ok"
    """`down` when nothing can be stored."""
    problems: list[str]
    waiting_messages: int
    pending_replies: int
    oldest_pending_ms: int
    failed_runs: int
    """Since each agent's last answer."""


class Status(HealthSummary):
    can_store: bool
    channels: list[ChannelStatus]
    tool_servers: dict[str, ToolServerStatus] = Field(default_factory=dict)
    sessions: dict[str, int]
    """How many are in each state but `idle`."""
    slow_runs: int
    failing_schedules: int
    pending_approvals: int
    waiting_for_staff: int
    blocked_wal_bytes: int


def status_of(site: Site) -> Status:
    status = Status.model_validate(site.gateway.health())
    for name, server in site.mcp.status().items() if site.mcp else ():
        cause = server.cause and site.gateway.redact(server.cause)
        status.tool_servers[name] = ToolServerStatus.model_validate(server._replace(cause=cause))
        if server.state == "failed":
            status.problems.append(f"The MCP server {name} failed: {cause}")
    if status.problems:
        status.status = "degraded" if status.can_store else "down"
    return status


def health_response(site: Site) -> Response:
    """The summary, which names each problem without its cause."""
    status = status_of(site)
    status.problems = [problem.partition(": ")[0] for problem in status.problems]
    summary = status.model_dump_json(include=set(HealthSummary.model_fields))
    return Response(summary, 200 if status.can_store else 503, media_type="application/json")
