"""Backup and restore. A backup is a database like any other, with its media folder beside it."""

import json
import logging
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress, count
from pathlib import Path

from openclaw_store.clock import SECOND, Clock, Millis
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.maintenance.attachments import file_uses, is_whole
from openclaw_store.reading.snapshot import require_file
from openclaw_store.store.copies import copy_database
from openclaw_store.store.files import (
    beside,
    explained,
    for_writing,
    has_content,
    media_folder_of,
    read_only,
    sync_folder,
)
from openclaw_store.store.schema import claimed, revision_of

log = logging.getLogger(__name__)

_LOGS = ("-wal", "-shm", "-journal", ".state")

# Each may be sent after the copy is made, so whoever goes on from it asks the platform first.
_UNSENT = "status = 'pending' AND action = 'send'"
_DOUBT = f"UPDATE outbox SET in_doubt = 1, unknowns = max(unknowns, 1) WHERE {_UNSENT}"
_EXPLAIN = f"UPDATE outbox SET error = 'outcome unknown: restored from a backup' WHERE {_UNSENT}"
_FAIL_EXPIRED = """
UPDATE outbox SET status = 'failed', in_flight = 0,
    error = 'expired in a backup; it may have been sent since'
WHERE status = 'pending' AND expires_at <= ?
"""


@dataclass(frozen=True, slots=True)
class Copied:
    file: str
    bytes: int
    attachments: int
    missing_attachments: list[str]
    """Rows name these, but they were gone or damaged."""


@dataclass(frozen=True, slots=True)
class Restored:
    copied: Copied
    kept: str | None
    """Where the database that was replaced now is."""
    replies_in_doubt: int
    replies_expired: int


def back_up(database: Path, target: Path, *, overwrite: bool = False) -> Copied:
    """Safe while a gateway writes. `target` appears only once it is verified and synced."""
    target = target.absolute()
    with explained(target), ExitStack() as held:
        require_file(database)
        _require_copyable(database, target)
        _require_apart(database, target)
        if not target.parent.is_dir():
            raise InvalidRequest(f"There is no folder {target.parent}. Create or mount it first.")
        if taken := [path for path in _parts(target) if os.path.lexists(path)]:
            if not overwrite:
                raise InvalidRequest(f"{taken[0]} exists. Choose another name, or add --force.")
            if beside(target, ".lock").exists():  # An erasure in a backup leaves one too.
                if target not in _registered(database):
                    raise InvalidRequest(f"{target} is a gateway's database. Name another file.")
                held.enter_context(claimed(target))
        _remember(database, target)  # First, since a backup that is killed leaves its draft.
        with _draft(database, target, [media_folder_of(database)]) as (draft, copied):
            _put_in_place(draft, target, aside=draft.with_name("replaced"))
    return copied


def restore(backup: Path, database: Path, clock: Clock | None = None) -> Restored:
    """Make `database` a copy of `backup`. What was there is kept beside it, unread."""
    now = (clock or Clock()).now()
    with explained(backup):
        if not backup.is_file():
            raise StoreError(f"There is no backup at {backup}. Name a file that `backup` wrote.")
        _require_copyable(backup, database)
        _require_apart(database, backup)
    # The copy that a migration takes has no media folder of its own.
    folders = [media_folder_of(backup), media_folder_of(database)]
    with claimed(database), explained(database):
        kept = _unused_name(database, now)
        with _draft(backup, database, folders) as (draft, copied):
            with closing(for_writing(draft)) as copy, copy:
                expired = copy.execute(_FAIL_EXPIRED, [now]).rowcount
                in_doubt = copy.execute(_EXPLAIN).rowcount
            _remember(database, backup)
            _put_in_place(draft, database, aside=kept)
    return Restored(copied, str(kept) if kept.exists() else None, in_doubt, expired)


def known_copies(database: Path) -> list[Path]:
    """The whole copies: backups, what was set aside or rescued, and the copies of those.

    Each is named by its database file, though only its log or its attachments may be left.
    """
    found, unread = {database}, [database]
    while unread:
        source = unread.pop()
        set_aside = _files_named(source, r"\.(before|replaced|rescued)-\d+(T\d+Z(-\d+)?)?")
        new = {*_registered(source), *set_aside} - found
        found |= new
        unread += new
    return sorted(found - {database})


def unfinished_copies(database: Path) -> list[Path]:
    """The drafts of backups, restores, upgrades and imports that were killed, or are running."""
    owners = [database, *known_copies(database)]
    return sorted({draft for each in owners for draft in _files_named(each, r"\..+\.part")})


