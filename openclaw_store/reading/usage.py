"""Tokens and cost, totalled by day, agent, model, session or sender."""

import sqlite3

from openclaw_store.errors import InvalidRequest
from openclaw_store.reading.rows import Tokens, UsageKey, UsageRow
from openclaw_store.reading.snapshot import select

LARGEST = 100
"""How many sessions or senders are listed, unless a limit is given."""

_COLUMNS = {
    "day": "day",
    "agent": "agent_id",
    "model": "model",
    "session": "session_key",
    "sender": "sender_id, channel",
}
_SUMS = ", ".join(f"sum({name}) AS {name}" for name in ("calls", *Tokens.__annotations__))
# One sum is quicker than two. Tokens without a price count for less than any cost.
_LARGEST_FIRST = "total(ifnull(cost, (input_tokens + output_tokens) * 1e-18)) DESC"
_NAME = """(SELECT sender_name FROM messages
    WHERE conversation = u.sender_id AND sender_id = u.sender_id AND channel = u.channel
    ORDER BY id DESC)"""


def usage(
    database: sqlite3.Connection,
    by: UsageKey,
    since: str | None,
    session: str | None,
    limit: int | None,
    offset: int,
) -> list[UsageRow]:
    """First ranks the groups, which reads one column of each row, then totals those it lists."""
    group = key = _COLUMNS[by]
    table, name = "usage" if by == "session" or session is not None else "usage_totals", "NULL"
    if by == "sender":
        if session is not None:
            raise InvalidRequest("A sender's usage is counted across sessions. Name none.")
        table, key, name = "usage_by_sender", "channel || ':' || sender_id", _NAME
    if limit is None:
        limit = LARGEST if by in ("session", "sender") else -1
    where = ("day >= ?1" if since else "1") + ("" if session is None else " AND session_key = ?2")
    order = "day" if by == "day" else _LARGEST_FIRST
    listed = f"SELECT {group} FROM {table} WHERE {where} GROUP BY {group} ORDER BY {order}"
    return select(
        database,
        f"SELECT {key} AS key, {name} AS name, {_SUMS} "
        f"FROM ({listed} LIMIT ?3 OFFSET ?4) CROSS JOIN {table} u USING ({group}) "
        f"WHERE {where} GROUP BY {group} ORDER BY {order}",
        *(since, session, limit, offset),
    )
