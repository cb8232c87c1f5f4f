"""The one connection that writes."""

import logging
import operator
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import aiosqlite

from openclaw_store.errors import StoreError
from openclaw_store.store.files import (
    beside,
    describe,
    free_space,
    has_content,
    is_damage,
    keep_reserve,
    pragma,
    reserve_size,
    result_code,
    spend_reserve_if_full,
    storage_fault,
)
from openclaw_store.store.watch import WAL_SIZE_LIMIT, FileWatch, is_backup

log = logging.getLogger(__name__)

T = TypeVar("T")

READER_PATIENCE_MS = 20

_NO_PAGE_LIMIT = 2**30 - 1
_SPARE_PAGES = 64
"""What the database may still grow by on a full disk: enough to finish the runs in progress."""

PRAGMAS = {
    "journal_mode": "wal",
    "synchronous": 2,  # FULL: a commit survives a power loss
    "fullfsync": 1,  # macOS needs this for the same
    "foreign_keys": 1,
    "secure_delete": 1,  # what is deleted is overwritten
    "busy_timeout": 1000,
    "journal_size_limit": WAL_SIZE_LIMIT,
}


# With no adapter, sqlite3 searches for one at each NULL or flag that it binds: a tenth of a turn's
# work. These change no stored value, so no other user of sqlite3 can tell.
_gives_none: Any = {}.get  # Unlike a lambda, it needs no Python frame.
sqlite3.register_adapter(type(None), _gives_none)
sqlite3.register_adapter(bool, operator.index)

Write = tuple[str, Sequence[Sequence[Any]]]
"""A statement, and the rows to run it for."""


def empty_log(database: sqlite3.Connection) -> None:
    """Move it into the database's file and give its space back, unless a reader is in the way."""
    pragma(database, f"busy_timeout = {READER_PATIENCE_MS}")
    try:
        pragma(database, "wal_checkpoint(TRUNCATE)")
    finally:
        pragma(database, f"busy_timeout = {PRAGMAS['busy_timeout']}")


