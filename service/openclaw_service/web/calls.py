"""Routes that tell why the agent said something, and what it cost."""

from datetime import date
from typing import Annotated

from fastapi import Query

from openclaw_service.web.routing import MAX_ID, READERS, AnySession, RowId, TheReader, router
from openclaw_store.reading import rows
from openclaw_store.reading.usage import LARGEST

routes = router("Inspecting")


@routes.get("/messages/{id}", openapi_extra=READERS)
def trace_message(id: RowId, reader: TheReader) -> rows.Trace:
    """One message's story, from receipt to delivery or to the reason why not."""
    return reader.trace(id)


@routes.get("/calls/{id}/prompt", openapi_extra=READERS)
def read_prompt(id: RowId, reader: TheReader) -> rows.SentRequest:
    """What the model was sent in one of a trace's `model_calls`, as it was then."""
    return reader.prompt(id)


@routes.get("/usage", openapi_extra=READERS)
def read_usage(
    reader: TheReader,
    by: rows.UsageKey = "day",
    since: date | None = None,
    session: AnySession = None,
    limit: Annotated[
        int | None, Query(ge=1, le=10_000, description=f"{LARGEST} for sessions and senders.")
    ] = None,
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
) -> list[rows.UsageRow]:
    """Tokens and cost, from the UTC day `since` on: days in order, others largest first."""
    day = since.isoformat() if since else None
    return reader.usage(by=by, since=day, session=session, limit=limit, offset=offset)
