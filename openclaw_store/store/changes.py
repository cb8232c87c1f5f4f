"""The rows of one commit, written with one statement per table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Table, func
from sqlalchemy.dialects.sqlite import insert

from openclaw_store.store import rows, tables
from openclaw_store.store.connection import Connection, Write, compiled
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.session import Message, Run, Session, Spending, Transition
from openclaw_store.values.transcript import Entry

Record = Session | Message | Run | Entry | Delivery | Transition | Spending | Cursor | Pairing


def _upsert(table: Table, *fixed: str) -> str:
    """An update leaves the `fixed` columns alone, and so their indexes."""
    new = insert(table)
    changing = [c.name for c in table.c if not c.primary_key and c.name not in fixed]
    update = {name: new.excluded[name] for name in changing}
    return compiled(new.on_conflict_do_update(index_elements=table.primary_key, set_=update))


def _add_to(table: Table) -> str:
    new = insert(table)
    sums = {
        old.name: func.coalesce(old + new.excluded[old.name], old, new.excluded[old.name])
        for old in table.c
        if not old.primary_key
    }
    return compiled(new.on_conflict_do_update(index_elements=table.primary_key, set_=sums))


class _Writing(NamedTuple):
    kind: type
    encode: Callable[[Any], rows.Row]
    sql: str


_OUTBOX_FIXED = ("session_key", "channel", "conversation", "run_id", "message_id")

# Sessions come first, since other tables refer to them.
_WRITINGS = (
    _Writing(Session, rows.session_row, _upsert(tables.sessions)),
    _Writing(
        Message,
        rows.message_row,
        _upsert(tables.messages, "session_key", "conversation", "dedupe_key"),
    ),
    _Writing(Run, rows.run_row, _upsert(tables.runs, "session_key")),
    _Writing(Entry, rows.entry_row, _upsert(tables.transcript, "session_key", "run_id")),
    _Writing(Delivery, rows.delivery_row, _upsert(tables.outbox, *_OUTBOX_FIXED)),
    _Writing(Transition, tuple, compiled(insert(tables.transitions))),
    _Writing(Spending, rows.usage_row, _add_to(tables.usage)),
    _Writing(Spending, rows.usage_total_row, _add_to(tables.usage_totals)),
    _Writing(Cursor, tuple, _upsert(tables.cursors)),
    _Writing(Pairing, tuple, _upsert(tables.pairings)),
)

_KEY_LENGTHS = {Session: 1, Message: 1, Run: 1, Delivery: 1, Cursor: 3, Pairing: 3}
"""How many leading fields name a row, so that its last version alone is written."""


class Changes:
    def __init__(self) -> None:
        self.records: dict[type, dict[object, Any]] = {each.kind: {} for each in _WRITINGS}

    def add(self, record: Record) -> None:
        kind = type(record)
        same_kind = self.records[kind]
        same_kind[record[: _KEY_LENGTHS.get(kind, 0)] or len(same_kind)] = record

    def writes(self) -> list[Write]:
        return [
            (sql, [*map(encode, records.values())])
            for kind, encode, sql in _WRITINGS
            if (records := self.records[kind])
        ]

    async def write(self, connection: Connection) -> None:
        """As part of a larger transaction."""
        for sql, encoded in self.writes():
            await connection.write(sql, encoded)
