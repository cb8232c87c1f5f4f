"""Routes that delete: pruning and erasure."""

import asyncio
from typing import Annotated

from pydantic import Field

from openclaw_service.web.routing import TheControls, router
from openclaw_service.web.shapes import Body, Name, Shape, Text
from openclaw_service.web.sse import EventStream, Write, event
from openclaw_store import GatewayError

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


@routes.post("/erase")
async def erase(body: Erase, controls: TheControls) -> ErasureReceipt:
    """Remove a sender's words, or a session, for good."""
    receipt = await controls.erase(
        sender=body.sender, session=body.session_key, dry_run=body.dry_run
    )
    return ErasureReceipt.model_validate(receipt)


@routes.post("/prune", response_class=EventStream)
async def prune(body: Prune, controls: TheControls) -> EventStream:
    """Delete old rows and unused files. `progress` events come, then `pruned` or `error`."""
    options = body.model_dump(exclude_none=True, by_alias=False)
    events: asyncio.Queue[bytes | None] = asyncio.Queue()

    def progress(table: str, rows: int) -> None:
        events.put_nowait(event({"table": table, "rows": rows}, "progress"))

    async def produce(write: Write) -> None:
        pruning = asyncio.create_task(controls.prune(**options, progress=progress))
        pruning.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while news := await events.get():
                await write(news)
            await write(event(pruning.result(), "pruned"))
        except GatewayError as error:
            await write(event({"error": str(error)}, "error"))
        finally:
            pruning.cancel()

    return EventStream(produce)
