"""What the gateway reads back: its state at start-up, and sessions that are not in its cache."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Select, bindparam, func, select, text

from openclaw_store.clock import MINUTE, Millis, day_of
from openclaw_store.ids import Numbered
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.store import rows
from openclaw_store.store.connection import Connection, compiled
from openclaw_store.store.tables import (
    IS_ERASED,
    IS_OPEN,
    IS_REPLY,
    cursors,
    messages,
    outbox,
    pairings,
    runs,
    sessions,
    transcript,
    usage_totals,
)
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import Route
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.session import Message, Session
from openclaw_store.values.transcript import Entry, Usage

_CLOCK_SKEW = 5 * MINUTE
"""How far a platform's clock may be from ours."""


def _listed(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """`column IN` a JSON array: one parameter, so one prepared statement for any length."""
    return column.in_(select(func.json_each(bindparam("list")).table_valued("value").c.value))


def _contexts() -> Select[*tuple[Any, ...]]:
    newer = transcript.alias("newer")
    oldest_that_fits = (
        select(newer.c.id)
        .where(newer.c.session_key == sessions.c.key, newer.c.id >= sessions.c.context_from)
        .order_by(newer.c.id.desc())
        .suffix_with(f"LIMIT 1 OFFSET {MAX_CONTEXT_ENTRIES - 1}")
        .scalar_subquery()
    )
    return (
        select(transcript)
        .join_from(sessions, transcript)
        .where(_listed(sessions.c.key))
        .where(transcript.c.id >= func.coalesce(oldest_that_fits, sessions.c.context_from))
    )


def _latest_summary() -> Select[*tuple[Any, ...]]:
    """It was written while the context began at `context_from`, so it lies within one of that."""
    first = (
        select(transcript.c.id)
        .where(transcript.c.session_key == bindparam("key"), transcript.c.id >= bindparam("start"))
        .order_by(transcript.c.id)
        .suffix_with(f"LIMIT {MAX_CONTEXT_ENTRIES + 1}")
    )
    summaries = select(transcript).where(transcript.c.id.in_(first), text("role = 'summary'"))
    return summaries.order_by(transcript.c.id.desc()).suffix_with("LIMIT 1")


_SESSIONS = compiled(select(sessions).where(_listed(sessions.c.key)))
_OPEN_MESSAGES = compiled(select(messages).where(_listed(messages.c.session_key), text(IS_OPEN)))
_LIVE_RUNS = compiled(select(runs).where(_listed(runs.c.session_key), text("status = 'running'")))
_CONTEXTS = compiled(_contexts())
_LATEST_SUMMARY = compiled(_latest_summary())
_SEEN = compiled(
    select(messages.c.dedupe_key, messages.c.id, messages.c.session_key, messages.c.received_at)
    .add_columns(text(IS_ERASED))
    .where(_listed(messages.c.dedupe_key))
    .order_by(messages.c.id)
)
_MESSAGE = compiled(select(messages).where(messages.c.id == bindparam("id")))
_REPLY = compiled(
    select(outbox.c.text)
    .where((outbox.c.message_id == bindparam("id")) | (outbox.c.run_id == bindparam("run_id")))
    .where(text(f"{IS_REPLY} AND status <> 'cancelled' AND text <> ''"))
    .order_by(outbox.c.id)
)
_DELIVERY = compiled(select(outbox).where(outbox.c.id == bindparam("id")))
_SPENT = compiled(
    select(*map(func.sum, usage_totals.c[-len(Usage._fields) :])).where(
        usage_totals.c.day == bindparam("day"), usage_totals.c.agent_id == bindparam("agent")
    )
)


class Seen(NamedTuple):
    """The message that holds a dedupe key."""

    id: int
    session_key: str
    received_at: Millis
    erased: bool = False


class Startup(NamedTuple):
    last_ids: dict[str, int]
    busy_sessions: list[str]
    """In the order that they got busy, which is the order of their claim to a slot."""
    pending: list[Delivery]
    cursors: list[Cursor]
    pairings: list[Pairing]


async def load_last_ids(connection: Connection) -> dict[str, int]:
    """The highest id that each table has, or ever had. A migration may lose the latter."""
    remembered = "coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name = '{0}'), 0)"
    highest = f"SELECT '{{0}}', max({remembered}, coalesce((SELECT max(id) FROM {{0}}), 0))"
    return dict(await connection.rows(" UNION ALL ".join(map(highest.format, get_args(Numbered)))))


async def load_startup(connection: Connection) -> Startup:
    async def every(statement: Select[*tuple[Any, ...]]) -> list[Any]:
        return await connection.rows(compiled(statement))

    busy = select(sessions.c.state_since, sessions.c.key).where(text("state <> 'idle'"))
    pending = select(outbox).where(text("status <> 'sent' AND status = 'pending'"))
    return Startup(
        await load_last_ids(connection),
        [key for _, key in sorted(await every(busy))],
        sorted(map(rows.DELIVERIES.decode, await every(pending))),
        [*map(rows.CURSORS.decode, await every(select(cursors)))],
        [*map(rows.PAIRINGS.decode, await every(select(pairings)))],
    )


async def load_sessions(connection: Connection, keys: Collection[str]) -> list[Session]:
    """Those of the sessions that exist, each with its live run, open messages and context."""
    found = [rows.SESSIONS.decode(row) for row in await connection.rows(_SESSIONS, _array(keys))]
    if not found:
        return []
    listed = _array(session.key for session in found)
    live = {row[1]: rows.RUNS.decode(row) for row in await connection.rows(_LIVE_RUNS, listed)}
    waiting: defaultdict[str, list[Message]] = defaultdict(list)
    for row in sorted(await connection.rows(_OPEN_MESSAGES, listed)):
        waiting[row[1]].append(rows.MESSAGES.decode(row))
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for row in sorted(await connection.rows(_CONTEXTS, listed)):
        entries[row[1]].append(rows.ENTRIES.decode(row))
    for session in found:
        if session.compactions and len(entries[session.key]) >= MAX_CONTEXT_ENTRIES:
            summary = await connection.rows(_LATEST_SUMMARY, session.key, session.context_from)
            entries[session.key][:0] = map(rows.ENTRIES.decode, summary)
    return [
        session._replace(
            run=live.get(session.key),
            messages=tuple(waiting[session.key]),
            context=_context(entries[session.key]),
        )
        for session in found
    ]


async def load_seen(connection: Connection, keys: Collection[str]) -> dict[str, Seen]:
    return {row[0]: Seen(*row[1:]) for row in await connection.rows(_SEEN, _array(keys))}


async def load_message(connection: Connection, message_id: int) -> Message | None:
    found = await connection.rows(_MESSAGE, message_id)
    return rows.MESSAGES.decode(found[0]) if found else None


async def load_latest_from(connection: Connection, route: Route) -> Message | None:
    """The last message that a person wrote in that chat."""
    same_chat = (messages.c[name] == getattr(route, name) for name in Route._fields[:3])
    latest = select(messages).where(*same_chat, messages.c.kind == "chat")
    latest = latest.where(messages.c.payload.is_not(None)).order_by(messages.c.id.desc()).limit(1)
    row = (await connection.core.execute(latest)).first()
    return rows.MESSAGES.decode(row) if row else None


async def load_reply(connection: Connection, message: Message) -> str:
    """All that the chat is told in answer to a message, sent yet or not."""
    return "\n".join(text for (text,) in await connection.rows(_REPLY, message.id, message.run_id))


async def load_delivery(connection: Connection, delivery_id: int) -> Delivery | None:
    found = await connection.rows(_DELIVERY, delivery_id)
    return rows.DELIVERIES.decode(found[0]) if found else None


async def load_sent_twins(connection: Connection, row: Delivery) -> list[str | None]:
    """The platform's ids of rows with the same text that went out about when `row` was stored."""
    twins = select(outbox.c.platform_id).where(
        outbox.c.session_key == row.session_key,
        outbox.c.channel == row.route.channel,
        outbox.c.account == row.route.account,
        outbox.c.conversation == row.route.conversation,
        outbox.c.text == row.text,
        outbox.c.sent_at >= row.created_at - _CLOCK_SKEW,
    )
    return list(await connection.core.scalars(twins))


async def load_spending(connection: Connection, agent_id: str, now: Millis) -> Usage:
    [spent] = await connection.rows(_SPENT, day_of(now), agent_id)
    return Usage(*(amount or 0 for amount in spent))


def _array(values: Any) -> str:
    return json.dumps(list(values), ensure_ascii=False)


def _context(entries: list[Entry]) -> tuple[Entry, ...]:
    summaries = [entry for entry in entries if entry.role == "summary"]
    return (*summaries[-1:], *(entry for entry in entries if entry.role != "summary"))
