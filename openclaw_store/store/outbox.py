"""Reading the outbox a little at a time, however many deliveries wait in it."""

import json
import sqlite3
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing
from typing import NamedTuple, TypeVar

from openclaw_store.clock import MINUTE, Millis
from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.values.delivery import Delivery

K = TypeVar("K")
T = TypeVar("T")

ROWS_PER_LANE = 8
LANES_PER_PAGE = 128
LANES_SCANNED = 4096
"""A page ends after looking at so many, however few of them it has taken."""

_CLOCK_SKEW = 5 * MINUTE
"""How far a platform's clock may be from ours."""

_SELECT = rows.DELIVERIES.select
_PENDING = "INDEXED BY pending_replies WHERE status = 'pending' AND channel = ?1 AND account = ?2"
_HEADS = f"""
SELECT conversation, min(id), due_at, created_at FROM outbox {_PENDING} AND conversation >= ?3
GROUP BY conversation ORDER BY conversation
"""


class LaneQuery(NamedTuple):
    channel: str
    account: str
    conversations: tuple[str, ...]
    page_from: str | None
    """If set, also a page of the account's other conversations, in the order of their ids."""
    due_before: float
    """The page passes over those whose first row is due later."""
    as_of: Millis
    """But not over a row that is younger than this, since then the clock was set back."""


class LanePage(NamedTuple):
    first_rows: dict[str, list[Delivery]]
    """By conversation, at most `ROWS_PER_LANE` of its pending rows."""
    next_from: str | None = None
    passed_over: tuple[Millis, ...] = ()
    """If any lane was: the earliest `due_at` and the earliest `created_at` among them."""


def _lookup(
    load: Callable[[Connection, K], Awaitable[T]],
) -> Callable[[Connection, Collection[K]], Awaitable[dict[K, T]]]:
    """A query for one key, in the form that the engine loads by."""

    async def load_each(connection: Connection, keys: Collection[K]) -> dict[K, T]:
        return {key: await load(connection, key) for key in keys}

    return load_each


async def _deliveries(connection: Connection, where: str, *parameters: object) -> list[Delivery]:
    found = await connection.rows(f"{_SELECT} {where} ORDER BY outbox.id", *parameters)
    return [*map(rows.DELIVERIES.decode, found)]


async def count_pending(connection: Connection) -> dict[tuple[str, str], int]:
    """By channel and account."""
    counts = await connection.rows(
        "SELECT channel, account, count(*) FROM outbox INDEXED BY pending_replies"
        " WHERE status = 'pending' GROUP BY channel, account"
    )
    return {(channel, account): count for channel, account, count in counts}


@_lookup
async def load_lanes(connection: Connection, query: LaneQuery) -> LanePage:
    page = LanePage({})
    if query.page_from is not None:
        page = await connection.call(lambda database: _next_page(database, query))
    first_rows = page.first_rows
    first_rows |= {name: [] for name in query.conversations}
    where = (
        "JOIN json_each(?3) AS chat ON outbox.id IN (SELECT id FROM outbox"
        f" {_PENDING} AND conversation = chat.value ORDER BY id LIMIT {ROWS_PER_LANE})"
    )
    for row in await _deliveries(connection, where, *query[:2], json.dumps([*first_rows])):
        first_rows[row.route.conversation].append(row)
    return page


def _next_page(database: sqlite3.Connection, query: LaneQuery) -> LanePage:
    """With no rows in it yet."""
    taken: dict[str, list[Delivery]] = {}
    passed_over, next_from = list[tuple[Millis, Millis]](), None
    with closing(database.execute(_HEADS, [*query[:2], query.page_from])) as heads:
        for name, _, due_at, created_at in heads:
            if len(taken) == LANES_PER_PAGE or len(passed_over) == LANES_SCANNED:
                next_from = name
                break
            if due_at < query.due_before or created_at > query.as_of:
                taken[name] = []
            else:
                passed_over.append((due_at, created_at))
    return LanePage(taken, next_from, tuple(map(min, zip(*passed_over, strict=True))))


@_lookup
async def load_pending_of_run(connection: Connection, run_id: int) -> list[Delivery]:
    return await _deliveries(connection, "WHERE run_id = ? AND +status = 'pending'", run_id)


@_lookup
async def load_deletions(connection: Connection, lane: tuple[str, str, str]) -> list[Delivery]:
    where = f"{_PENDING} AND conversation = ?3 AND action = 'delete'"
    return await _deliveries(connection, where, *lane)


@_lookup
async def load_whole_reply(connection: Connection, delivery_id: int) -> list[Delivery]:
    """That row, and the other chunks and files that were stored with it."""
    same = "session_key, conversation, kind, created_at, coalesce(run_id, -message_id, id)"
    where = f"WHERE ({same}) = (SELECT {same} FROM outbox WHERE id = ?)"
    return await _deliveries(connection, where, delivery_id)


async def load_sent_twins(connection: Connection, row: Delivery) -> list[str | None]:
    """The platform's ids of rows with the same text that went out about when `row` was stored."""
    twins = await connection.rows(
        "SELECT platform_id FROM outbox WHERE session_key = ? AND channel = ? AND account = ?"
        " AND conversation = ? AND text = ? AND sent_at >= ?",
        *(row.session_key, *row.route[:3], row.text, row.created_at - _CLOCK_SKEW),
    )
    return [platform_id for (platform_id,) in twins]
