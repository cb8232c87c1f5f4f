"""Routes that read the views. They are not async, so FastAPI runs each on a thread."""

from collections.abc import AsyncIterator
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import Depends, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, WithJsonSchema, create_model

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
from openclaw_store.reading import PAGE, Page, Row, rows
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


class PageQuery(BaseModel):
    before: Before = None
    after: After = None
    limit: Limit = PAGE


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
    reader: TheReader,
    session: SessionKey,
    before: Before = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[Annotated[Row, _columns("v_transcript")], int]:
    """A session's latest entries, in the order that they were said."""
    reader.session(session)
    return reader.transcript(session, before=before, after=after, limit=limit)


def _add_list(name: str, about: str, **filters: Any) -> None:
    """`GET /api/<name>`: a page of `v_<name>`, from the reader's method of that name."""
    query: Any = create_model(name, __base__=PageQuery, **filters)
    row: Any = Annotated[Row, _columns(f"v_{name}")]

    def list_rows(reader: TheReader, asked: Annotated[query, Query()]) -> Page[row, int]:
        return getattr(reader, name)(**dict(asked))  # type: ignore[no-any-return]

    routes.get(f"/{name}", name=f"list_{name}", description=about, openapi_extra=READERS)(list_rows)


_SESSION = str | None, Field(None, alias="sessionKey", description="Only this session's.")
_ANY = str | None, None

_add_list(
    "messages",
    "Inbound messages, whatever became of them.",
    session=_SESSION,
    status=(Literal[OpenStatus, Outcome] | None, None),
    conversation=_ANY,
)
_add_list("queue", "Messages that wait for a turn, oldest first.", session=_SESSION)
_add_list(
    "history", "Group messages held as the next run's context, oldest first.", session=_SESSION
)
_add_list("runs", "The agents' work on turns.", session=_SESSION, status=(RunStatus | None, None))
_add_list(
    "outbox",
    "Replies, and how far each has got.",
    session=_SESSION,
    status=(DeliveryStatus | None, None),
    channel=_ANY,
    conversation=_ANY,
)
_add_list("transitions", "Changes of state, each with its event.", session=_SESSION)
_add_list("schedules", "Newest first.", session=_SESSION, status=(ScheduleStatus | None, None))
_add_list(
    "approvals",
    "Tool calls that wait for a decision, or those with another `status`.",
    session=_SESSION,
    status=(ApprovalStatus, "pending"),
)
_add_list("audit", "Each change that staff have made.")


@routes.get("/pairings", openapi_extra=READERS)
def list_pairings(reader: TheReader) -> list[Annotated[Row, _columns("v_pairings")]]:
    """Requests whose code still works, then approved senders."""
    return reader.pairings()


@routes.get("/senders/blocked", openapi_extra=READERS)
def list_blocks(reader: TheReader) -> list[Annotated[Row, _columns("v_blocks")]]:
    return reader.blocks()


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
