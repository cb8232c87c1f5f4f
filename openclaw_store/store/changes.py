"""The rows of one commit, written with one statement per table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Table, func
from sqlalchemy.dialects.sqlite import insert

from openclaw_store.records.delivery import Delivery
from openclaw_store.records.pairing import Pairing
from openclaw_store.records.session import Message, Run, Session, Spending, Transition
from openclaw_store.store import rows, tables
from openclaw_store.store.connection import Connection, Write, compiled
from openclaw_store.transcript import Entry


class Cursor(NamedTuple):
    channel: str
    account: str
    name: str
    value: str


Record = Session | Message | Run | Entry | Delivery | Transition | Spending | Cursor | Pairing


def _upsert(table: Table, *fixed: str) -> str:
    """An update leaves the `fixed` columns alone, and so their indexes."""
    new = insert(table)
    changing = [c.name for c in table.c if not c.primary_key and c.name not in fixed]
    update = {name: new.excluded[name] for name in changing}
    return compiled(new.on_conflict_do_update(index_elements=table.primary_key, set_=update))


def _add_usage() -> str:
    new = insert(tables.usage)
    sums = {
        old.name: func.coalesce(old + new.excluded[old.name], old, new.excluded[old.name])
        for old in tables.usage.c
        if not old.primary_key
    }
    return compiled(new.on_conflict_do_update(index_elements=tables.usage.primary_key, set_=sums))


class _Writing(NamedTuple):
    sql: str
    encode: Callable[[Any], rows.Row]
    key_length: int
    """How many leading fields name the row, so that its last version alone is written."""


# Sessions come first, since other tables refer to them.
_WRITING: dict[type, _Writing] = {
    Session: _Writing(_upsert(tables.sessions), rows.session_row, 1),
    Message: _Writing(
        _upsert(tables.messages, "session_key", "conversation", "dedupe_key"), rows.message_row, 1
    ),
    Run: _Writing(_upsert(tables.runs, "session_key"), rows.run_row, 1),
    Entry: _Writing(_upsert(tables.transcript, "session_key", "run_id"), rows.entry_row, 0),
    Delivery: _Writing(
        _upsert(tables.outbox, "session_key", "channel", "conversation", "run_id", "message_id"),
        rows.delivery_row,
        1,
    ),
    Transition: _Writing(compiled(insert(tables.transitions)), tuple, 0),
    Spending: _Writing(_add_usage(), rows.spending_row, 0),
    Cursor: _Writing(_upsert(tables.cursors), tuple, 3),
    Pairing: _Writing(_upsert(tables.pairings), tuple, 3),
}


class Changes:
    def __init__(self) -> None:
        self.records: dict[type, dict[object, Any]] = {kind: {} for kind in _WRITING}

    def add(self, record: Record) -> None:
        kind = type(record)
        same_kind = self.records[kind]
        same_kind[record[: _WRITING[kind].key_length] or len(same_kind)] = record

    def writes(self) -> list[Write]:
        return [
            (_WRITING[kind].sql, [*map(_WRITING[kind].encode, records.values())])
            for kind, records in self.records.items()
            if records
        ]

    async def write(self, connection: Connection) -> None:
        """As part of a larger transaction."""
        for sql, encoded in self.writes():
            await connection.write(sql, encoded)