def remains_of(copy: Path) -> list[Path]:
    """What holds data though the database file of a copy is gone."""
    wal, media = beside(copy, "-wal"), media_folder_of(copy)
    return list(compress((wal, media), (has_content(wal), any(media.glob("*")))))


def _files_named(database: Path, suffix: str) -> set[Path]:
    """The starts of the names beside it that match its own and then the pattern `suffix`."""
    return {
        file.with_name(found[0])
        for path in (database, database.resolve())
        for file in path.parent.glob("*")
        if (found := re.match(re.escape(path.name) + suffix, file.name))
    }


def _registered(database: Path) -> set[Path]:
    found: set[Path] = set()
    with suppress(OSError):
        for line in _register(database).read_text().splitlines():
            with suppress(ValueError):  # a line that a crash cut short
                found.add(Path(json.loads(line)))
    return found


def _register(database: Path) -> Path:
    return database.with_name(f"{database.name}.backups")


def _remember(database: Path, backup: Path) -> None:
    """So that an erasure can name the backup."""
    if (backup := backup.absolute()) in _registered(database):
        return
    try:
        descriptor = os.open(_register(database), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "w") as register:
            register.write(json.dumps(str(backup)) + "\n")
    except OSError as error:  # A full or read-only disk is when a backup matters most.
        log.warning("An erasure will not know of %s: %s", backup, error)


def _require_copyable(source: Path, target: Path) -> None:
    with explained(source), closing(read_only(source)) as database:
        if revision_of(database, source) is None:
            raise StoreError(f"{source} is empty. Nothing was changed.")
    if target.exists() and not target.is_file():
        raise InvalidRequest(f"{target} is a folder, a device or a pipe, not a file. Name a file.")


def _require_apart(database: Path, backup: Path) -> None:
    own = [*_parts(database), _register(database), beside(database, ".reserve")]
    own += [Path(f"{database}.{suffix}") for suffix in ("lock", "token", "address")]
    if any(backup.resolve().is_relative_to(path.resolve()) for path in own):
        raise InvalidRequest(f"{backup} is part of the database itself. Name another file.")


def _parts(database: Path) -> list[Path]:
    """All that belongs to a database, itself last."""
    logs = (beside(database, suffix) for suffix in _LOGS)
    return [*logs, media_folder_of(database), database.resolve()]


def _unused_name(database: Path, now: Millis) -> Path:
    stem = beside(database, f".replaced-{datetime.fromtimestamp(now / SECOND, UTC):%Y%m%dT%H%M%SZ}")
    names = (Path(f"{stem}-{number}" if number else stem) for number in count())
    return next(name for name in names if not any(map(os.path.lexists, _parts(name))))


@contextmanager
def _draft(source: Path, target: Path, folders: Sequence[Path]) -> Iterator[tuple[Path, Copied]]:
    """A verified copy with its attachments, in a private folder on the disk of `target`."""
    parent = target.resolve().parent
    with tempfile.TemporaryDirectory(".part", f"{target.resolve().name}.", parent) as folder:
        draft = Path(folder, "draft")
        try:
            copy_database(source, draft)
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot copy {source} to {parent}: {error}. Nothing was changed."
            ) from error
        with closing(for_writing(draft)) as database, database:
            database.execute(_DOUBT)
            names = sorted({use.name for use in file_uses(database)})
        missing = [name for name in names if not _copy_file(name, folders, media_folder_of(draft))]
        if len(missing) < len(names):
            sync_folder(media_folder_of(draft))
        yield draft, Copied(str(target), draft.stat().st_size, len(names) - len(missing), missing)


def _copy_file(name: str, sources: Sequence[Path], folder: Path) -> bool:
    """From the first source where the content still matches the hash in its name."""
    for source in sources:
        if is_whole(source / name):
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / name).touch(0o600)
            with shutil.copyfile(source / name, folder / name).open("rb") as file:
                os.fsync(file.fileno())
            return True
    return False


def _put_in_place(draft: Path, target: Path, *, aside: Path) -> None:
    """The old logs go with the old database: SQLite would replay them into the new one."""
    moves = [
        *zip(_parts(target), _parts(aside), strict=True),
        *zip(_parts(draft), _parts(target), strict=True),
    ]
    done: list[tuple[Path, Path]] = []
    try:
        for old, new in moves:
            if os.path.lexists(old):  # The media folder of a linked database is on another disk.
                done.append((Path(shutil.move(old, new)), old))
    except BaseException:
        for new, old in reversed(done):
            shutil.move(new, old)
        raise
    sync_folder(target.resolve().parent)
