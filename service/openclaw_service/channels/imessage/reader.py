"""Follows the Messages database from a stored position.

The live stream can overflow or drop a row, so it only wakes the reader, which then asks for the
rows after its position.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel

from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import Json
from openclaw_service.channels.imessage.inbound import Row
from openclaw_service.channels.imessage.rpc import Rpc
from openclaw_store import GatewayError, InboundMessage, Inbox
from openclaw_store.clock import SECOND, Millis

_CURSOR = "position"
_PAGE_ROWS = 200
_LOOK_ANYWAY = 30 * SECOND
_CHAT_WAITS = (100, 400, SECOND, 4 * SECOND)


class Position(BaseModel):
    rowid: int = 0
    since: Millis = 0
    """What was written up to then is old history, even if iCloud adds it as a new row."""
    newest: Millis = 0
    landmark: tuple[int, str] | None = None
    """A row's id and GUID. Row ids mean the same for as long as this row is still there."""


class IMessageReader:
    _inbox: Inbox

    def __init__(
        self, rpc: Rpc, translate: Callable[[Row], InboundMessage | None], owner: str
    ) -> None:
        self._rpc = rpc
        self._translate = translate
        self._owner = owner
        self._woken = asyncio.Event()
        self._watching = False
        """A watch lasts as long as the child, which can outlast a run."""
        self._fault: str | None = None
        rpc.on_notice = self._hear

    async def run(self, inbox: Inbox) -> None:
        self._inbox, self._fault = inbox, None
        stored = self._inbox.cursors.get(_CURSOR)
        position = Position.model_validate_json(stored) if stored else await self._start()
        while self._fault is None:
            self._woken.clear()
            if not self._watching:
                await self._watch()
            position = await self._verified(position)
            self._inbox.connected()
            position = await self._read_on(position)
            with suppress(TimeoutError):
                async with self._inbox.clock.timeout(_LOOK_ANYWAY):
                    await self._woken.wait()
        raise GatewayError(self._fault)

    async def _watch(self) -> None:
        self._watching = True  # before the call, since the watch can end as soon as it is answered
        try:
            await self._rpc.call("watch.subscribe")
        except BaseException:
            self._watching = False
            raise

    def _hear(self, notice: Json) -> None:
        if notice["method"] in ("watch.overflow", "error", "exit"):
            self._watching = False
        if notice["method"] in ("error", "exit"):
            self._fault = notice["params"].get("error", {}).get("message", "imsg's watch ended")
        self._woken.set()

    async def _start(self) -> Position:
        latest = await self._latest_row()
        position = _position_at(latest, self._newest_of([latest] if latest else []))
        await self._inbox.receive(cursors={_CURSOR: position.model_dump_json()})
        return position

    def _newest_of(self, rows: list[Row]) -> Millis:
        """A message that is scheduled for later bears that date."""
        return min(max((row.sent_at for row in rows), default=0), self._inbox.clock.now())

    async def _verified(self, position: Position) -> Position:
        """If the database was replaced, or the landmark deleted, find the place again by time."""
        if position.landmark is None:
            return position
        found = await self._row_from(position.landmark[0])
        if found and (found.id, found.guid) == position.landmark:
            return position
        latest = await self._latest_row()
        rowid, step = latest.id if latest else 0, 1
        while rowid > 0:
            row = await self._row_from(rowid)
            if row and row.sent_at <= position.newest:
                return _position_at(row, position.newest)
            rowid, step = rowid - step, 2 * step
        return _position_at(None, position.newest)

    async def _read_on(self, position: Position) -> Position:
        while True:
            page, rows = await self._settled_page(position)
            if page["next_rowid"] <= position.rowid:
                return position
            fresh = [row for row in rows if row.sent_at > position.since]
            position = Position(
                rowid=page["next_rowid"],
                since=position.since,
                newest=max(position.newest, self._newest_of(rows)),
                landmark=(rows[-1].id, rows[-1].guid) if rows else position.landmark,
            )
            messages = translate_each(fresh, self._translate, self._owner)
            await self._inbox.receive(*messages, cursors={_CURSOR: position.model_dump_json()})
            if not page["has_more"]:
                return position

    async def _settled_page(self, position: Position) -> tuple[Json, list[Row]]:
        """Messages writes a row first, and which chat it belongs to a moment later."""
        page, rows = await self._page(position.rowid, _PAGE_ROWS)
        for wait in _CHAT_WAITS:
            if all(row.chat_id or row.is_from_me or row.sent_at <= position.since for row in rows):
                break
            await self._inbox.clock.sleep(wait)
            page, rows = await self._page(position.rowid, _PAGE_ROWS)
        return page, rows

    async def _page(self, after: int, limit: int) -> tuple[Json, list[Row]]:
        page = await self._rpc.call(
            "messages.after", since_rowid=after, limit=limit, attachments=True
        )
        return page, translate_each(page["messages"], Row.model_validate, self._owner)

    async def _row_from(self, rowid: int) -> Row | None:
        _, rows = await self._page(rowid - 1, 1)
        return rows[0] if rows else None

    async def _latest_row(self) -> Row | None:
        for chat in (await self._rpc.call("chats.list", limit=1))["chats"]:
            history = await self._rpc.call("messages.history", chat_id=chat["id"], limit=1)
            for row in history["messages"]:
                return Row.model_validate(row)
        return None


def _position_at(row: Row | None, time: Millis) -> Position:
    landmark = (row.id, row.guid) if row else None
    return Position(rowid=row.id if row else 0, since=time, newest=time, landmark=landmark)
