"""Routes that read the views. They are not async, so FastAPI runs each on a thread."""

from typing import Annotated, Literal

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from openclaw_service.web.routing import (
    MAX_ID,
    READERS,
    AnySession,
    JsonRoute,
    SessionKey,
    TheReader,
    TheSite,
    router,
)
from openclaw_service.web.shapes import Body, Text
from openclaw_store import ApprovalStatus, DeliveryStatus, Reader, RunStatus, ScheduleStatus, State
from openclaw_store.clock import SECOND
from openclaw_store.reading import rows
from openclaw_store.reading.reader import PAGE
from openclaw_store.reading.rows import Page
from openclaw_store.values.session import OpenStatus, Outcome

MAX_PAGE = 500

routes = router("Inspecting")
json_routes = router("Inspecting", JsonRoute)

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Before = Annotated[int | None, Query(ge=0, le=MAX_ID, description="Rows below this id.")]
After = Annotated[
    int | None, Query(ge=0, le=MAX_ID, description="Rows above this id, oldest first.")
]


class SessionWithPreview(rows.SessionRow):
    latest: rows.Preview | None
    """The start of the last message that a person wrote."""


class SqlQuery(Body):
    query: Text
    timeout_ms: Annotated[int, Field(ge=1, le=30 * SECOND)] = 5 * SECOND
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """The most rows to return."""


def with_previews(reader: Reader, sessions: list[rows.SessionRow]) -> list[SessionWithPreview]:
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
    reader: TheReader,
    session: SessionKey,
    before: Before = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[rows.TranscriptRow, int]:
    """A session's latest entries, in the order that they were said."""
    reader.session(session)
    return reader.transcript(session, before=before, after=after, limit=limit)


@routes.get("/messages", openapi_extra=READERS)
def list_messages(
    reader: TheReader,
    session: AnySession = None,
    status: Literal[OpenStatus, Outcome] | None = None,
    conversation: str | None = None,
    before: Before = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[rows.MessageRow, int]:
    """Inbound messages, whatever became of them."""
    return reader.messages(
        session=session,
        status=status,
        conversation=conversation,
        before=before,
        after=after,
        limit=limit,
    )


@routes.get("/queue", openapi_extra=READERS)
def list_queue(
    reader: TheReader, session: AnySession = None, after: After = None, limit: Limit = PAGE
) -> Page[rows.QueueRow, int]:
    """Messages that wait for a turn, oldest first."""
    return reader.queue(session=session, after=after or 0, limit=limit)


@routes.get("/history", openapi_extra=READERS)
def list_history(
    reader: TheReader, session: AnySession = None, after: After = None, limit: Limit = PAGE
) -> Page[rows.HistoryRow, int]:
    """Group messages that the chat's next run will take as context, oldest first."""
    return reader.history(session=session, after=after or 0, limit=limit)


@routes.get("/runs", openapi_extra=READERS)
def list_runs(
    reader: TheReader,
    session: AnySession = None,
    status: RunStatus | None = None,
    before: Before = None,
    limit: Limit = PAGE,
) -> Page[rows.RunRow, int]:
    return reader.runs(session=session, status=status, before=before, limit=limit)


@routes.get("/outbox", openapi_extra=READERS)
def list_outbox(
    reader: TheReader,
    session: AnySession = None,
    status: DeliveryStatus | None = None,
    channel: str | None = None,
    conversation: str | None = None,
    before: Before = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[rows.OutboxRow, int]:
    """Replies, and how far each has got."""
    return reader.outbox(
        session=session,
        status=status,
        channel=channel,
        conversation=conversation,
        before=before,
        after=after,
        limit=limit,
    )


@routes.get("/transitions", openapi_extra=READERS)
def list_transitions(
    reader: TheReader,
    session: AnySession = None,
    before: Before = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[rows.TransitionRow, int]:
    """Changes of state, each with its event."""
    return reader.transitions(session=session, before=before, after=after, limit=limit)


@routes.get("/pairings", openapi_extra=READERS)
def list_pairings(reader: TheReader) -> list[rows.PairingRow]:
    """Requests whose code still works, then approved senders."""
    return reader.pairings()


@routes.get("/schedules", openapi_extra=READERS)
def list_schedules(
    reader: TheReader,
    session: AnySession = None,
    status: ScheduleStatus | None = None,
    before: Before = None,
    limit: Limit = PAGE,
) -> Page[rows.ScheduleRow, int]:
    return reader.schedules(session=session, status=status, before=before, limit=limit)


@routes.get("/approvals", openapi_extra=READERS)
def list_approvals(
    reader: TheReader,
    session: AnySession = None,
    status: ApprovalStatus = "pending",
    before: Before = None,
    limit: Limit = PAGE,
) -> Page[rows.ApprovalRow, int]:
    """Tool calls that wait for a decision, or those with another `status`."""
    return reader.approvals(session=session, status=status, before=before, limit=limit)


@routes.get("/senders/blocked", openapi_extra=READERS)
def list_blocks(reader: TheReader) -> list[rows.BlockRow]:
    return reader.blocks()


@routes.get("/audit", openapi_extra=READERS)
def list_audit(
    reader: TheReader, before: Before = None, limit: Limit = PAGE
) -> Page[rows.AuditRow, int]:
    """Each change that staff have made."""
    return reader.audit(before=before, limit=limit)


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


@json_routes.post("/sql", openapi_extra=READERS)
async def run_sql(body: SqlQuery, reader: TheReader, site: TheSite) -> rows.Answer:
    """Run one read-only statement."""
    seconds = body.timeout_ms / SECOND
    async with site.sql_turns:
        return await run_in_threadpool(reader.sql, body.query, seconds=seconds, limit=body.limit)
