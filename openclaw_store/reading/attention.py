"""The messages and replies that staff should look at, less those that they have dismissed."""

import sqlite3
from typing import Any, Literal, NamedTuple

from openclaw_store.reading.snapshot import select
from openclaw_store.values.staff import Dismissal

Trouble = Literal["undelivered", "failed", "delayed", "dropped", "rejected"]


class _Source(NamedTuple):
    subject: Literal["message", "reply"]
    table: str
    attempt: str
    indexed: str
    """The condition of the partial index that holds the unusual statuses."""


_REPLIES = _Source("reply", "outbox", "expires_at", "status <> 'sent' AND action <> 'delete'")
_MESSAGES = _Source(
    "message",
    "messages",
    "coalesce(run_id, queued_at, 0)",
    "status <> 'running' AND status <> 'answered' AND kind NOT IN ('overflow', 'upkeep')",
)
_TROUBLES: dict[Trouble, tuple[_Source, str]] = {
    "undelivered": (_REPLIES, "status = 'failed'"),
    "failed": (_MESSAGES, "status = 'failed'"),
    "delayed": (_REPLIES, "status = 'pending'"),
    # One with no text was routine, such as chatter that left a group's history buffer.
    "dropped": (_MESSAGES, "status = 'dropped' AND text IS NOT NULL"),
    "rejected": (_MESSAGES, "status = 'rejected'"),
}


def _rows_with(trouble: Trouble) -> str:
    source, condition = _TROUBLES[trouble]
    return f"""{source.table} r WHERE {source.indexed} AND {condition} AND NOT EXISTS (
        SELECT 1 FROM dismissals d
        WHERE d.subject = '{source.subject}' AND d.id = r.id AND d.attempt = {source.attempt})"""


def count_troubles(database: sqlite3.Connection) -> dict[Trouble, int]:
    counts = (f"(SELECT count(*) FROM {_rows_with(each)}) AS {each}" for each in _TROUBLES)
    return dict(select(database, f"SELECT {', '.join(counts)}")[0])


def troubled(database: sqlite3.Connection, trouble: Trouble, before: int, limit: int) -> list[Any]:
    """Rows of `v_messages` or `v_outbox`, newest first."""
    ids = f"SELECT id FROM {_rows_with(trouble)} AND id < ? ORDER BY id DESC LIMIT ?"
    query = f"SELECT * FROM v_{_TROUBLES[trouble][0].table} WHERE id IN ({ids}) ORDER BY id DESC"
    return select(database, query, before, limit)


def dismissals(
    database: sqlite3.Connection, trouble: Trouble, first: int, last: int
) -> list[Dismissal]:
    source = _TROUBLES[trouble][0]
    query = f"SELECT id, {source.attempt} FROM {_rows_with(trouble)} AND id BETWEEN ? AND ?"
    return [Dismissal(source.subject, *row) for row in database.execute(query, (first, last))]