class Connection:
    """Each method is one trip to aiosqlite's thread. The trips are most of what a commit costs."""

    files: FileWatch

    def __init__(self, driver: aiosqlite.Connection, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        """Set for good once a page has proved unreadable."""
        self._driver = driver
        self._growth_stopped = False

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, *, visiting: bool = False) -> AsyncIterator[Self]:
        """One that is only `visiting` leaves a backup a backup, with no new files beside it."""
        connecting = aiosqlite.connect(path, isolation_level=None)
        async with AsyncExitStack() as afterwards, connecting as driver:
            connection = cls(driver, path)
            stays_a_backup = visiting and await connection.call(is_backup)
            for file in (beside(path, ".state"), beside(path, ".reserve")):
                if visiting and not file.exists():
                    afterwards.callback(file.unlink, missing_ok=True)
            await connection.call(connection._set_up)
            afterwards.callback(connection.files.close)
            try:
                yield connection
            finally:
                with suppress(StoreError, OSError, sqlite3.Error):
                    # The last chance to save a deleted file.
                    await connection.call(lambda _: connection.files.verify())
                    if stays_a_backup:
                        await connection.rows("PRAGMA journal_mode = delete")

    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        """Run a function on the connection's thread."""
        # aiosqlite has no public way to do so, and a trip for each statement slows every turn.
        driver: Any = self._driver
        result: T = await driver._execute(function, driver._conn)
        return result

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        return list(await self._driver.execute_fetchall(sql, parameters))

    async def readable_rows(self, sql: str, *parameters: object) -> list[Any]:
        """The rows that come before the first damaged page. Any damage is noted."""
        found: list[Any] = []
        try:
            await self.call(lambda database: found.extend(database.execute(sql, parameters)))
        except sqlite3.DatabaseError as error:
            if not self.note_if_damage(error):
                raise
        return found

    async def write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        await self._driver.executemany(sql, rows)

    async def commit(self, writes: Iterable[Write]) -> None:
        """A whole transaction."""

        def commit(database: sqlite3.Connection) -> None:
            self._begin(database)
            try:
                for sql, rows in writes:
                    database.executemany(sql, rows)
                self._end(database)
            except BaseException as error:
                database.rollback()
                if result_code(error) == sqlite3.SQLITE_FULL:
                    with suppress(sqlite3.Error, OSError):
                        self._shrink_log(database)
                raise

        await self.call(commit)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        await self.call(self._begin)
        try:
            yield
            await self.call(self._end)
        except BaseException:
            await self._driver.rollback()
            raise

    async def try_writing(self) -> None:
        """Raise what a large commit would, but change nothing."""
        await self.call(self._fit_to_disk)
        await self.call(self._begin)
        # On a full disk only free pages count. Else it is twice SQLite's cache, so that it
        # reaches the disk before any commit.
        size = 400_000 if self._growth_stopped else 4_000_000
        try:
            await self.rows("INSERT INTO cursors VALUES ('', '', '', zeroblob(?))", size)
        finally:
            await self._driver.rollback()

    async def make_room(self) -> None:
        """Before deleting rows: if the disk is full, give the reserve's space to the log."""
        spend_reserve_if_full(self.path)
        await self.call(self._fit_to_disk)

    def note_if_damage(self, error: BaseException) -> bool:
        if self.damage is None and is_damage(error) and (fault := storage_fault(error)):
            self.damage = f"{self.path}: {describe(fault)}"
            self.files.note_damage()
            log.error("Cannot read part of %s", self.damage)
        return is_damage(error)

    def _set_up(self, database: sqlite3.Connection) -> None:
        for name, value in PRAGMAS.items():
            database.execute(f"PRAGMA {name} = {value}").fetchall()
            if pragma(database, name) != value:
                raise StoreError(
                    f"SQLite would not set {name} to {value} for {self.path}. "
                    "Keep the database on a local disk."
                )
        self._set_log_size(database)
        self._fit_to_disk(database)
        self.files = FileWatch(database, self.path)

    def _fit_to_disk(self, database: sqlite3.Connection) -> None:
        """While the reserve is spent the database may not grow, or it would use that space up."""
        if (stop := not keep_reserve(self.path)) == self._growth_stopped:
            return
        limit = pragma(database, "page_count") + _SPARE_PAGES if stop else _NO_PAGE_LIMIT
        pragma(database, f"max_page_count = {limit}")
        self._growth_stopped = stop
        if pragma(database, "wal_autocheckpoint"):  # It is off while an erasure reads the log.
            self._set_log_size(database)
        if stop:
            log.warning("The disk of %s is full. Free some space, or prune.", self.path)
            with suppress(sqlite3.OperationalError):  # The log can then be written from its start.
                pragma(database, "wal_checkpoint(PASSIVE)")

    def _set_log_size(self, database: sqlite3.Connection) -> None:
        """The rarer the checkpoints, the cheaper a turn. But the log must fit on the disk."""
        room = max(reserve_size(self.path), min(WAL_SIZE_LIMIT, free_space(self.path) // 6))
        pragma(database, f"wal_autocheckpoint = {room * 3 // 4 // pragma(database, 'page_size')}")

    def _shrink_log(self, database: sqlite3.Connection) -> None:
        """A burst of large commits can leave the log with the space that the database needs."""
        if not has_content(beside(self.path, "-wal"), reserve_size(self.path)):
            return
        try:
            empty_log(database)
        except sqlite3.OperationalError:  # The database has to grow first.
            spend_reserve_if_full(self.path)
            try:
                empty_log(database)
            finally:
                self._fit_to_disk(database)

    def _begin(self, database: sqlite3.Connection) -> None:
        self.files.verify()
        if self._growth_stopped:
            self._fit_to_disk(database)
        database.execute("BEGIN IMMEDIATE")

    def _end(self, database: sqlite3.Connection) -> None:
        progress = self.files.read_progress()
        database.commit()
        self.files.note_commit(progress)
