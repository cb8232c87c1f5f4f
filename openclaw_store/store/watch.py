"""Noticing that a database's files are not what the gateway left, at a start and at each commit.

SQLite goes on writing to a file that was deleted, takes a missing log for an empty one, and
creates a missing database. So a small file beside it, `.state`, records how far it had come.
"""

import fcntl
import json
import logging
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from openclaw_store.errors import DatabaseInUse, StoreError
from openclaw_store.store.files import (
    beside,
    has_content,
    is_damage,
    media_folder_of,
    pragma,
    read_only,
    result_code,
)

log = logging.getLogger(__name__)

WAL_SIZE_LIMIT = 16 * 1024 * 1024

_RECORD_BYTES = 160
_PROGRESS = "SELECT coalesce(sum(seq), 0) FROM sqlite_sequence"


class FilesChanged(StoreError):
    """Something else has deleted, replaced or cut short one of the database's files."""


class _Record(NamedTuple):
    """What `.state` holds. It is never synced, so it may lag behind the database but not lead."""

    identity: int = 0
    """A random number that the database and its backups carry as `user_version`."""
    progress: int = 0
    """The sum of the highest ids, which only grows."""
    has_media: bool = False
    changed_at: int = 0
    """The file's time of change; 0, which no file has, if the next start must check it."""


def require_presence(path: Path) -> None:
    """Refuse to start afresh over what is left. Call it before the process opens the database.

    SQLite would discard the log of an empty file, and replay it into a backup that was put there.
    """
    wal, state, media = beside(path, "-wal"), beside(path, ".state"), media_folder_of(path)
    if has_content(path):
        if has_content(wal) and _never_had_a_log(path):
            raise StoreError(
                f"{path} is a backup, but {wal} is the log of the database that it replaced. "
                "Put that database back, or move the log away to go on from the backup."
            )
        return
    left = [each for each in (wal, state) if has_content(each)]
    if any(media.glob("*")):
        left.append(media)
    if left:
        raise StoreError(
            f"{path} is missing or empty, but a gateway has used it. Put it back, or "
            f"`openclaw-store restore` {_rescued(path) or 'a backup'}. "
            f"To start afresh, delete {' and '.join(map(str, left))}."
        )


