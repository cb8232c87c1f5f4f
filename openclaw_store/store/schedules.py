"""The queries about schedules. None reads more than a batch, however many there are."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.store.connection import Connection
from openclaw_store.store.rows import SCHEDULES
from openclaw_store.values.schedule import HEARTBEAT, Schedule

BATCH = 200
FAILING_AFTER = 2
"""Failed firings in a row."""

Previous = Literal["unfinished", "failed", "ok"]
"""How a schedule's last firing went, from its message to its last delivery."""

_COLUMNS = SCHEDULES.column_list
_DUE = f"""
SELECT {_COLUMNS}, (
    SELECT CASE
        WHEN m.status IN ('queued', 'running') OR max(o.status = 'pending') THEN 'unfinished'
        WHEN m.status IN ('failed', 'rejected') OR max(o.status = 'failed') THEN 'failed'
        ELSE 'ok' END
    FROM messages m LEFT JOIN outbox o
        ON (o.message_id = m.id OR o.run_id = m.run_id) AND o.kind <> 'staff'
    WHERE m.id = last_message_id)
FROM schedules WHERE status = 'active' AND next_at <= ? ORDER BY next_at, id LIMIT {BATCH}
"""
_OUTLOOK = f"""
SELECT (SELECT min(next_at) FROM schedules WHERE status = 'active'), (SELECT count(*)
    FROM schedules WHERE status = 'active' AND failures > 0 AND failures >= {FAILING_AFTER})
"""


class Due(NamedTuple):
    schedule: Schedule
    previous: Previous


class Outlook(NamedTuple):
    next_at: Millis | None = None
    failing: int = 0


async def load_outlook(connection: Connection) -> Outlook:
    return Outlook(*(await connection.rows(_OUTLOOK))[0])


async def load_due(connection: Connection, times: Collection[Millis]) -> dict[Millis, list[Due]]:
    return {
        now: [Due(SCHEDULES.decode(row[:-1]), row[-1]) for row in await connection.rows(_DUE, now)]
        for now in times
    }


async def load_by_key(connection: Connection, keys: Collection[str]) -> dict[str, Schedule]:
    return {key: found for key in keys for found in await _where(connection, "key = ?", key)}


async def load_heartbeats(connection: Connection, _: object) -> dict[None, list[Schedule]]:
    return {None: await _where(connection, f"key > '{HEARTBEAT}:' AND key < '{HEARTBEAT};'")}


async def load_in_chats(
    connection: Connection, chats: Collection[tuple[str, str]]
) -> dict[tuple[str, str], list[Schedule]]:
    """The next active ones of each session key or conversation."""
    condition = (
        "(session_key = ? OR conversation = ?) AND +status = 'active' "
        f"ORDER BY +next_at LIMIT {BATCH}"
    )
    return {chat: await _where(connection, condition, *chat) for chat in chats}


async def load_by_senders(
    connection: Connection, senders: Collection[tuple[str, str]]
) -> dict[tuple[str, str], list[Schedule]]:
    """The active ones that each channel's sender asked for."""
    condition = "status = 'active' AND by_person AND channel = ? AND lower(sender_id) = lower(?)"
    return {sender: await _where(connection, condition, *sender) for sender in senders}


async def _where(connection: Connection, condition: str, *parameters: object) -> list[Schedule]:
    found = await connection.rows(
        f"SELECT {_COLUMNS} FROM schedules WHERE {condition}", *parameters
    )
    return [*map(SCHEDULES.decode, found)]
