"""How the gateway is doing: in full behind the token, and in outline for anyone."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from openclaw_service.web.routing import TheSite, router
from openclaw_service.web.server import Site
from openclaw_service.web.shapes import Shape

routes = router("Health")
open_routes = APIRouter(tags=["Health"])


class ChannelStatus(Shape):
    channel: str
    account: str
    state: Literal["starting", "connected", "degraded"]
    since: int
    """In milliseconds from the Unix epoch."""
    cause: str | None


class ToolServerStatus(Shape):
    state: Literal["connecting", "connected", "failed"]
    cause: str | None
    tools: int


class Outline(Shape):
    status: Literal["ok", "degraded", "down"] = "ok"
    """`down` when nothing can be stored."""
    problems: list[str]
    waiting_messages: int
    pending_replies: int
    oldest_pending_ms: int


class Status(Outline):
    can_store: bool
    channels: list[ChannelStatus]
    tool_servers: dict[str, ToolServerStatus] = Field(default_factory=dict)
    sessions: dict[str, int]
    """How many are in each state but `idle`."""
    slow_runs: int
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


@routes.get("/status")
async def read_status(site: TheSite) -> Status:
    """The backlog, each channel's state, and the cause of each problem."""
    return status_of(site)


@open_routes.get(
    "/healthz",
    responses={503: {"model": Outline, "description": "Nothing can be stored."}},
)
async def check_health(site: TheSite, response: Response) -> Outline:
    """Needs no token, so it says what is wrong but not the cause, which may quote a platform."""
    status = status_of(site)
    response.status_code = 200 if status.can_store else 503
    outline = Outline(**status.model_dump(include=set(Outline.model_fields)))
    outline.problems = [problem.partition(": ")[0] for problem in status.problems]
    return outline
