"""The rows of one commit, written with at most two statements per table.

A row with a new id is inserted and any other is updated, so that no write of a new row can ever
replace an old one: an id that is taken fails the commit.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from openclaw_store.store import rows
from openclaw_store.store.connection import Connection, Write
from openclaw_store.store.mapper import Mapper

Record = tuple[Any, ...]
"""Any value that `WRITERS` names."""


class _Writer(NamedTuple):
    mapper: Mapper[Any]
    identity: Callable[[Any], object] | None
    """What names a row, so that its last version alone is written. In a sum, each one counts."""
    insert: str
    update: str | None = None
    """Only for a table of numbered rows."""


def _insert(mapper: Mapper[Any]) -> str:
    names = ", ".join(f'"{name}"' for name in mapper.columns)
    places = ", ".join("?" for _ in mapper.columns)
    return f"INSERT INTO {mapper.table} ({names}) VALUES ({places})"


def _numbered(mapper: Mapper[Any], *fixed: str) -> _Writer:
    """An update takes the same values as an insert. Leaving `fixed` ones alone spares indexes."""
    places = {name: f"?{number}" for number, name in enumerate(mapper.columns, 1)}
    where = places.pop("id")
    assignments = ", ".join(f'"{name}" = {at}' for name, at in places.items() if name not in fixed)
    update = f"UPDATE {mapper.table} SET {assignments} WHERE id = {where}"
    return _Writer(mapper, attrgetter("id"), _insert(mapper), update)


def _keyed(mapper: Mapper[Any], *key: str) -> _Writer:
    assignments = ", ".join(f'"{n}" = excluded."{n}"' for n in mapper.columns if n not in key)
    upsert = f"{_insert(mapper)} ON CONFLICT DO UPDATE SET {assignments}"
    return _Writer(mapper, attrgetter(*key), upsert)


def _summed(mapper: Mapper[Any]) -> _Writer:
    sums = (n for n in mapper.columns if n in ("calls", "refusals", *rows.USAGE_COLUMNS.values()))
    added = ", ".join(f"{n} = coalesce({n} + excluded.{n}, {n}, excluded.{n})" for n in sums)
    return _Writer(mapper, None, f"{_insert(mapper)} ON CONFLICT DO UPDATE SET {added}")


# Sessions come first, since other tables refer to them.
WRITERS = (
    _keyed(rows.SESSIONS, "key"),
    _numbered(rows.MESSAGES, "session_key", "conversation", "dedupe_key"),
    _numbered(rows.RUNS, "session_key"),
    _numbered(rows.ENTRIES, "session_key"),
    _numbered(rows.DELIVERIES, "session_key", "channel", "conversation", "run_id", "message_id"),
    _numbered(rows.TRANSITIONS),
    _numbered(rows.MODEL_CALLS),
    _keyed(rows.PROMPTS, "hash"),
    _summed(rows.USAGE),
    _summed(rows.USAGE_TOTALS),
    _summed(rows.USAGE_BY_SENDER),
    _keyed(rows.CURSORS, "channel", "account", "name"),
    _keyed(rows.PAIRINGS, "channel", "account", "sender_id"),
    _numbered(rows.SCHEDULES, "key"),
    _numbered(rows.APPROVALS),
    _numbered(rows.AUDIT),
    _keyed(rows.BLOCKS, "channel", "sender_id"),
    _keyed(rows.DISMISSALS, "subject", "id"),
    _keyed(rows.OWNER_CHATS, "channel", "account", "sender_id"),
)
_IDENTITIES = {writer.mapper.kind: writer.identity for writer in WRITERS}


class Changes:
    def __init__(self, stored_ids: Mapping[str, float] | None = None) -> None:
        """`stored_ids` has the highest id of each table that may exist. Higher ones are new."""
        self.records: defaultdict[type, dict[object, Any]] = defaultdict(dict)
        self._stored_ids = stored_ids or {}

    @classmethod
    def to_stored_rows(cls) -> "Changes":
        """For new versions of rows that all exist."""
        return cls({writer.mapper.table: math.inf for writer in WRITERS})

    def add(self, record: Record) -> None:
        same_kind, identity = self.records[type(record)], _IDENTITIES[type(record)]
        same_kind[identity(record) if identity else len(same_kind)] = record

    def writes(self) -> list[Write]:
        writes: list[Write] = []
        for mapper, _, insert, update in WRITERS:
            if not (records := self.records.get(mapper.kind)):
                continue
            new = list(records.values())
            if update:
                last = self._stored_ids.get(mapper.table, 0)
                # Updates first: a run must end before its session's next one begins.
                if old := [mapper.encode(record) for record in new if record.id <= last]:
                    writes.append((update, old))
                    new = [record for record in new if record.id > last]
            if new:
                writes.append((insert, [*map(mapper.encode, new)]))
        return writes

    async def write(self, connection: Connection) -> None:
        """As part of a larger transaction."""
        for sql, encoded in self.writes():
            await connection.write(sql, encoded)
