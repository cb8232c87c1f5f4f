"""Making deleted rows' bytes leave the database's files, a short turn on the writer at a time.

SQLite overwrites what it deletes (`secure_delete`), but not what a row left behind when it was
moved earlier: that stays in the unallocated middle of a page in use. `VACUUM` would clear it, but
holds up every chat while it rewrites the file. So those gaps are zeroed in the file itself. SQLite
never reads them, and no other byte changes. See "B-tree Pages" in sqlite.org/fileformat.html.
"""

import os
import sqlite3
import struct
from functools import partial
from pathlib import Path

from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import run_exclusively
from openclaw_store.errors import StoreError
from openclaw_store.store.connection import Connection, empty_log
from openclaw_store.store.files import beside, pragma
from openclaw_store.store.search_index import merge_some_of_index

PAGES_A_TURN = 512
MAX_BLOCKED_TURNS = 100

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By a b-tree page's first byte, which is its type."""
_MAX_PAGES = 2 << 24
"""Other pages begin with a page number, whose first byte is no type while it is below this."""
_LOG_HEADER, _FRAME_HEADER = 32, 24
_BLOCKED = "A long read keeps the old pages on disk. Close that query."


async def purge(engine: Engine) -> str | None:
    """Returns what kept it from finishing. The caller holds the upkeep lock."""

    async def run_pragma(statement: str) -> object:
        return await run_exclusively(engine, lambda db: db.call(lambda raw: pragma(raw, statement)))

    sweep = _GapSweep()
    try:
        while await run_exclusively(engine, merge_some_of_index):
            pass
        usual = await run_pragma("wal_autocheckpoint")
        await run_pragma("wal_autocheckpoint = 0")
        try:
            await run_pragma("wal_checkpoint(PASSIVE)")
            while await run_exclusively(engine, lambda db: db.call(partial(sweep.take_turn, db))):
                pass
        finally:
            await run_pragma(f"wal_autocheckpoint = {usual}")
    except (StoreError, OSError) as error:
        return f"{error} Then erase again."
    return None


class _GapSweep:
    def __init__(self) -> None:
        self._next_page = 2  # The first holds only the schema.
        self._rewritten: set[int] = set()
        """Pages that were done, and written since: SQLite may have swapped in one that was not."""
        self._blocked_turns = 0

    def take_turn(self, connection: Connection, database: sqlite3.Connection) -> bool:
        """On the connection's thread. Says whether more is left."""
        connection.files.verify()
        log, size = beside(connection.path, "-wal"), pragma(database, "page_size")
        last_page = pragma(database, "page_count")
        if last_page >= _MAX_PAGES or pragma(database, "auto_vacuum"):
            database.execute("VACUUM")  # Such a file's pages cannot be told apart.
            if pragma(database, "wal_checkpoint(TRUNCATE)"):
                raise StoreError(_BLOCKED)
            return False
        self._rewritten.update(p for p in _pages_in(log, size) if 1 < p < self._next_page)
        empty_log(database)
        database.execute("BEGIN IMMEDIATE")  # With the log empty, nobody writes to the file now.
        try:
            if log.stat().st_size:
                self._blocked_turns += 1
                if self._blocked_turns == MAX_BLOCKED_TURNS:
                    raise StoreError(_BLOCKED)
                return True
            file = connection.files.descriptor()
            for page in self._rewritten:
                _zero_gaps(file, size, page, 1)
            _zero_gaps(file, size, self._next_page, PAGES_A_TURN)
            os.fsync(file)
        finally:
            database.rollback()
            database.execute("PRAGMA shrink_memory")  # Its cache still has the old bytes.
            connection.files.record()
        self._next_page += PAGES_A_TURN
        self._rewritten, self._blocked_turns = set(), 0
        return bool(self._next_page <= last_page)


def _pages_in(log: Path, size: int) -> list[int]:
    with log.open("rb") as file:
        frames = range(_LOG_HEADER, log.stat().st_size, _FRAME_HEADER + size)
        return [int.from_bytes(os.pread(file.fileno(), 4, start)) for start in frames]


def _zero_gaps(file: int, size: int, first_page: int, count: int) -> None:
    """Zero what lies between each page's cell pointers and its cells."""
    offset = (first_page - 1) * size
    pages = bytearray(before := os.pread(file, count * size, offset))
    for start in range(0, len(pages), size):
        kind, _, cells, content = struct.unpack_from(">BHHH", pages, start)
        if kind in _HEADER_BYTES:
            gap_start, gap_end = _HEADER_BYTES[kind] + 2 * cells, content or 65536
            if gap_start < gap_end <= size:
                pages[start + gap_start : start + gap_end] = bytes(gap_end - gap_start)
    if pages != before and os.pwrite(file, pages, offset) < len(pages):
        raise StoreError("The disk took only part of a write. Free some space.")
