"""Routes that read the views. They are not async, so FastAPI runs each on a thread."""

from collections.abc import AsyncIterator
from datetime import date
from typing import Annotated, Literal

from fastapi import Depends, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, WithJsonSchema

from openclaw_service.web.routing import (
    MAX_ID,
    READERS,
    AnySession,
    RowId,
    SessionKey,
    TheReader,
    TheSite,
    router,
)
from openclaw_service.web.shapes import Body, Text
from openclaw_store import (
    ApprovalStatus,
    DeliveryStatus,
    OpenStatus,
    Outcome,
    Reader,
    RunStatus,
    ScheduleStatus,
    State,
)
from openclaw_store.clock import SECOND
from openclaw_store.reading import PAGE, Page, Paging, Row, rows
from openclaw_store.store.views import VIEWS

MAX_PAGE = 500


async def _take_turn(site: TheSite) -> AsyncIterator[None]:
    async with site.page_turns:
        yield


routes = router("Inspecting", Depends(_take_turn, scope="function"))

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Before = Annotated[int | None, Query(ge=0, le=MAX_ID, description="Rows below this id.")]
After = Annotated[
    int | None, Query(ge=0, le=MAX_ID, description="Rows above this id, oldest first.")
]


class SqlQuery(Body):
    query: Text
    timeout_ms: Annotated[int, Field(ge=1, le=30 * SECOND)] = 5 * SECOND
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """The most rows to return."""


async def _paging(before: Before = None, after: After = None, limit: Limit = PAGE) -> Paging:
    return Paging(before=before, after=after, limit=limit)


ThePage = Annotated[Paging, Depends(_paging)]


def _columns(view: str) -> WithJsonSchema:
    """Describes a row of that view for OpenAPI."""
    [fields] = [each.fields for each in VIEWS if each.name == view]
    columns = {field.name: {"description": field.about} for field in fields}
    return WithJsonSchema({"type": "object", "properties": columns})


SessionWithPreview = Annotated[Row, _columns("v_sessions")]
"""And `latest`: the start of the last message that a person wrote, if any."""


def with_previews(reader: Reader, sessions: list[Row]) -> list[SessionWithPreview]:
    previews = reader.previews([row["session_key"] for row in sessions])
    return [{**row, "latest": previews.get(row["session_key"])} for row in sessions]


@routes.get("/sessions", openapi_extra=READERS)
def list_sessions(
    reader: TheReader, state: State | None = None, before: str | None = None, limit: Limit = PAGE
) -> Page[SessionWithPreview, str]:
    """The most recently active first."""
    page = reader.sessions(state=state, before=before, limit=limit)
    return {"items": with_previews(reader, page["items"]), "next": page["next"]}


@routes.get("/session", openapi_extra=READERS)
def read_session(reader: TheReader, session: SessionKey) -> SessionWithPreview:
    return with_previews(reader, [reader.session(session)])[0]


@routes.get("/transcript", openapi_extra=READERS)
def read_transcript(
    reader: TheReader, page: ThePage, session: SessionKey
) -> Page[Annotated[Row, _columns("v_transcript")], int]:
    """A session's latest entries, in the order that they were said."""
    reader.session(session)
    return reader.transcript(session, **page)


@routes.get("/messages", openapi_extra=READERS)
def list_messages(
    reader: TheReader,
    page: ThePage,
    session: AnySession = None,
    status: Literal[OpenStatus, Outcome] | None = None,
    conversation: str | None = None,
) -> Page[Annotated[Row, _columns("v_messages")], int]:
    """Inbound messages, whatever became of them."""
    return reader.messages(session=session, status=status, conversation=conversation, **page)


@routes.get("/queue", openapi_extra=READERS)
def list_queue(
    reader: TheReader, page: ThePage, session: AnySession = None
) -> Page[Annotated[Row, _columns("v_queue")], int]:
    """Messages that wait for a turn, oldest first."""
    return reader.queue(session=session, **page)


