"""Server-sent events. Rows come from the database, and the feed only says when to look.

So a stream that resumes from a cursor runs the same code as one that never broke.
"""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

from fastapi import Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import to_json

from openclaw_service.web.routing import (
    EVERYONE,
    MAX_ID,
    READERS,
    AnySession,
    TheCaller,
    TheCleanup,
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
    GatewayError,
    Message,
    Run,
    Transition,
)
from openclaw_store.reading.rows import OutboxRow, Page

MAX_BACKLOG_BYTES = 2_000_000
MAX_READ_AHEAD_CHARS = 64_000_000
"""For all streams together. Past it, one that reads a large page ends."""
_LARGE_PAGE_CHARS = 100_000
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
_Filter = Callable[[FeedEvent], bool]
_Read = Callable[..., Page[Any, int]]


class _Backlog:
    """The feed, emptied as it fills, so that a slow reader holds little. It ends if far behind."""

    def __init__(self) -> None:
        self._waiting: asyncio.Queue[_Change | None] = asyncio.Queue()
        self._bytes = 0

    async def fill(self, feed: AsyncIterator[FeedEvent], is_wanted: _Filter) -> None:
        with suppress(FellBehind):
            async for event in feed:
                if is_wanted(event):
                    self._waiting.put_nowait(change := _change(event))
                    self._bytes += _size(change)
                    if self._bytes > MAX_BACKLOG_BYTES:
                        break
        self._waiting.put_nowait(None)

    async def next(self) -> _Change | None:
        if change := await self._waiting.get():
            self._bytes -= _size(change)
        return change


def _change(event: FeedEvent) -> _Change:
    if isinstance(event, Delta):
        return event
    status = event.status if isinstance(event, Message | Run | Delivery) else None
    return _RowWritten(type(event), event.id, event.session_key, status)


def _size(change: _Change) -> int:
    return _CHANGE_BYTES + (len(change.text) if isinstance(change, Delta) else 0)


class _ViewFollower:
    """Gives each row of one view once, in the order of the ids."""

    _large_pages: ClassVar[dict["_ViewFollower", int]] = {}

    def __init__(self, read: _Read) -> None:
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
                await self._read_ahead()
            if not self._ahead or self._ahead[0]["id"] > last_id:
                return
            row = self._ahead.popleft()
            self.cursor = row["id"]
            yield row
            if not self._ahead:
                self.close()

    def close(self) -> None:
        """Give up what has been read ahead."""
        self._ahead.clear()
        self._large_pages.pop(self, None)

    async def _read_ahead(self) -> None:
        rows = (await run_in_threadpool(self._read, after=self.cursor))["items"]
        chars = sum(len(value) for row in rows for value in row.values() if isinstance(value, str))
        if chars > _LARGE_PAGE_CHARS:
            if sum(self._large_pages.values()) + chars > MAX_READ_AHEAD_CHARS:
                raise FellBehind("The open streams hold too much.")
            self._large_pages[self] = chars
        self._ahead += rows


class _EventStream:
    """Several views under one cursor, which is their ids joined by hyphens."""

    def __init__(self, gateway: TheGateway, cleanup: TheCleanup) -> None:
        self._gateway = gateway
        self._cleanup = cleanup
        self._views: dict[type, _ViewFollower] = {}

    async def follow(
        self, reads: Mapping[type, _Read], is_wanted: _Filter, cursor: str | None
    ) -> AsyncIterator[ServerSentEvent]:
        for kind, read in reads.items():
            self._views[kind] = self._cleanup.enter_context(closing(_ViewFollower(read)))
        backlog, feed = _Backlog(), self._cleanup.enter_context(self._gateway.events())
        self._cleanup.callback(asyncio.create_task(backlog.fill(feed, is_wanted)).cancel)
        with suppress(GatewayError):  # The client resumes from its cursor.
            async for event in self._catch_up(cursor):
                yield event
            while change := await backlog.next():
                async for event in self._events_for(change):
                    yield event

    async def _catch_up(self, cursor: str | None) -> AsyncIterator[ServerSentEvent]:
        ids = [*map(int, cursor.split("-"))] if cursor else [None] * len(self._views)
        latest = [await view.start(id) for view, id in zip(self._views.values(), ids, strict=True)]
        for kind, last_id in zip(self._views, latest, strict=True):
            async for event in self._rows_up_to(kind, last_id):
                yield event
        yield _event("ready", {}, self._cursor)

    async def _rows_up_to(self, kind: type, last_id: int) -> AsyncIterator[ServerSentEvent]:
        if view := self._views.get(kind):
            async for row in view.rows_up_to(last_id):
                yield _event(_NAMES[kind], row, self._cursor)

    async def _events_for(self, change: _Change) -> AsyncIterator[ServerSentEvent]:
        if isinstance(change, Delta):
            yield _event("delta", change._asdict())
            return
        async for event in self._rows_up_to(change.kind, change.id):
            yield event
        if change.status:
            status = {"id": change.id, "session_key": change.session_key, "status": change.status}
            yield _event("status", {"of": _NAMES[change.kind], **status})

    @property
    def _cursor(self) -> str:
        return "-".join(str(view.cursor) for view in self._views.values())


def _event(name: str, data: object, cursor: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(event=name, raw_data=to_json(data).decode(), id=cursor)


_TheStream = Annotated[_EventStream, Depends()]


@routes.get("/replies", response_class=EventSourceResponse, openapi_extra=EVERYONE)
async def follow_replies(
    stream: _TheStream,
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

    last = after if last_event_id is None else last_event_id
    cursor = None if last is None else str(last)
    async for event in stream.follow({Delivery: read}, is_wanted, cursor):
        if event.event != "status":
            yield event


@routes.get("/events", response_class=EventSourceResponse, openapi_extra=READERS)
async def follow_events(
    stream: _TheStream,
    reader: TheReader,
    session: AnySession = None,
    after: Annotated[str | None, Query(pattern=_CURSOR)] = None,
    last_event_id: Annotated[str | None, Header(pattern=_CURSOR)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Each new `message`, `entry`, `transition` and `reply`: after a cursor, or from now.

    `delta` (the model's output as it comes) and `status` (a row's new status) are not replayed.
    """
    reads: dict[type, _Read] = {
        Message: partial(reader.messages, session=session),
        Entry: partial(reader.transcript, session),
        Transition: partial(reader.transitions, session=session),
        Delivery: partial(reader.outbox, session=session),
    }

    def is_wanted(event: FeedEvent) -> bool:
        is_repeat = isinstance(event, Delta) and event.kind == "visible"
        return session in (None, event.session_key) and not is_repeat

    async for event in stream.follow(reads, is_wanted, last_event_id or after):
        yield event
