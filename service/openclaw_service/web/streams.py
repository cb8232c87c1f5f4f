"""The event streams. Rows come from the database, and the feed only says when to look.

So a stream that resumes from a cursor runs the same code as one that never broke.
"""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NamedTuple

from fastapi import Header, Query
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from openclaw_service.web.routing import (
    EVERYONE,
    MAX_ID,
    READERS,
    AnySession,
    TheCaller,
    TheSite,
    router,
)
from openclaw_service.web.site import Site
from openclaw_service.web.sse import EventStream, Write, event
from openclaw_service.web.uploads import ref_for
from openclaw_store import (
    LOCAL,
    Delivery,
    Delta,
    Entry,
    FeedEvent,
    FellBehind,
    Message,
    Run,
    Transition,
)
from openclaw_store.reading import Page, Reader, Row

MAX_BACKLOG_BYTES = 2_000_000
READ_AHEAD_CHARS = 64_000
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
_Read = Callable[..., Page[Row, int]]


class _Backlog:
    """The feed, emptied as it fills, so that a slow reader holds little. It ends if far behind."""

    def __init__(self) -> None:
        self._waiting: asyncio.Queue[_Change | None] = asyncio.Queue()
        self._bytes = 0

    async def fill(self, feed: AsyncIterator[FeedEvent], is_wanted: _Filter) -> None:
        with suppress(FellBehind):
            async for news in feed:
                if is_wanted(news):
                    self._waiting.put_nowait(change := _change(news))
                    self._bytes += _size(change)
                    if self._bytes > MAX_BACKLOG_BYTES:
                        break
        self._waiting.put_nowait(None)

    async def next(self) -> _Change | None:
        if change := await self._waiting.get():
            self._bytes -= _size(change)
        return change


def _change(news: FeedEvent) -> _Change:
    if isinstance(news, Delta):
        return news
    status = news.status if isinstance(news, Message | Run | Delivery) else None
    return _RowWritten(type(news), news.id, news.session_key, status)


def _size(change: _Change) -> int:
    return _CHANGE_BYTES + (len(change.text) if isinstance(change, Delta) else 0)


class _ViewFollower:
    """Gives each row of one view once, in the order of the ids."""

    def __init__(self, read: _Read, turns: asyncio.Semaphore) -> None:
        self.cursor = 0
        self._read = read
        self._turns = turns
        self._ahead: deque[tuple[int, bytes]] = deque()

    async def start(self, cursor: int | None) -> int:
        """Go on from `cursor`, or else from now. Returns the latest id."""
        newest = await self._rows(limit=1)
        latest = newest[0][0] if newest else 0
        self.cursor = latest if cursor is None else cursor
        return latest

    async def next_up_to(self, last_id: int) -> bytes | None:
        """Later rows are held back, so that none overtakes the deltas that led to it."""
        if self.cursor < last_id and not self._ahead:
            rows = await self._rows(after=self.cursor)
            self._ahead += takewhile(
                lambda r: r[0] <= last_id or len(r[1]) < READ_AHEAD_CHARS, rows
            )
        if not self._ahead or self._ahead[0][0] > last_id:
            return None
        self.cursor, row = self._ahead.popleft()
        return row

    async def _rows(self, **paging: int) -> list[tuple[int, bytes]]:
        async with self._turns:
            return await run_in_threadpool(
                lambda: [(row["id"], to_json(row)) for row in self._read(**paging)["items"]]
            )


