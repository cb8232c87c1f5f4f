"""Routes made for the Control UI: chats by name, what needs attention, and Markdown."""

from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from openclaw_service.web.inspecting import Before, Limit, SessionWithPreview, with_previews
from openclaw_service.web.routing import (
    MAX_ID,
    OPERATORS,
    READERS,
    RowId,
    SessionKey,
    TheControls,
    TheReader,
    router,
)
from openclaw_service.web.shapes import Body, Text
from openclaw_store import Dismissal, NotFound
from openclaw_store.reading import PAGE, attention, chats, rows
from openclaw_store.reading.attention import Trouble
from openclaw_store.reading.snapshot import snapshot

MAX_MARKDOWN_CHARS = 200_000

routes = router("Control UI")

Id = Annotated[int, Field(ge=1, le=MAX_ID)]


class TroubledRows(Body):
    trouble: Trouble
    first: Id = 1
    last: Id


class MarkdownTexts(Body):
    texts: Annotated[list[Text], Field(max_length=500)]


@routes.get("/sessions/named", openapi_extra=READERS)
def find_sessions(
    reader: TheReader, q: Annotated[str, Query(max_length=100)], limit: Limit = PAGE
) -> list[SessionWithPreview]:
    """By part of a person's name or id, a group's title or the key, in any case and accents."""
    with snapshot(reader.path) as database:
        return with_previews(reader, chats.sessions_named(database, q, limit))


@routes.get("/sessions/staffed", openapi_extra=READERS)
def list_staffed_sessions(reader: TheReader) -> list[SessionWithPreview]:
    """Those whose person waits for staff, longest first; then the others that are taken over."""
    with snapshot(reader.path) as database:
        return with_previews(reader, chats.sessions_with_staff(database))


@routes.get("/session/chats", openapi_extra=READERS)
def list_chats(reader: TheReader, session: SessionKey) -> list[chats.Chat]:
    """The chats that share a session, the latest first."""
    with snapshot(reader.path) as database:
        return chats.chats_of(database, session)


@routes.get("/transcript/{id}/position", openapi_extra=READERS)
def read_position(id: RowId, reader: TheReader) -> chats.EntryPosition:
    """Where to start paging through messages and replies, to show them beside an entry."""
    with snapshot(reader.path) as database:
        if position := chats.position_of(database, id):
            return position
    raise NotFound(f"There is no entry {id}. It may have been pruned or erased.")


@routes.get("/attention", openapi_extra=READERS)
def count_troubles(reader: TheReader) -> dict[Trouble, int]:
    """How many messages and replies have each trouble, and are not dismissed."""
    with snapshot(reader.path) as database:
        return attention.count_troubles(database)


@routes.get("/attention/{trouble}", openapi_extra=READERS)
def list_troubled(
    trouble: Trouble, reader: TheReader, before: Before = None, limit: Limit = PAGE
) -> rows.Page[rows.Row, int]:
    with snapshot(reader.path) as database:
        found = attention.troubled(database, trouble, before or MAX_ID, limit + 1)
    return {"items": found[:limit], "next": found[limit - 1]["id"] if found[limit:] else None}


@routes.post("/attention/dismiss", status_code=204, openapi_extra=OPERATORS)
async def dismiss(body: TroubledRows, reader: TheReader, controls: TheControls) -> None:
    """Stop listing the rows from `first` to `last`, unless they are retried and fail again."""

    def listed() -> list[Dismissal]:
        with snapshot(reader.path) as database:
            return attention.dismissals(database, body.trouble, body.first, body.last)

    if dismissals := await run_in_threadpool(listed):
        await controls.dismiss(*dismissals)


@routes.post("/markdown", openapi_extra=READERS)
async def parse_markdown(body: MarkdownTexts) -> list[list[str | dict[str, str] | None]]:
    """For each text, a list: a string is text, an object opens an element, and null closes one."""

    def parse(text: str) -> list[str | dict[str, str] | None]:
        from openclaw_service.web.markdown_parts import parts_of  # The parser is slow to import.

        return [*parts_of(text)] if len(text) <= MAX_MARKDOWN_CHARS else [{"tag": "p"}, text, None]

    return await run_in_threadpool(lambda: [parse(text) for text in body.texts])
