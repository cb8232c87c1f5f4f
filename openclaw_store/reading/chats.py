"""Sessions as people think of them: by who wrote, and in which chat."""

import sqlite3
import unicodedata

from typing_extensions import TypedDict

from openclaw_store.reading.rows import Row
from openclaw_store.reading.snapshot import select
from openclaw_store.store.conditions import IS_ERASED, WITH_STAFF

_SUBJECT = "iif(chat_type = 'direct', NULL, json_extract(payload, '$.subject'))"
_NAMED = f"""SELECT * FROM v_sessions WHERE session_key GLOB ?1 OR session_key IN (
    SELECT session_key FROM messages
    WHERE status <> 'rejected' AND (sender_name GLOB ?1 OR sender_id GLOB ?1 OR {_SUBJECT} GLOB ?1)
) ORDER BY updated_at DESC, session_key LIMIT ?2"""
_WANT_STAFF = f"""SELECT * FROM v_sessions WHERE session_key IN (
    SELECT key FROM sessions WHERE {WITH_STAFF}
) ORDER BY staff_wanted_since NULLS LAST"""
_CHATS = f"""SELECT channel, account, conversation, thread, chat_type, sender_id, sender_name,
    {_SUBJECT} AS subject, kind
FROM messages WHERE session_key = ? AND NOT {IS_ERASED} AND {{}} ORDER BY id DESC LIMIT 500"""
_BY_PEOPLE = "kind = 'chat' AND status <> 'rejected'"
_ADDRESSED = "(kind IN ('chat', 'delivery') OR channel <> 'local')"
_POSITION = """SELECT
    (SELECT id FROM messages m WHERE m.session_key = t.session_key
        AND m.received_at <= t.created_at ORDER BY id DESC) AS message,
    (SELECT id FROM outbox o WHERE o.session_key = t.session_key
        AND o.created_at <= t.created_at ORDER BY id DESC) AS reply
FROM transcript t WHERE id = ?"""

_LATIN = [*map(chr, range(0x41, 0x250)), *map(chr, range(0x1E00, 0x1F00))]


class Chat(TypedDict):
    """A chat, as its latest message shows it."""

    channel: str
    account: str
    conversation: str
    thread: str | None
    chat_type: str
    sender_id: str | None
    sender_name: str | None
    subject: str | None
    kind: str


class EntryPosition(TypedDict):
    """The session's latest message and reply when an entry was stored."""

    message: int | None
    reply: int | None


def sessions_named(database: sqlite3.Connection, name: str, limit: int) -> list[Row]:
    """Those with each word of `name`, in order, in their key or a sender's or group's name."""
    words = unicodedata.normalize("NFC", name).split()
    pattern = "*".join("".join(map(_any_spelling, word)) for word in words)
    return select(database, _NAMED, f"*{pattern}*", limit)


def _any_spelling(char: str) -> str:
    """A GLOB for it in either case and with any accent. SQLite's LIKE knows only ASCII."""
    if not char.isalpha():
        return f"[{char}]" if char in "*?[" else char
    base = unicodedata.normalize("NFD", char)[0].lower()
    alike = (other for other in _LATIN if unicodedata.normalize("NFD", other)[0].lower() == base)
    return f"[{char}{char.lower()}{char.upper()}{''.join(alike)}]"


def sessions_with_staff(database: sqlite3.Connection) -> list[Row]:
    """Those whose person waits for staff, longest first; then the others that are taken over."""
    return select(database, _WANT_STAFF)


def chats_of(database: sqlite3.Connection, session_key: str) -> list[Chat]:
    """Where people last wrote to a session from, or failing that, where it has spoken."""
    found = select(database, _CHATS.format(_BY_PEOPLE), session_key)
    chats: dict[object, Chat] = {}
    for row in found or select(database, _CHATS.format(_ADDRESSED), session_key):
        chats.setdefault((row["channel"], row["account"], row["conversation"], row["thread"]), row)
    return list(chats.values())


def position_of(database: sqlite3.Connection, entry_id: int) -> EntryPosition | None:
    return next(iter(select(database, _POSITION, entry_id)), None)
