"""Routes that add and cancel schedules."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from openclaw_service.web.routing import (
    OPERATORS,
    JsonRoute,
    RowId,
    TheActor,
    TheCaller,
    TheControls,
    TheGateway,
    router,
)
from openclaw_service.web.shapes import Name, Shape
from openclaw_service.web.submitting import Chat, OutgoingText
from openclaw_store.clock import SECOND

json_routes = router("Scheduling", JsonRoute)
routes = router("Scheduling")

Length = Annotated[int, Field(ge=1, lt=2**63)]


class NewSchedule(OutgoingText):
    """It takes exactly one of `at`, `afterMs`, `everyMs` and `cron`."""

    to: Chat
    kind: Literal["prompt", "text"] = "prompt"
    """A `prompt` is given to the agent, and a `text` is sent as it is."""
    at: Name | None = None
    """In ISO 8601."""
    after_ms: Length | None = None
    every_ms: Length | None = None
    """1,000 or more."""
    cron: Name | None = None
    tz: Name | None = None
    """For `cron`, and for an `at` with no zone. Unset: `userTimezone`, else the host's."""


class Scheduled(Shape):
    id: int
    next_at: str | None
    """In UTC. Null only for a repeat of a schedule that has ended."""


@json_routes.post("/schedules", status_code=201, openapi_extra=OPERATORS)
async def add_schedule(
    body: NewSchedule, gateway: TheGateway, caller: TheCaller, actor: TheActor
) -> Scheduled:
    """Prompt the agent, or send exact text, at one time or again and again."""
    options = body.model_dump(by_alias=False, exclude={"to"})
    to, owner = await body.to.route(gateway), caller.role == "owner"
    schedule = await gateway.schedule(to=to, actor=actor, owner=owner, **options)
    if schedule.next_at is None:
        return Scheduled(id=schedule.id, next_at=None)
    due = datetime.fromtimestamp(schedule.next_at / SECOND, UTC).isoformat(timespec="milliseconds")
    return Scheduled(id=schedule.id, next_at=due.replace("+00:00", "Z"))


@routes.post("/schedules/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_schedule(id: RowId, controls: TheControls) -> None:
    await controls.cancel_schedule(id)