class _Follower:
    """Several views under one cursor, which is their ids joined by hyphens."""

    def __init__(self, site: Site, reads: Mapping[type, _Read], *, with_statuses: bool) -> None:
        self._gateway = site.gateway
        self._views = {kind: _ViewFollower(read, site.stream_turns) for kind, read in reads.items()}
        self._with_statuses = with_statuses

    async def follow(self, is_wanted: _Filter, cursor: str | None, write: Write) -> None:
        backlog = _Backlog()
        with self._gateway.events() as feed:
            filling = asyncio.create_task(backlog.fill(feed, is_wanted))
            try:
                await self._catch_up(cursor, write)
                while change := await backlog.next():
                    await self._tell(change, write)
            finally:
                filling.cancel()

    async def _catch_up(self, cursor: str | None, write: Write) -> None:
        ids = [*map(int, cursor.split("-"))] if cursor else [None] * len(self._views)
        latest = [await view.start(id) for view, id in zip(self._views.values(), ids, strict=True)]
        for kind, last_id in zip(self._views, latest, strict=True):
            await self._write_rows(kind, last_id, write, in_bulk=True)
        await write(event({}, "ready", self._cursor))

    async def _tell(self, change: _Change, write: Write) -> None:
        if isinstance(change, Delta):
            await write(event(change._asdict(), "delta"))
            return
        await self._write_rows(change.kind, change.id, write)
        if change.status and self._with_statuses:
            status = {"id": change.id, "session_key": change.session_key, "status": change.status}
            await write(event({"of": _NAMES[change.kind], **status}, "status"))

    async def _write_rows(
        self, kind: type, last_id: int, write: Write, in_bulk: bool = False
    ) -> None:
        while kind in self._views and (row := await self._views[kind].next_up_to(last_id)):
            await write(event(row, _NAMES[kind], self._cursor))
            del row  # It may be large, and many streams may be waiting for their next.
            if in_bulk:  # Only the loop can notice that the client has left.
                await asyncio.sleep(0)

    @property
    def _cursor(self) -> str:
        return "-".join(str(view.cursor) for view in self._views.values())


@routes.get("/replies", response_class=EventStream, openapi_extra=EVERYONE)
async def follow_replies(
    site: TheSite,
    caller: TheCaller,
    conversation: str | None = None,
    after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> EventStream:
    """Each `reply` on the channel `local`, as a row of the outbox: after an id, or from now.

    A chat token gets only those to its own people.
    """
    reader = Reader(site.gateway.database, page_chars=READ_AHEAD_CHARS)
    account = caller.account if caller.role == "chat" else None

    def read(**place: Any) -> Page[Row, int]:
        place |= {"channel": LOCAL, "account": account, "conversation": conversation}
        page = reader.outbox(for_staff=caller.role != "chat", **place)
        for row in page["items"]:
            if row["media"]:
                media = json.loads(row["media"])
                row["media"] = to_json(media | {"file": ref_for(caller, media["file"])}).decode()
        return page

    def is_wanted(news: FeedEvent) -> bool:
        if not isinstance(news, Delivery) or news.route.channel != LOCAL:
            return False
        route = news.route
        return account in (None, route.account) and conversation in (None, route.conversation)

    last = after if last_event_id is None else last_event_id
    cursor = None if last is None else str(last)
    follower = _Follower(site, {Delivery: read}, with_statuses=False)
    return EventStream(partial(follower.follow, is_wanted, cursor))


@routes.get("/events", response_class=EventStream, openapi_extra=READERS)
async def follow_events(
    site: TheSite,
    session: AnySession = None,
    after: Annotated[str | None, Query(pattern=_CURSOR)] = None,
    last_event_id: Annotated[str | None, Header(pattern=_CURSOR)] = None,
) -> EventStream:
    """Each new `message`, `entry`, `transition` and `reply`: after a cursor, or from now.

    `delta` (the model's output as it comes) and `status` (a row's new status) are not replayed.
    """
    reader = Reader(site.gateway.database, page_chars=READ_AHEAD_CHARS)
    reads: dict[type, _Read] = {
        Message: partial(reader.messages, session=session),
        Entry: partial(reader.transcript, session),
        Transition: partial(reader.transitions, session=session),
        Delivery: partial(reader.outbox, session=session),
    }

    def is_wanted(news: FeedEvent) -> bool:
        is_repeat = isinstance(news, Delta) and news.kind == "visible"
        return session in (None, news.session_key) and not is_repeat

    follower = _Follower(site, reads, with_statuses=True)
    return EventStream(partial(follower.follow, is_wanted, last_event_id or after))
