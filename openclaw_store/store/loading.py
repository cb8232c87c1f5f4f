"""What the gateway reads back: its state at start-up, and sessions that are not in its cache."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from openclaw_store.clock import Millis
from openclaw_store.ids import Numbered
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.store import rows
from openclaw_store.store.conditions import IS_ERASED, IS_OPEN, IS_REPLY, LISTED, WITH_STAFF
from openclaw_store.store.connection import Connection
from openclaw_store.store.mapper import Mapper, R
from openclaw_store.values.inbound import LOCAL, InboundMessage, Route, Sender
from openclaw_store.values.session import Message, SenderDay, SenderSpending, Session, origin_of
from openclaw_store.values.transcript import Entry, Usage

_SESSIONS = f"{rows.SESSIONS.select} WHERE key {LISTED}"
_OPEN_MESSAGES = f"{rows.MESSAGES.select} WHERE session_key {LISTED} AND {IS_OPEN}"
_LIVE_RUNS = f"{rows.RUNS.select} WHERE session_key {LISTED} AND status = 'running'"
_APPROVALS = f"{rows.APPROVALS.select} WHERE session_key {LISTED} AND status = 'pending'"
_CONTEXTS = f"""
SELECT {rows.ENTRIES.column_list} FROM sessions JOIN transcript ON key = session_key
WHERE key {LISTED} AND NOT hidden AND id >= coalesce((
    SELECT id FROM transcript WHERE session_key = key AND id >= context_from AND NOT hidden
    ORDER BY id DESC LIMIT 1 OFFSET {MAX_CONTEXT_ENTRIES - 1}), context_from)
"""
_NEWEST = f"""
{rows.ENTRIES.select} WHERE session_key = ? AND id >= ? AND NOT hidden
ORDER BY id DESC LIMIT {MAX_CONTEXT_ENTRIES}
"""
# It was written while the context began where it does, so it lies within one context of that.
_SUMMARY = f"""
{rows.ENTRIES.select} WHERE role = 'summary' AND id IN (
    SELECT id FROM transcript WHERE session_key = ? AND id >= ? AND NOT hidden
    ORDER BY id LIMIT {MAX_CONTEXT_ENTRIES + 1})
ORDER BY id DESC LIMIT 1
"""
_LAST_WHERE = f"""
{rows.MESSAGES.select} WHERE {{}} AND kind = 'chat' AND payload NOT NULL ORDER BY id DESC LIMIT 1
"""
_LAST_CHAT = _LAST_WHERE.format("session_key = ?")
_LAST_IN_CHAT = _LAST_WHERE.format("channel = ? AND account = ? AND conversation = ?")
_SEEN = f"""
SELECT dedupe_key, id, session_key, received_at, {IS_ERASED} FROM messages
WHERE dedupe_key {LISTED} ORDER BY id
"""
_RESULTS = f"""
SELECT id, status, reason, CASE WHEN {IS_OPEN} THEN '' ELSE (
    SELECT coalesce(group_concat(text, char(10)), '') FROM (
        SELECT text FROM outbox
        WHERE (message_id = coalesce(json_extract(m.payload, '$.answered_in'), m.id)
            OR run_id = m.run_id)
        AND {IS_REPLY} AND status <> 'cancelled' AND text <> '' ORDER BY id)) END
FROM messages m WHERE id {LISTED}
"""
_SESSIONS_OF_SENDER = f"""
SELECT session_key FROM messages INDEXED BY open_messages
    WHERE {IS_OPEN} AND channel = ?1
    AND lower(coalesce(sender_id, json_extract(payload, '$.billed_to'))) = lower(?2)
UNION SELECT session_key FROM approvals
    WHERE status = 'pending' AND channel = ?1 AND lower(sender_id) = lower(?2)
"""
_SPENT_BY_SENDERS = f"""
SELECT {rows.USAGE_BY_SENDER.column_list} FROM json_each(?) CROSS JOIN usage_by_sender
    ON day = json_extract(value, '$[0]') AND agent_id = json_extract(value, '$[1]')
    AND channel = json_extract(value, '$[2]') AND sender_id = json_extract(value, '$[3]')
