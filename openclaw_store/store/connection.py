"""The one connection that writes."""

import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

import aiosqlite
from sqlalchemy import URL, ClauseElement, NullPool
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from openclaw_store.errors import StoreError

WAL_SIZE_LIMIT = 16 * 1024 * 1024

PRAGMAS = {
    "journal_mode": "wal",
    "synchronous": 2,  # FULL: a commit survives a power loss
    "fullfsync": 1,  # macOS needs this for the same
    "foreign_keys": 1,
    "busy_timeout": 1000,
    "journal_size_limit": WAL_SIZE_LIMIT,
}


# With no adapter, sqlite3 raises and drops an error for each NULL that it binds: a tenth of a
# turn's work. This one changes no value, so no other user of sqlite3 can tell.
sqlite3.register_adapter(type(None), lambda nothing: nothing)

Write = tuple[str, Sequence[Sequence[Any]]]
"""A statement, and the rows to run it for."""


def compiled(statement: ClauseElement) -> str:
    """A Core statement as SQL with positional parameters, for `Connection.rows` and `.write`."""
    return str(statement.compile(dialect=sqlite.dialect()))


class Connection:
    """`core` runs any SQLAlchemy statement.

    `rows`, `write` and `commit` take statements that were compiled once, straight to the same
    aiosqlite connection, in one trip to its thread. The trips are most of what a commit costs.
    """

    def __init__(self, core: AsyncConnection, driver: aiosqlite.Connection) -> None:
        self.core = core
        self._driver = driver

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Self]:
        url = URL.create("sqlite+aiosqlite", database=str(path))
        engine = create_async_engine(
            url, poolclass=NullPool, isolation_level="AUTOCOMMIT", hide_parameters=True
        )
        async with engine.connect() as core:
            driver: Any = (await core.get_raw_connection()).driver_connection
            connection = cls(core, driver)
            for name, value in PRAGMAS.items():
                await connection.rows(f"PRAGMA {name} = {value}")
                [(actual,)] = await connection.rows(f"PRAGMA {name}")
                if actual != value:
                    raise StoreError(
                        f"SQLite would not set {name} to {value} for {path}. "
                        "Keep the database on a local disk."
                    )
            yield connection

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        return list(await self._driver.execute_fetchall(sql, parameters))

    async def write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        await self._driver.executemany(sql, rows)

    async def commit(self, writes: Iterable[Write]) -> None:
        """A whole transaction."""
        # aiosqlite has no public way to run a function on its thread.
        driver: Any = self._driver
        await driver._execute(_commit, driver._conn, writes)

    async def try_writing(self) -> None:
        """Raise what a large commit would, but change nothing."""
        await self.rows("BEGIN IMMEDIATE")
        try:
            # It is twice SQLite's cache, so it reaches the disk before any commit.
            await self.rows("INSERT INTO cursors VALUES ('', '', '', zeroblob(4000000))")
        finally:
            await self._driver.rollback()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        await self.rows("BEGIN IMMEDIATE")
        try:
            yield
            await self._driver.commit()
        except BaseException:
            await self._driver.rollback()
            raise


def _commit(database: sqlite3.Connection, writes: Iterable[Write]) -> None:
    database.execute("BEGIN IMMEDIATE")
    try:
        for sql, rows in writes:
            database.executemany(sql, rows)
        database.commit()
    except BaseException:
        database.rollback()
        raise
