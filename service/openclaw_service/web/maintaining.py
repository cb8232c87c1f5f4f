"""Routes that delete: pruning and erasure."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated

from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field

from openclaw_service.web.routing import JsonRoute, TheControls, router
from openclaw_service.web.shapes import Body, Name, Shape, Text
from openclaw_store import GatewayError

json_routes = router("Maintaining", JsonRoute)
routes = router("Maintaining")

Days = Annotated[int, Field(ge=1)]


class Prune(Body):
    """A limit that is left out is the config's."""

    messages_days: Days | None = None
    transcripts_days: Days | None = None
    transitions_days: Days | None = None
    outbox_days: Days | None = None
    dry_run: bool = False


class Erase(Body):
    sender: Name | None = None
    """`channel:id`."""
    session_key: Text | None = None
    dry_run: bool = False


class ErasureReceipt(Shape):
    dry_run: bool
    removed_sessions: list[str]
    shared_sessions: list[str]
    """These go on, without the person."""
    messages: int
    transcript: int
    outbox: int
    trimmed: int
    """Other rows, from which something was cut."""
    pairings: int
    schedules: int
    approvals: int
    still_blocked: bool
    """A block keeps their id, or an erasure would lift it."""
    attachments: int
    stopped_runs: int
    copies: list[str]
    """Backups and other copies that still hold some of it, or could not be read."""
    unfinished: str | None
    """Why the bytes may still be on disk. Erase again once that is mended."""


@json_routes.post("/erase")
async def erase(body: Erase, controls: TheControls) -> ErasureReceipt:
    """Remove a sender's words, or a session, for good."""
    receipt = await controls.erase(
        sender=body.sender, session=body.session_key, dry_run=body.dry_run
    )
    return ErasureReceipt.model_validate(receipt)


@routes.post("/prune", response_class=EventSourceResponse)
async def prune(body: Prune, controls: TheControls) -> AsyncIterator[ServerSentEvent]:
    """Delete old rows and unused files. `progress` events come, then `pruned` or `error`."""
    limits = body.model_dump(exclude={"dry_run"}, exclude_none=True, by_alias=False)
    events: asyncio.Queue[ServerSentEvent | None] = asyncio.Queue()

    def progress(table: str, rows: int) -> None:
        events.put_nowait(ServerSentEvent(event="progress", data={"table": table, "rows": rows}))

    pruning = asyncio.create_task(controls.prune(**limits, dry_run=body.dry_run, progress=progress))
    pruning.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        yield ServerSentEvent(event="pruned", data=asdict(pruning.result()))
    except GatewayError as error:
        yield ServerSentEvent(event="error", data={"error": str(error)})
    finally:
        pruning.cancel()
