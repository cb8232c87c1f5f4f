"""Reading the outbox a little at a time, however many deliveries wait in it."""

import json
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple, TypeVar

from openclaw_store.clock import MINUTE
from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.values.delivery import Delivery

K = TypeVar("K")
T = TypeVar("T")

ROWS_PER_LANE = 8
LANES_PER_PAGE = 128

_CLOCK_SKEW = 5 * MINUTE
"""How far a platform's clock may be from ours."""

_SELECT = rows.DELIVERIES.select
_PENDING = "INDEXED BY pending_replies WHERE status = 'pending' AND channel = ?1 AND account = ?2"


class LaneQuery(NamedTuple):
    channel: str
    account: str
    conversations: tuple[str, ...]
    page_from: str | None
    """If set, also a page of the account's other conversations, in the order of their ids."""


class LanePage(NamedTuple):
    first_rows: dict[str, list[Delivery]]
    """By conversation, at most `ROWS_PER_LANE` of its pending rows."""
    next_from: str | None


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


@_lookup
async def count_pending(connection: Connection, _: None) -> dict[tuple[str, str], int]:
    """By channel and account."""
    counts = await connection.rows(
        "SELECT channel, account, count(*) FROM outbox INDEXED BY pending_replies"
        " WHERE status = 'pending' GROUP BY channel, account"
    )
    return {(channel, account): count for channel, account, count in counts}


@_lookup
async def load_lanes(connection: Connection, query: LaneQuery) -> LanePage:
    names: list[str] = []
    if query.page_from is not None:
        page = await connection.rows(
            f"SELECT DISTINCT conversation FROM outbox {_PENDING} AND conversation >= ?3"
            f" ORDER BY conversation LIMIT {LANES_PER_PAGE + 1}",
            *(query.channel, query.account, query.page_from),
        )
        names = [name for (name,) in page]
    next_from = names.pop() if len(names) > LANES_PER_PAGE else None
    first_rows: dict[str, list[Delivery]] = {name: [] for name in (*query.conversations, *names)}
    where = (
        "JOIN json_each(?3) AS chat ON outbox.id IN (SELECT id FROM outbox"
        f" {_PENDING} AND conversation = chat.value ORDER BY id LIMIT {ROWS_PER_LANE})"
    )
    for row in await _deliveries(connection, where, *query[:2], json.dumps([*first_rows])):
        first_rows[row.route.conversation].append(row)
    return LanePage(first_rows, next_from)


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
