"""Finding the message that another replies to, for platforms that give only its id or a part."""

from collections.abc import Collection

from openclaw_store.store import rows
from openclaw_store.store.connection import Connection
from openclaw_store.values.inbound import Quote

QuoteKey = tuple[str, str, str, str]
"""A channel, an account, a conversation, and the platform's id of a message in it."""

_LOOK_BACK = 2000


def _in_latest(table: str, columns: str) -> str:
    latest = f"SELECT id FROM {table} WHERE conversation = ?3 ORDER BY id DESC LIMIT {_LOOK_BACK}"
    return f"""SELECT {columns} FROM {table} WHERE id IN ({latest}) AND +channel = ?1
        AND +account = ?2 AND platform_id = ?4 AND text IS NOT NULL ORDER BY id DESC LIMIT 1"""


_RECEIVED = _in_latest("messages", rows.MESSAGES.column_list)
_SENT = _in_latest("outbox", "text")


async def load_quoted(connection: Connection, keys: Collection[QuoteKey]) -> dict[QuoteKey, Quote]:
    found = {}
    for key in keys:
        if received := await connection.rows(_RECEIVED, *key):
            inbound = rows.MESSAGES.decode(received[0]).inbound
            files = inbound.attachments
            found[key] = Quote(text=inbound.text, sender=inbound.sender, attachments=files)
        elif sent := await connection.rows(_SENT, *key):
            found[key] = Quote(text=sent[0][0])
    return found
