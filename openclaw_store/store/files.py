"""The files that make up a database, opening one to read, and putting their faults into words."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from openclaw_store.errors import StoreError

LARGEST_RESERVE = 4 * 1024 * 1024
_SHM_BYTES = 32 * 1024


def beside(database: Path, suffix: str) -> Path:
    """A file that belongs to the database. SQLite puts its logs beside a link's target."""
    return Path(f"{database.resolve()}{suffix}")


def media_folder_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.media")


def sync_folder(folder: Path) -> None:
    """Make a rename inside `folder` survive a power loss."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def keep_reserve(database: Path) -> bool:
    """Hold disk space back in a file, since even reading and deleting rows need some.

    False while the disk is too full for as much again to stay free.
    """
    if (reserve := beside(database, ".reserve")).exists():
        return True
    if free_space(database) < 2 * (size := reserve_size(database)):
        return False
    # A file system that cannot set space aside still holds a database.
    with suppress(OSError):
        reserve.touch(0o600)
        with reserve.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.write(bytes(size))
    return True


def spend_reserve_if_full(database: Path) -> None:
    with suppress(OSError):
        if free_space(database) < reserve_size(database):
            beside(database, ".reserve").unlink()


def reserve_size(database: Path) -> int:
    return min(LARGEST_RESERVE, shutil.disk_usage(database.resolve().parent).total // 6)


def free_space(database: Path) -> int:
    return shutil.disk_usage(database.resolve().parent).free


def has_content(path: Path, at_least: int = 1) -> bool:
    return path.exists() and path.stat().st_size >= at_least


def read_only(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    """`immutable` reads the file alone, with no lock and without its log."""
    if not immutable and path.exists() and not has_content(beside(path, "-shm"), _SHM_BYTES):
        # Even a reader has to create that file. Where it cannot, no log means no writer.
        spend_reserve_if_full(path)
        can_create = os.access(path.resolve().parent, os.W_OK) and free_space(path) >= _SHM_BYTES
        immutable = not (can_create or has_content(beside(path, "-wal")))
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable={immutable}", uri=True)


def pragma(database: sqlite3.Connection, statement: str) -> Any:
    """Its first value."""
    return database.execute(f"PRAGMA {statement}").fetchall()[0][0]


def for_writing(path: Path) -> sqlite3.Connection:
    """An erasure counts on every writer overwriting what it deletes."""
    database = sqlite3.connect(path)
    database.execute("PRAGMA secure_delete = ON")
    return database


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a fault of the file or the disk into one line with a cure."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError):
            raise StoreError(
                f"Cannot use {path}: {error}. Check the path, its owner and the disk."
            ) from error
        if fault := storage_fault(error):
            raise StoreError(f"Cannot use {path}: {describe(fault)}") from error
        raise


def storage_fault(error: BaseException) -> sqlite3.Error | None:
    """SQLite's error, if the disk, a lock or the file is to blame rather than the statement."""
    cause = getattr(error, "orig", error)
    is_fault = type(cause) in (sqlite3.OperationalError, sqlite3.DatabaseError)
    return cause if is_fault and isinstance(cause, sqlite3.Error) else None


def result_code(error: BaseException) -> int:
    """SQLite's primary result code for a storage fault, else 0."""
    return getattr(storage_fault(error), "sqlite_errorcode", 0) & 0xFF


def is_damage(error: BaseException) -> bool:
    return result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def describe(fault: sqlite3.Error) -> str:
    if is_damage(fault):
        cure = "It is damaged and was left as it is; `openclaw-store restore` a backup."
    elif result_code(fault) == sqlite3.SQLITE_BUSY:
        cure = "Another program holds a write transaction on it; close that program."
    elif getattr(fault, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHMSIZE:
        cure = "The disk is full. Free some space."
    elif result_code(fault) == sqlite3.SQLITE_FULL:
        cure = "Free some disk space, or `openclaw-store prune`."
    else:
        cure = "Check the path, its permissions and the disk."
    return f"{fault}. {cure}"