def require_as_left(database: sqlite3.Connection, path: Path) -> None:
    """Refuse a database that has lost something since the gateway last wrote to it.

    All its pages are checked only if something else has changed the file, or damage was seen.
    A backup in its place is no accident, and is taken for a restore by hand.
    """
    state, media = beside(path, ".state"), media_folder_of(path)
    try:
        left = _Record(*json.loads(state.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return
    identity, progress = _position(database)
    touched = left.changed_at != path.stat().st_mtime_ns
    restored = is_backup(database) and identity in (0, left.identity)  # Old ones have no identity.
    if not restored and left.identity != identity:
        problem = "is not the database that the gateway left"
    elif not restored and progress < left.progress:
        problem = "lacks its latest messages: it is an older copy, or has lost its -wal file"
    elif touched and not _is_intact(database):
        problem = "is damaged"
    elif left.has_media and not media.is_dir():
        raise StoreError(_media_is_gone(media))
    else:
        if restored and progress < left.progress:
            log.warning("%s is an earlier backup. The gateway goes on from there.", path)
        return
    raise StoreError(
        f"{path} {problem}. Put the right files back, or `openclaw-store restore` "
        f"{_rescued(path) or 'a backup'}. To go on with it as it is, delete {state}."
    )


def is_backup(database: sqlite3.Connection) -> bool:
    """A copy is made without a log, and stays so until a gateway serves from it."""
    return bool(pragma(database, "journal_mode") != "wal")


class FileWatch:
    """Watches the files of an open database. All but `missing` runs on the connection's thread."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self.lost: str | None = None
        """Why this connection must never write again."""
        self.damaged = False
        self._database = database
        self._path = path.resolve()
        self._wal = beside(path, "-wal")
        self._media = media_folder_of(path)
        self._has_media = self._media.is_dir()
        self._identity, self._progress = _position(database)
        self._seen = {file: file.stat() for file in (self._path, self._wal, beside(path, "-shm"))}
        self._checkpointed = 0
        """The progress of the database's file alone, when last looked at."""
        self._holds(0, shrunk=False)
        self._state = os.open(beside(path, ".state"), os.O_WRONLY | os.O_CREAT, 0o600)
        try:  # In case someone took the lock file for stale, and deleted it.
            fcntl.flock(self._state, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._state)
            raise DatabaseInUse(f"Another gateway is using {path}. Stop it first.") from None
        self._descriptor: int | None = None
        self._changed_at = self._seen[self._path].st_mtime_ns
        """As our own last write left the file; 0 for good once another program has written."""
        self.record()

    def descriptor(self) -> int:
        """Of the database's file. It stays open, as closing it would drop SQLite's locks."""
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDWR)
        return self._descriptor

    def missing(self) -> bool:
        """A quick look, from any thread, for what `verify` would surely refuse."""
        media_is_gone = self._has_media and not self._media.is_dir()
        return media_is_gone or not all(file.exists() for file in self._seen)

    def verify(self) -> None:
        """Raise `FilesChanged` unless a commit would reach the files that the next start opens."""
        if self.lost is None and (change := self._change()):
            self.lost = f"{change}. {self._rescue()}"
        if self._seen[self._path].st_mtime_ns != self._changed_at:
            self._changed_at = 0
        if self.lost:
            raise FilesChanged(self.lost)
        if self._media.is_dir():
            self._has_media = True
        elif self._has_media:
            raise FilesChanged(_media_is_gone(self._media))

    def note_commit(self, progress: int) -> None:
        self._progress = progress
        with suppress(OSError):  # The commit stands, and the next one is verified.
            if os.path.samestat(wal := self._wal.stat(), self._seen[self._wal]):
                self._seen[self._wal] = wal
        self.record()

    def read_progress(self) -> int:
        return int(self._database.execute(_PROGRESS).fetchall()[0][0])

    def note_damage(self) -> None:
        self.damaged = True
        self.record()

    def close(self) -> None:
        """Call it once SQLite has closed the database, which changes the file one last time."""
        with suppress(OSError):
            self._has_media |= self._media.is_dir()
        self.record()
        os.close(self._state)
        if self._descriptor is not None:
            os.close(self._descriptor)

    def record(self) -> None:
        """Call it whenever SQLite may have written to the database's file."""
        with suppress(OSError):
            is_trusted = self._changed_at and not (self.damaged or self.lost)
            self._changed_at = self._path.stat().st_mtime_ns if is_trusted else 0
            record = json.dumps((self._identity, self._progress, self._has_media, self._changed_at))
            os.pwrite(self._state, record.encode().ljust(_RECORD_BYTES), 0)

    def _change(self) -> str | None:
        for file, before in self._seen.items():
            try:
                now = file.stat()
            except (FileNotFoundError, NotADirectoryError):
                return f"{file} was deleted or moved while the gateway ran"
            if not os.path.samestat(now, before):
                return f"{file} was replaced while the gateway ran"
            self._seen[file], shrunk = now, now.st_size < before.st_size
            if file == self._wal:  # A checkpoint may empty it, once all of it is in the database.
                cut = shrunk and now.st_size < WAL_SIZE_LIMIT
                whole = not cut or self._holds(self._progress, shrunk=False)
            else:
                written = now.st_mtime_ns != before.st_mtime_ns and file == self._path
                whole = not (written or shrunk) or self._holds(self._checkpointed, shrunk=shrunk)
            if not whole:
                self.note_damage()
                return f"{file} was cut short or overwritten while the gateway ran"
        return None

    def _holds(self, progress: int, *, shrunk: bool) -> bool:
        """Whether the database's file alone is ours, and has come that far."""
        try:
            with closing(read_only(self._path, immutable=True)) as file:
                identity, self._checkpointed = _position(file)
        except sqlite3.Error as error:  # A checkpoint that stopped half way looks corrupt.
            return not shrunk and result_code(error) != sqlite3.SQLITE_NOTADB
        return identity == self._identity and self._checkpointed >= progress

    def _rescue(self) -> str:
        """Save what only this connection can still reach, and say what to do next."""
        if self.damaged:
            return "Stop the gateway, and `openclaw-store restore` a backup."
        try:
            in_place = self._path.exists() and os.path.samestat(
                self._path.stat(), self._seen[self._path]
            )
            if in_place and not pragma(self._database, "wal_checkpoint(FULL)"):
                return "Nothing is lost. Restart the gateway."
            copy = beside(self._path, f".rescued-{self._progress}")
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.touch(0o600)
            self._database.execute("VACUUM INTO ?", [str(copy)])
            with copy.open("rb") as file:
                os.fsync(file.fileno())
            # Or the log would be replayed into whatever file now has the database's name.
            pragma(self._database, "wal_checkpoint(TRUNCATE)")
        except (OSError, sqlite3.Error) as error:
            return f"No copy could be saved ({error}). Put it back, or restore a backup."
        return f"Nothing is lost. Stop the gateway, and `openclaw-store restore {copy}`."


def _position(database: sqlite3.Connection) -> tuple[int, int]:
    [(progress,)] = database.execute(_PROGRESS)
    return pragma(database, "user_version"), progress


def _never_had_a_log(path: Path) -> bool:
    """By its header, since SQLite would take any log that it finds for the file's own."""
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\x01"


def _is_intact(database: sqlite3.Connection) -> bool:
    try:
        return database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise


def _rescued(path: Path) -> Path | None:
    prefix = beside(path, ".rescued-")
    copies = (each for each in prefix.parent.iterdir() if each.name.startswith(prefix.name))
    return max(copies, key=os.path.getmtime, default=None)


def _media_is_gone(folder: Path) -> str:
    return f"The attachments in {folder} are gone. Put the folder back, or create an empty one."
