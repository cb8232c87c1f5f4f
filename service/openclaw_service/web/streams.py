"""Server-sent events. Rows come from the database, and the feed only says when to look.

So a stream that resumes from a cursor runs the same code as one that never broke.
"""

from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import to_json

from openclaw_service.web.routing import MAX_ID, AnySession, TheGateway, TheReader, router
from openclaw_store.errors import GatewayError
from openclaw_store.reading.rows import Page
from openclaw_store.runtime.feed import Delta, FeedEvent
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL
from openclaw_store.values.session import Message, Run, Transition
from openclaw_store.values.transcript import Entry

_NAMES = {
    Message: "message",
    Run: "run",
    Entry: "entry",
    Transition: "transition",
    Delivery: "reply",
}
_CURSOR = r"^[0-9]{1,18}(-[0-9]{1,18}){3}$"

routes = router("Streaming")


class _Tail:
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


class _Stream:
    """Several tails under one cursor, which is their ids joined by hyphens."""

    def __init__(self, reads: Mapping[type, Callable[..., Page[Any, int]]]) -> None:
        self._tails = {kind: _Tail(read) for kind, read in reads.items()}

    async def catch_up(self, cursor: str | None) -> AsyncIterator[ServerSentEvent]:
        ids = [*map(int, cursor.split("-"))] if cursor else [None] * len(self._tails)
        latest = [await tail.start(id) for tail, id in zip(self._tails.values(), ids, strict=True)]
        for kind, last_id in zip(self._tails, latest, strict=True):
            async for event in self.rows_up_to(kind, last_id):
                yield event
        yield _event("ready", {}, self._cursor)

    async def rows_up_to(self, kind: type, last_id: int) -> AsyncIterator[ServerSentEvent]:
        if tail := self._tails.get(kind):
            async for row in tail.rows_up_to(last_id):
                yield _event(_NAMES[kind], row, self._cursor)

    async def tell(self, happened: FeedEvent) -> AsyncIterator[ServerSentEvent]:
        if isinstance(happened, Delta):
            yield _event("delta", happened._asdict())
            return
        async for event in self.rows_up_to(type(happened), happened.id):
            yield event
        if isinstance(happened, Message | Run | Delivery):
            change = {name: getattr(happened, name) for name in ("id", "session_key", "status")}
            yield _event("status", {"of": _NAMES[type(happened)], **change})

    @property
    def _cursor(self) -> str:
        return "-".join(str(tail.cursor) for tail in self._tails.values())


def _event(name: str, data: object, cursor: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(event=name, raw_data=to_json(data).decode(), id=cursor)


@routes.get("/replies", response_class=EventSourceResponse)
async def follow_replies(
    gateway: TheGateway,
    reader: TheReader,
    conversation: str | None = None,
    after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Each `reply` on the channel `local`, as a row of the outbox: after an id, or from now."""
    stream = _Stream({Delivery: partial(reader.outbox, channel=LOCAL, conversation=conversation)})
    cursor = after if last_event_id is None else last_event_id
    with suppress(GatewayError), gateway.events() as feed:  # The client resumes from its cursor.
        async for event in stream.catch_up(None if cursor is None else str(cursor)):
            yield event
        async for happened in feed:
            if isinstance(happened, Delivery) and _is_local(happened, conversation):
                async for event in stream.rows_up_to(Delivery, happened.id):
                    yield event


def _is_local(reply: Delivery, conversation: str | None) -> bool:
    return reply.route.channel == LOCAL and conversation in (None, reply.route.conversation)


@routes.get("/events", response_class=EventSourceResponse)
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
    stream = _Stream(
        {
            Message: partial(reader.messages, session=session),
            Entry: partial(reader.transcript, session),
            Transition: partial(reader.transitions, session=session),
            Delivery: partial(reader.outbox, session=session),
        }
    )
    with suppress(GatewayError), gateway.events() as feed:  # The client resumes from its cursor.
        async for event in stream.catch_up(last_event_id or after):
            yield event
        async for happened in feed:
            if session in (None, happened.session_key):
                async for event in stream.tell(happened):
                    yield event
