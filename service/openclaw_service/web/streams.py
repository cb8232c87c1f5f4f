"""Server-sent events. Rows come from the database, and the feed only says when to look.

So a stream that resumes from a cursor runs the same code as one that never broke.
"""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import to_json

from openclaw_service.web.routing import (
    EVERYONE,
    MAX_ID,
    READERS,
    AnySession,
    TheCaller,
    TheGateway,
    TheReader,
    router,
)
from openclaw_service.web.uploads import ref_for
from openclaw_store import (
    LOCAL,
    Delivery,
    Delta,
    Entry,
    FeedEvent,
    FellBehind,
    Gateway,
    GatewayError,
    Message,
    Run,
    Transition,
)
from openclaw_store.reading.rows import OutboxRow, Page

MAX_BACKLOG_BYTES = 2_000_000
_CHANGE_BYTES = 200

_NAMES = {
    Message: "message",
    Run: "run",
    Entry: "entry",
    Transition: "transition",
    Delivery: "reply",
}
_CURSOR = r"^[0-9]{1,18}(-[0-9]{1,18}){3}$"

routes = router("Streaming")


class _RowWritten(NamedTuple):
    """That a row was written, without its text."""

    kind: type
    id: int
    session_key: str
    status: str | None


_Change = _RowWritten | Delta


@asynccontextmanager
async def _changes(
    gateway: Gateway, is_wanted: Callable[[FeedEvent], bool]
) -> AsyncIterator[AsyncIterator[_Change]]:
    """The feed, emptied as it fills so that a slow reader holds little. It ends if far behind."""
    waiting: asyncio.Queue[_Change | None] = asyncio.Queue()
    held, following = 0, asyncio.Event()

    async def take() -> None:
        nonlocal held
        with suppress(FellBehind), gateway.events() as feed:
            following.set()
            async for event in feed:
                if is_wanted(event):
                    waiting.put_nowait(change := _change(event))
                    if (held := held + _size(change)) > MAX_BACKLOG_BYTES:
                        break
        waiting.put_nowait(None)

    async def give() -> AsyncIterator[_Change]:
        nonlocal held
        while change := await waiting.get():
            held -= _size(change)
            yield change

    task = asyncio.create_task(take())
    try:
        await following.wait()
        with suppress(GatewayError):  # The client resumes from its cursor.
            yield give()
    finally:
        task.cancel()


def _change(event: FeedEvent) -> _Change:
    if isinstance(event, Delta):
        return event
    status = event.status if isinstance(event, Message | Run | Delivery) else None
    return _RowWritten(type(event), event.id, event.session_key, status)


def _size(change: _Change) -> int:
    return _CHANGE_BYTES + (len(change.text) if isinstance(change, Delta) else 0)


class _ViewFollower:
    """Gives each row of one view once, in the order of the ids."""

    def __init__(self, read: Callable[..., Page[Any, int]]) -> None:
        self.cursor = 0
        self._read = read
        self._ahead: deque[Any] = deque()

    async def start(self, cursor: int | None) -> int:
        """Go on from `cursor`, or else from now. Returns the latest id."""
        newest = (await run_in_threadpool(self._read, limit=1))["items"]
        latest: int = newest[0]["id"] if newest else 0
        self.cursor = latest if cursor is None else cursor
        return latest

    async def rows_up_to(self, last_id: int) -> AsyncIterator[Any]:
        """Later rows are held back, so that none overtakes the deltas that led to it."""
        while self.cursor < last_id:
            if not self._ahead:
                self._ahead += (await run_in_threadpool(self._read, after=self.cursor))["items"]
            if not self._ahead or self._ahead[0]["id"] > last_id:
                return
            row = self._ahead.popleft()
            self.cursor = row["id"]
            yield row