"""
_SUMS = ", ".join(f"sum({column})" for column in rows.USAGE_COLUMNS.values())
_SPENT_BY_AGENT = f"SELECT {_SUMS} FROM usage_totals WHERE day = ? AND agent_id = ?"

_UNFINISHED = f"""
SELECT state_since, key FROM sessions WHERE key IN (
    SELECT key FROM sessions WHERE state <> 'idle' AND due_at IS NOT NULL
    UNION SELECT key FROM sessions WHERE {WITH_STAFF}
    UNION SELECT session_key FROM runs WHERE status = 'running' AND attempts > 0
    UNION SELECT session_key FROM approvals WHERE status = 'pending')
"""
_FIRST_LIVE_RUN = "SELECT min(id) FROM runs INDEXED BY one_live_run WHERE status = 'running'"
_WAITING_RUNS = """
SELECT id, session_key, channel, sender_id FROM runs NOT INDEXED
WHERE id >= ? AND status = 'running' AND attempts = 0 ORDER BY id LIMIT ?
"""
_COUNTS = """
SELECT state, count(*) FROM sessions WHERE state <> 'idle' GROUP BY state
UNION ALL SELECT 'approvals', count(*) FROM approvals WHERE status = 'pending'
UNION ALL SELECT 'messages', count(*) FROM messages
    WHERE status <> 'running' AND status <> 'answered' AND status IN ('debouncing', 'queued')
"""


class Seen(NamedTuple):
    """The message that holds a dedupe key."""

    id: int
    session_key: str
    received_at: Millis
    erased: bool = False


async def load_last_ids(connection: Connection) -> dict[str, int]:
    """The highest id that each table has, or ever had. A migration may lose the latter."""
    remembered = "coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name = '{0}'), 0)"
    highest = f"SELECT '{{0}}', max({remembered}, coalesce((SELECT max(id) FROM {{0}}), 0))"
    return dict(await connection.rows(" UNION ALL ".join(map(highest.format, get_args(Numbered)))))


async def load_all(connection: Connection, mapper: Mapper[R]) -> list[R]:
    return [*map(mapper.decode, await connection.rows(mapper.select))]


async def load_unfinished(connection: Connection) -> tuple[list[str], int | None]:
    """The sessions that a restart must step, oldest first, and the first run to have had no slot.

    Sessions that only wait for a slot are not among them, since nothing has happened to those.
    """
    found = await connection.rows(_UNFINISHED)
    [(first_waiting,)] = await connection.rows(_FIRST_LIVE_RUN)
    return [key for _, key in sorted(found)], first_waiting


async def load_waiting_runs(connection: Connection, from_id: int, most: int) -> list[Any]:
    """The id, session, channel and sender of runs that have had no slot yet."""
    return await connection.rows(_WAITING_RUNS, from_id, most)


async def load_counts(connection: Connection) -> Counter[str]:
    return Counter(dict(await connection.rows(_COUNTS)))


async def load_sessions(connection: Connection, keys: Collection[str]) -> dict[str, Session]:
    """Those of the sessions that exist, each with its live run, open messages and context."""
    found = [*map(rows.SESSIONS.decode, await connection.rows(_SESSIONS, _array(keys)))]
    if not found:
        return {}

    async def by_session(mapper: Mapper[Any], query: str, of: Iterable[Session]) -> Any:
        listed = [session.key for session in of]
        return _grouped(mapper, await connection.rows(query, _array(listed)) if listed else [])

    live = await by_session(rows.RUNS, _LIVE_RUNS, (s for s in found if s.state == "running"))
    waiting = await by_session(rows.MESSAGES, _OPEN_MESSAGES, found)
    pending = await by_session(rows.APPROVALS, _APPROVALS, (s for s in found if s.due_at))
    entries = await _load_entries(connection, found)
    return {
        session.key: session._replace(
            run=next(iter(live[session.key]), None),
            messages=tuple(waiting[session.key]),
            approvals=tuple(pending[session.key]),
            context=_context(entries[session.key]),
        )
        for session in found
    }


async def _load_entries(connection: Connection, found: list[Session]) -> dict[str, list[Entry]]:
    """A damaged page costs one chat its older context, and blocks nobody."""
    try:
        stored = await connection.rows(_CONTEXTS, _array(session.key for session in found))
    except sqlite3.DatabaseError as error:
        if not connection.note_if_damage(error):
            raise
        stored = []
        for session in found:
            stored += await connection.readable_rows(_NEWEST, session.key, session.context_from)
    entries = _grouped(rows.ENTRIES, stored)
    for session in found:
        if session.compactions and len(entries[session.key]) >= MAX_CONTEXT_ENTRIES:
            summary = await connection.readable_rows(_SUMMARY, session.key, session.context_from)
            entries[session.key][:0] = map(rows.ENTRIES.decode, summary)
    return entries


def _grouped(mapper: Mapper[Any], stored: list[Any]) -> defaultdict[str, list[Any]]:
    groups: defaultdict[str, list[Any]] = defaultdict(list)
    for record in sorted(map(mapper.decode, stored), key=attrgetter("id")):
        groups[record.session_key].append(record)
    return groups


async def load_seen(connection: Connection, keys: Collection[str]) -> dict[str, Seen]:
    return {row[0]: Seen(*row[1:]) for row in await connection.rows(_SEEN, _array(keys))}


def _by_id(mapper: Mapper[R]) -> Callable[[Connection, Collection[int]], Awaitable[dict[int, R]]]:
    query = f"{mapper.select} WHERE id {LISTED}"

    async def load(connection: Connection, ids: Collection[int]) -> dict[int, R]:
        found = await connection.rows(query, _array(ids))
        return {mapper.named(row)["id"]: mapper.decode(row) for row in found}

    return load


load_messages = _by_id(rows.MESSAGES)
load_schedules = _by_id(rows.SCHEDULES)
load_approvals = _by_id(rows.APPROVALS)
load_deliveries = _by_id(rows.DELIVERIES)


async def load_chat_origins(
    connection: Connection, routes: Collection[Route]
) -> dict[Route, InboundMessage]:
    """Routing goes by the sender and the kind of chat, so borrow those of its last message."""
    origins = {}
    for route in routes:
        someone = None if route.channel == LOCAL else Sender(id=route.conversation)
        fields: dict[str, Any] = {"sender": someone}
        for row in await connection.rows(_LAST_IN_CHAT, *route[:3]):
            fields = dict(origin_of(rows.MESSAGES.decode(row).inbound))
        origins[route] = InboundMessage(**fields | route._asdict())
    return origins


async def load_sessions_of_senders(
    connection: Connection, senders: Collection[tuple[str, str]]
) -> dict[tuple[str, str], list[str]]:
    """The sessions in which each channel's sender has an open message or a pending approval."""
    return {
        sender: [key for (key,) in await connection.rows(_SESSIONS_OF_SENDER, *sender)]
        for sender in senders
    }


