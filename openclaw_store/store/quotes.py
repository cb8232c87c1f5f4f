"""Finding the message that another replies to, for platforms that give only its id or a part."""

from collections.abc import Collection

from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.values.inbound import InboundMessage, Quote
from openclaw_store.values.session import Message

QuoteKey = tuple[str, str, str, str]
"""A channel, an account, a conversation, and the platform's id of a message in it."""

_LOOK_BACK = 2000


def _in_latest(table: str, columns: str) -> str:
    latest = f"SELECT id FROM {table} WHERE conversation = ?3 ORDER BY id DESC LIMIT {_LOOK_BACK}"
    return f"""SELECT {columns} FROM {table} WHERE id IN ({latest}) AND +channel = ?1
        AND +account = ?2 AND platform_id = ?4 AND text IS NOT NULL ORDER BY id DESC LIMIT 1"""


_RECEIVED = _in_latest("messages", rows.MESSAGES.column_list)
_SENT = _in_latest("outbox", "text")
_BESIDE = f"""SELECT {rows.MESSAGES.column_list} FROM messages WHERE conversation = ?1
    AND id BETWEEN ?2 - {_LOOK_BACK} AND ?2 + {_LOOK_BACK} AND json_extract(payload, '$.album') = ?3
    AND +channel = ?4 AND +account = ?5 ORDER BY id"""


async def load_quoted(connection: Connection, keys: Collection[QuoteKey]) -> dict[QuoteKey, Quote]:
    found = {}
    for key in keys:
        if received := await connection.rows(_RECEIVED, *key):
            inbound = (message := rows.MESSAGES.decode(received[0])).inbound
            parts = await _album(connection, message) if inbound.album else [inbound]
            files = tuple(file for part in parts for file in part.attachments)
            found[key] = Quote(text=inbound.text, sender=inbound.sender, attachments=files)
        elif sent := await connection.rows(_SENT, *key):
            found[key] = Quote(text=sent[0][0])
    return found


async def _album(connection: Connection, message: Message) -> list[InboundMessage]:
    """A reply to an album's first part is to all of it, and one to another part is to that."""
    own = message.inbound
    found = await connection.rows(_BESIDE, own.conversation, message.id, own.album, *own.route[:2])
    parts = [rows.MESSAGES.decode(row).inbound for row in found]
    return parts if parts[0].id == own.id else [own]
