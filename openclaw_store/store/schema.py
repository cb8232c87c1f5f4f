"""Claiming a database file, recognising its schema, and bringing that up to date.

Commands that only read import this too, so what only a writer needs is imported when used.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import openclaw_store_migrations

from openclaw_store.errors import DatabaseInUse, StoreError

_VERSIONS = Path(openclaw_store_migrations.__file__).with_name("versions")
REVISIONS = tuple(sorted(script.name[:4] for script in _VERSIONS.glob("[0-9]*.py")))
"""Alembic's revisions, oldest first. Their file names tell, so a start need not import it."""


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer of the database. The kernel frees the lock when the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path.resolve()}.lock", mode=0o600, timeout=0, thread_local=False)
    with explained(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise DatabaseInUse(
                f"Another gateway is using {path}. Stop it first, or choose another --db."
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a fault of the file or the disk into one line with a cure."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError):
            raise StoreError(
                f"Cannot use {path}: {error}. Check the path and its owner."
            ) from error
        if fault := storage_fault(error):
            raise StoreError(f"Cannot use {path}: {describe(fault)}") from error
        raise


def storage_fault(error: BaseException) -> sqlite3.Error | None:
    """SQLite's error, if the disk, a lock or the file is to blame rather than the statement."""
    cause = getattr(error, "orig", error)
    is_fault = type(cause) in (sqlite3.OperationalError, sqlite3.DatabaseError)
    return cause if is_fault and isinstance(cause, sqlite3.Error) else None


def describe(fault: sqlite3.Error) -> str:
    match getattr(fault, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            cure = "It is damaged and was left as it is; `openclaw-store restore` a backup."
        case sqlite3.SQLITE_BUSY:
            cure = "Another program holds a write transaction on it; close that program."
        case sqlite3.SQLITE_FULL:
            cure = "Free some disk space."
        case _:
            cure = "Check the path, its permissions and the disk."
    return f"{fault}. {cure}"


def read_only(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable={immutable}", uri=True)


def revision_of(database: sqlite3.Connection, path: Path) -> str | None:
    """None for an empty file. Refuses another program's database, and a newer release's."""
    names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not names:
        return None
    if not names >= {"alembic_version", "sessions", "outbox"}:
        raise StoreError(
            f"{path} is another program's database. Nothing was changed. Choose another --db."
        )
    [(revision,)] = database.execute("SELECT version_num FROM alembic_version")
    if revision not in REVISIONS:
        raise StoreError(
            f"{path} was written by a newer release (schema {revision}). Nothing was changed. "
            "Upgrade openclaw-store, or restore the copy made before that upgrade."
        )
    return str(revision)


def prepare(path: Path) -> None:
    """Create the database, or migrate it after taking a copy. The caller has claimed it."""
    from openclaw_store.store.copies import copy_database

    with explained(path):
        # Never open an existing file ourselves: closing it would drop SQLite's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        with closing(sqlite3.connect(path)) as database:
            revision = revision_of(database, path)
        if revision != REVISIONS[-1]:
            if revision:
                copy_database(path, path.with_name(f"{path.name}.before-{REVISIONS[-1]}"))
            _migrate(path)


def _migrate(path: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"database": path})
    config.set_main_option("script_location", "openclaw_store_migrations:.")
    command.upgrade(config, "head")
