"""Keeping the full-text index up with the transcript, away from the commit path.

The index holds no copy of the text. To take an entry out, it must be told the text that went in.
"""

import json
from collections.abc import Iterable
from typing import Any

from openclaw_store.store.connection import Connection
from openclaw_store.store.terms import indexed_text

BATCH_ENTRIES = 200
BATCH_CHARACTERS = 100_000
MERGE_PAGES = 32

_LAST_ID = "(SELECT coalesce(max(last_id), 0) FROM search_progress)"
_UNFINISHED = "(downloads IS NOT NULL)"
"""An entry gains the text of its attachments once they are downloaded."""

_DUE = f"""
WITH next AS (
    SELECT id FROM (SELECT id FROM search_backlog b WHERE NOT EXISTS
        (SELECT 1 FROM transcript WHERE id = b.id AND {_UNFINISHED}) LIMIT {BATCH_ENTRIES})
    UNION ALL
    SELECT id FROM (SELECT id FROM transcript WHERE id > {_LAST_ID}
        ORDER BY id LIMIT {BATCH_ENTRIES})
), sized AS (
    SELECT id, total(length(content)) OVER (
        ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS characters_before
    FROM next LEFT JOIN transcript USING (id)
)
SELECT id, session_key, content, {_UNFINISHED} FROM sized LEFT JOIN transcript USING (id)
WHERE characters_before < {BATCH_CHARACTERS} ORDER BY id
"""


async def load_due(connection: Connection) -> list[Any]:
    """The next batch of entries. No erasure or pruning may come between this and adding them."""
    return await connection.rows(_DUE)


def terms_of(due: list[Any]) -> list[tuple[int, str]]:
    """Slow for a long entry, so the gateway calls it on a thread while commits go on."""
    return [(id, indexed_text(key, text)) for id, key, text, late in due if text and not late]


async def add_to_index(
    connection: Connection, due: list[Any], terms: list[tuple[int, str]]
) -> bool:
    """Says whether there may be more."""
    async with connection.transaction():
        await connection.write("INSERT INTO search_index (rowid, terms) VALUES (?, ?)", terms)
        await connection.write("DELETE FROM search_backlog WHERE id = ?", [row[:1] for row in due])
        await _put_in_backlog(connection, [id for id, _, _, unfinished in due if unfinished])
        await connection.rows("INSERT OR IGNORE INTO search_progress VALUES (?)", due[-1][0])
        await connection.rows(f"DELETE FROM search_progress WHERE last_id < {_LAST_ID}")
    characters = sum(len(content or "") for _, _, content, _ in due)
    return len(due) >= BATCH_ENTRIES or characters >= BATCH_CHARACTERS


async def unindex(connection: Connection, ids: Iterable[int], *, reindex: bool = False) -> None:
    """Take transcript entries out of the index, in the transaction that then changes them.

    With `reindex`, for entries that stay, their new text is searched and later indexed.
    """
    indexed = await connection.rows(
        "SELECT id, session_key, content FROM transcript "
        f"WHERE id IN (SELECT value FROM json_each(?)) AND id <= {_LAST_ID} "
        "AND id NOT IN search_backlog ORDER BY id",
        json.dumps([*ids]),
    )
    await connection.write(
        "INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', ?, ?)",
        [(id, indexed_text(key, content)) for id, key, content in indexed if content],
    )
    if reindex:
        await _put_in_backlog(connection, [id for id, _, _ in indexed])


async def merge_some_of_index(connection: Connection) -> bool:
    """Says whether more is left. Merged whole, it has lost the words of what was taken out."""
    [(before,)] = await connection.rows("SELECT total_changes()")
    await connection.rows(
        "INSERT INTO search_index (search_index, rank) VALUES ('merge', ?)", -MERGE_PAGES
    )
    [(after,)] = await connection.rows("SELECT total_changes()")
    return bool(after - before > 1)  # FTS5's own sign that it did something


async def _put_in_backlog(connection: Connection, ids: list[int]) -> None:
    if ids:
        await connection.write("INSERT INTO search_backlog VALUES (?)", [(id,) for id in ids])
