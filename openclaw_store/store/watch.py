"""Noticing that a database's files are not what the gateway left, at a start and at each commit.

SQLite goes on writing to a file that was deleted, takes a missing log for an empty one, and
creates a missing database. So a small file beside it, `.state`, records how far it had come.
"""

import fcntl
import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from openclaw_store.errors import DatabaseInUse, StoreError
from openclaw_store.store.files import beside, is_damage, media_folder_of, read_only, result_code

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
    closed_at: int | None = None
    """The file's time of change after a clean stop; 0 if damage was seen, which no file has."""


def require_presence(path: Path) -> None:
    """Refuse to start afresh over what is left. SQLite would discard the log of an empty file."""
    if _has_content(path):
        return
    state, media = beside(path, ".state"), media_folder_of(path)
    left = [each for each in (beside(path, "-wal"), state) if _has_content(each)]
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
    """
    state, media = beside(path, ".state"), media_folder_of(path)
    try:
        left = _Record(*json.loads(state.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return
    identity, progress = _position(database)
    touched = left.closed_at not in (None, path.stat().st_mtime_ns)
    if left.identity not in (0, identity):
        problem = "is not the database that the gateway left"
    elif progress < left.progress:
        problem = "lacks its latest messages: it is an older copy, or has lost its -wal file"
    elif touched and not _is_intact(database):
        problem = "is damaged"
    elif left.has_media and not media.is_dir():
        raise StoreError(_media_is_gone(media))
    else:
        return
    raise StoreError(
        f"{path} {problem}. Put the right files back, or `openclaw-store restore` "
        f"{_rescued(path) or 'a backup'}. To go on with it as it is, delete {state}."
    )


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
        self._record()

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
        self._record()

    def read_progress(self) -> int:
        return int(self._database.execute(_PROGRESS).fetchall()[0][0])

    def note_damage(self) -> None:
        self.damaged = True
        self._record()

    def close(self) -> None:
        """Call it once SQLite has closed the database, which changes the file one last time."""
        with suppress(OSError):
            self._has_media |= self._media.is_dir()
            self._record(0 if self.lost else self._path.stat().st_mtime_ns)
        os.close(self._state)
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _record(self, closed_at: int | None = None) -> None:
        record = self._identity, self._progress, self._has_media, 0 if self.damaged else closed_at
        with suppress(OSError):
            os.pwrite(self._state, json.dumps(record).encode().ljust(_RECORD_BYTES), 0)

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
            if self._is_in_place():
                [(blocked, _, _)] = self._database.execute("PRAGMA wal_checkpoint(FULL)")
                if not blocked:
                    return "Nothing is lost. Restart the gateway."
            copy = beside(self._path, f".rescued-{self._progress}")
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.touch(0o600)
            self._database.execute("VACUUM INTO ?", [str(copy)])
            with copy.open("rb") as file:
                os.fsync(file.fileno())
            # Or the log would be replayed into whatever file now has the database's name.
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except (OSError, sqlite3.Error) as error:
            return f"No copy could be saved ({error}). Put it back, or restore a backup."
        return f"Nothing is lost. Stop the gateway, and `openclaw-store restore {copy}`."

    def _is_in_place(self) -> bool:
        before = self._seen[self._path]
        return self._path.exists() and os.path.samestat(self._path.stat(), before)


def _position(database: sqlite3.Connection) -> tuple[int, int]:
    [(identity,)] = database.execute("PRAGMA user_version")
    [(progress,)] = database.execute(_PROGRESS)
    return identity, progress


def _is_intact(database: sqlite3.Connection) -> bool:
    try:
        return database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _rescued(path: Path) -> Path | None:
    prefix = beside(path, ".rescued-")
    copies = (each for each in prefix.parent.iterdir() if each.name.startswith(prefix.name))
    return max(copies, key=os.path.getmtime, default=None)


def _media_is_gone(folder: Path) -> str:
    return f"The attachments in {folder} are gone. Put the folder back, or create an empty one."
