"""Claiming a database file, recognising its schema, and bringing that up to date.

Commands that only read import this too, so what only a writer needs is imported when used.
"""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

from openclaw_store.errors import DatabaseInUse, StoreError
from openclaw_store.store.copies import copy_database
from openclaw_store.store.files import (
    beside,
    explained,
    for_writing,
    free_space,
    pragma,
    read_only,
    spend_reserve_if_full,
)
from openclaw_store.store.watch import require_as_left, require_presence

log = logging.getLogger(__name__)

_VERSIONS = Path(import_module("openclaw_store_migrations").__path__[0], "versions")
REVISIONS = tuple(sorted(script.name[:4] for script in _VERSIONS.glob("[0-9]*.py")))
"""Alembic's revisions, oldest first. Their file names tell, so a start need not import it."""


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer of the database. The kernel frees the lock when the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(beside(path, ".lock"), mode=0o600, timeout=0, thread_local=False)
    with explained(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        spend_reserve_if_full(path)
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
    with explained(path):
        require_presence(path)
        # Never open an existing file ourselves: closing it would drop SQLite's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        # A writer would move a log that it finds into the file, though that may be the wrong one.
        with closing(
            read_only(path) if beside(path, "-wal").exists() else for_writing(path)
        ) as database:
            if revision := revision_of(database, path):
                require_as_left(database, path)
            identity = pragma(database, "user_version")
            pages = pragma(database, "page_count") - pragma(database, "freelist_count")
            size = pages * pragma(database, "page_size")
        if revision != REVISIONS[-1]:
            if revision:
                _copy_before_upgrade(path, size)
                log.info("Upgrade, step 2 of 3: from schema %s to %s", revision, REVISIONS[-1])
            _migrate(path)
        if revision != REVISIONS[-1] or not identity:
            with closing(for_writing(path)) as database:
                if revision:  # An erasure counts on free pages being blank, as we leave them.
                    log.info("Upgrade, step 3 of 3: compacting the file")
                    database.execute("VACUUM")
                identity = identity or int.from_bytes(os.urandom(3)) + 1
                database.execute(f"PRAGMA user_version = {identity}")


def _copy_before_upgrade(path: Path, size: int) -> None:
    """Refuses unless all of the upgrade fits. Till then the earlier release can still prune."""
    copy = path.with_name(f"{path.name}.before-{REVISIONS[-1]}")
    beside(copy, ".part").unlink(missing_ok=True)  # An upgrade that was killed left it.
    if free_space(path) < 3 * size:
        raise StoreError(
            f"Upgrading {path} needs {3 * size // 1_000_000 + 1} MB free on its disk. Nothing was "
            "changed. Free some space, prune with the earlier release, or `openclaw-store backup` "
            "to a larger disk and serve that."
        )
    log.info("Upgrade, step 1 of 3: copying %s (%d MB) to %s", path, size // 1_000_000, copy)
    copy_database(path, copy)


def _migrate(path: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"database": path})
    config.set_main_option("script_location", "openclaw_store_migrations:.")
    command.upgrade(config, "head")
