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
"""Any value that `_WRITERS` names."""


def _insert(mapper: Mapper[Any]) -> str:
    names = ", ".join(f'"{name}"' for name in mapper.columns)
    places = ", ".join("?" for _ in mapper.columns)
    return f"INSERT INTO {mapper.table.name} ({names}) VALUES ({places})"


def _upsert(mapper: Mapper[Any], value: str = 'excluded."{0}"') -> str:
    changing = (name for name in mapper.columns if not mapper.table.c[name].primary_key)
    assignments = ", ".join(f'"{name}" = {value.format(name)}' for name in changing)
    return f"{_insert(mapper)} ON CONFLICT DO UPDATE SET {assignments}"


def _update(mapper: Mapper[Any], fixed: tuple[str, ...]) -> str:
    """It takes the same values as an insert. Leaving the `fixed` columns alone spares indexes."""
    places = {name: f"?{number}" for number, name in enumerate(mapper.columns, 1)}
    where = places.pop("id")
    assignments = ", ".join(f'"{name}" = {at}' for name, at in places.items() if name not in fixed)
    return f"UPDATE {mapper.table.name} SET {assignments} WHERE id = {where}"


class _Writer(NamedTuple):
    mapper: Mapper[Any]
    insert: str
    update: str | None = None
    """Only for a table of numbered rows."""


def _numbered(mapper: Mapper[Any], *fixed: str) -> _Writer:
    return _Writer(mapper, _insert(mapper), _update(mapper, fixed))


def _keyed(mapper: Mapper[Any]) -> _Writer:
    return _Writer(mapper, _upsert(mapper))


def _summed(mapper: Mapper[Any]) -> _Writer:
    return _Writer(mapper, _upsert(mapper, "coalesce({0} + excluded.{0}, {0}, excluded.{0})"))


# Sessions come first, since other tables refer to them.
_WRITERS = (
    _keyed(rows.SESSIONS),
    _numbered(rows.MESSAGES, "session_key", "conversation", "dedupe_key"),
    _numbered(rows.RUNS, "session_key"),
    _numbered(rows.ENTRIES, "session_key"),
    _numbered(rows.DELIVERIES, "session_key", "channel", "conversation", "run_id", "message_id"),
    _numbered(rows.TRANSITIONS),
    _numbered(rows.MODEL_CALLS),
    _keyed(rows.PROMPTS),
    _summed(rows.USAGE),
    _summed(rows.USAGE_TOTALS),
    _summed(rows.USAGE_BY_SENDER),
    _keyed(rows.CURSORS),
    _keyed(rows.PAIRINGS),
    _numbered(rows.SCHEDULES, "key"),
    _numbered(rows.APPROVALS),
    _numbered(rows.AUDIT),
    _keyed(rows.BLOCKS),
    _keyed(rows.DISMISSALS),
    _keyed(rows.OWNER_CHATS),
)


def _identity(mapper: Mapper[Any]) -> Callable[[Any], object]:
    return attrgetter(*mapper.table.primary_key.columns.keys())


_IDENTITIES = {
    w.mapper.kind: _identity(w.mapper) for w in _WRITERS if "calls" not in w.mapper.columns
}
"""What names a row, so that its last version alone is written. Sums have none: each one counts."""


class Changes:
    def __init__(self, stored_ids: Mapping[str, float] | None = None) -> None:
        """`stored_ids` has the highest id of each table that may exist. Higher ones are new."""
        self.records: defaultdict[type, dict[object, Any]] = defaultdict(dict)
        self._stored_ids = stored_ids or {}

    @classmethod
    def to_stored_rows(cls) -> "Changes":
        """For new versions of rows that all exist."""
        return cls({writer.mapper.table.name: math.inf for writer in _WRITERS})

    def add(self, record: Record) -> None:
        same_kind, identity = self.records[type(record)], _IDENTITIES.get(type(record))
        same_kind[identity(record) if identity else len(same_kind)] = record

    def writes(self) -> list[Write]:
        writes: list[Write] = []
        for mapper, insert, update in _WRITERS:
            if not (records := self.records.get(mapper.kind)):
                continue
            new = list(records.values())
            if update:
                last = self._stored_ids.get(mapper.table.name, 0)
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