class _EventStream:
    """Several views under one cursor, which is their ids joined by hyphens."""

    def __init__(self, reads: Mapping[type, Callable[..., Page[Any, int]]]) -> None:
        self._views = {kind: _ViewFollower(read) for kind, read in reads.items()}

    async def catch_up(self, cursor: str | None) -> AsyncIterator[ServerSentEvent]:
        ids = [*map(int, cursor.split("-"))] if cursor else [None] * len(self._views)
        latest = [await view.start(id) for view, id in zip(self._views.values(), ids, strict=True)]
        for kind, last_id in zip(self._views, latest, strict=True):
            async for event in self.rows_up_to(kind, last_id):
                yield event
        yield _event("ready", {}, self._cursor)

    async def rows_up_to(self, kind: type, last_id: int) -> AsyncIterator[ServerSentEvent]:
        if view := self._views.get(kind):
            async for row in view.rows_up_to(last_id):
                yield _event(_NAMES[kind], row, self._cursor)

    async def events_for(self, change: _Change) -> AsyncIterator[ServerSentEvent]:
        if isinstance(change, Delta):
            yield _event("delta", change._asdict())
            return
        async for event in self.rows_up_to(change.kind, change.id):
            yield event
        if change.status:
            status = {"id": change.id, "session_key": change.session_key, "status": change.status}
            yield _event("status", {"of": _NAMES[change.kind], **status})

    @property
    def _cursor(self) -> str:
        return "-".join(str(view.cursor) for view in self._views.values())


def _event(name: str, data: object, cursor: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(event=name, raw_data=to_json(data).decode(), id=cursor)


@routes.get("/replies", response_class=EventSourceResponse, openapi_extra=EVERYONE)
async def follow_replies(
    gateway: TheGateway,
    reader: TheReader,
    caller: TheCaller,
    conversation: str | None = None,
    after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Each `reply` on the channel `local`, as a row of the outbox: after an id, or from now.

    A chat token gets only those to its own people.
    """
    account = caller.account if caller.role == "chat" else None

    def read(**place: Any) -> Page[OutboxRow, int]:
        place |= {"channel": LOCAL, "account": account, "conversation": conversation}
        page = reader.outbox(for_staff=caller.role != "chat", **place)
        for row in page["items"]:
            if row["media"]:
                media = json.loads(row["media"])
                row["media"] = to_json(media | {"file": ref_for(caller, media["file"])}).decode()
        return page

    def is_wanted(event: FeedEvent) -> bool:
        if not isinstance(event, Delivery) or event.route.channel != LOCAL:
            return False
        route = event.route
        return account in (None, route.account) and conversation in (None, route.conversation)

    stream = _EventStream({Delivery: read})
    cursor = after if last_event_id is None else last_event_id
    async with _changes(gateway, is_wanted) as changes:
        async for event in stream.catch_up(None if cursor is None else str(cursor)):
            yield event
        async for change in changes:
            async for event in stream.events_for(change):
                if event.event == "reply":
                    yield event


@routes.get("/events", response_class=EventSourceResponse, openapi_extra=READERS)
async def follow_events(
    gateway: TheGateway,
    reader: TheReader,
    session: AnySession = None,
    after: Annotated[str | None, Query(pattern=_CURSOR)] = None,
    last_event_id: Annotated[str | None, Header(pattern=_CURSOR)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Each new `message`, `entry`, `transition` and `reply`: after a cursor, or from now.

    `delta` (the model's output as it comes) and `status` (a row's new status) are not replayed.
    """
    stream = _EventStream(
        {
            Message: partial(reader.messages, session=session),
            Entry: partial(reader.transcript, session),
            Transition: partial(reader.transitions, session=session),
            Delivery: partial(reader.outbox, session=session),
        }
    )

    def is_wanted(event: FeedEvent) -> bool:
        is_repeat = isinstance(event, Delta) and event.kind == "visible"
        return session in (None, event.session_key) and not is_repeat

    async with _changes(gateway, is_wanted) as changes:
        async for event in stream.catch_up(last_event_id or after):
            yield event
        async for change in changes:
            async for event in stream.events_for(change):
                yield event