async def load_spent(
    connection: Connection, keys: Collection[SenderDay]
) -> dict[SenderDay, SenderSpending]:
    found = await connection.rows(_SPENT_BY_SENDERS, _array(keys))
    spent = {key: SenderSpending(key) for key in keys}
    spent |= {each.key: each for each in map(rows.USAGE_BY_SENDER.decode, found)}
    for key in keys:
        if not key.sender_id:
            [sums] = await connection.rows(_SPENT_BY_AGENT, key.day, key.agent_id)
            spent[key] = SenderSpending(key, usage=Usage(*(amount or 0 for amount in sums)))
    return spent


async def load_last_chats(connection: Connection, keys: Collection[str]) -> dict[str, Message]:
    """The last message that a person wrote in each of those sessions."""
    found = [row for key in keys for row in await connection.rows(_LAST_CHAT, key)]
    return {message.session_key: message for message in map(rows.MESSAGES.decode, found)}


async def load_results(connection: Connection, ids: Collection[int]) -> dict[int, list[Any]]:
    """Each message's status and reason, and all that its chat is told, sent yet or not."""
    return {number: result for number, *result in await connection.rows(_RESULTS, _array(ids))}


def _array(values: Any) -> str:
    return json.dumps(list(values), ensure_ascii=False)


def _context(entries: list[Entry]) -> tuple[Entry, ...]:
    summaries = [entry for entry in entries if entry.role == "summary"]
    return (*summaries[-1:], *(entry for entry in entries if entry.role != "summary"))