@routes.get("/history", openapi_extra=READERS)
def list_history(
    reader: TheReader, page: ThePage, session: AnySession = None
) -> Page[Annotated[Row, _columns("v_history")], int]:
    """Group messages that the chat's next run will take as context, oldest first."""
    return reader.history(session=session, **page)


@routes.get("/runs", openapi_extra=READERS)
def list_runs(
    reader: TheReader, page: ThePage, session: AnySession = None, status: RunStatus | None = None
) -> Page[Annotated[Row, _columns("v_runs")], int]:
    return reader.runs(session=session, status=status, **page)


@routes.get("/outbox", openapi_extra=READERS)
def list_outbox(
    reader: TheReader,
    page: ThePage,
    session: AnySession = None,
    status: DeliveryStatus | None = None,
    channel: str | None = None,
    conversation: str | None = None,
) -> Page[Annotated[Row, _columns("v_outbox")], int]:
    """Replies, and how far each has got."""
    return reader.outbox(
        session=session, status=status, channel=channel, conversation=conversation, **page
    )


@routes.get("/transitions", openapi_extra=READERS)
def list_transitions(
    reader: TheReader, page: ThePage, session: AnySession = None
) -> Page[Annotated[Row, _columns("v_transitions")], int]:
    """Changes of state, each with its event."""
    return reader.transitions(session=session, **page)


@routes.get("/pairings", openapi_extra=READERS)
def list_pairings(reader: TheReader) -> list[Annotated[Row, _columns("v_pairings")]]:
    """Requests whose code still works, then approved senders."""
    return reader.pairings()


@routes.get("/schedules", openapi_extra=READERS)
def list_schedules(
    reader: TheReader,
    page: ThePage,
    session: AnySession = None,
    status: ScheduleStatus | None = None,
) -> Page[Annotated[Row, _columns("v_schedules")], int]:
    return reader.schedules(session=session, status=status, **page)


@routes.get("/approvals", openapi_extra=READERS)
def list_approvals(
    reader: TheReader, page: ThePage, session: AnySession = None, status: ApprovalStatus = "pending"
) -> Page[Annotated[Row, _columns("v_approvals")], int]:
    """Tool calls that wait for a decision, or those with another `status`."""
    return reader.approvals(session=session, status=status, **page)


@routes.get("/senders/blocked", openapi_extra=READERS)
def list_blocks(reader: TheReader) -> list[Annotated[Row, _columns("v_blocks")]]:
    return reader.blocks()


@routes.get("/audit", openapi_extra=READERS)
def list_audit(reader: TheReader, page: ThePage) -> Page[Annotated[Row, _columns("v_audit")], int]:
    """Each change that staff have made."""
    return reader.audit(**page)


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
        int | None, Query(ge=1, le=10_000, description="100 for sessions and senders.")
    ] = None,
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
) -> list[rows.UsageRow]:
    """Tokens and cost, from the UTC day `since` on: days in order, others largest first."""
    day = since.isoformat() if since else None
    return reader.usage(by=by, since=day, session=session, limit=limit, offset=offset)


@routes.get("/search", openapi_extra=READERS)
def search_transcripts(
    reader: TheReader,
    q: str,
    session: AnySession = None,
    before: Before = None,
    limit: Limit = PAGE,
) -> Page[rows.Hit, int]:
    """Transcript entries that hold every word of `q`, newest first."""
    return reader.search(q, session=session, before=before, limit=limit)


@routes.get("/counts", openapi_extra=READERS)
def read_counts(reader: TheReader) -> rows.Counts:
    """How much is stored, how much waits and how much has failed."""
    return reader.counts()


@routes.post("/sql", openapi_extra=READERS)
async def run_sql(body: SqlQuery, reader: TheReader, site: TheSite) -> rows.Answer:
    """Run one read-only statement."""
    seconds = body.timeout_ms / SECOND
    async with site.sql_turns:
        return await run_in_threadpool(reader.sql, body.query, seconds=seconds, limit=body.limit)
