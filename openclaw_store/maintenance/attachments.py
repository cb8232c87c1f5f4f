"""Which stored files the rows still name, and removing those that none does."""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from openclaw_store.clock import DAY, HOUR, SECOND
from openclaw_store.store.files import media_folder_of, read_only
from openclaw_store.store.media import STORED_NAME

UPLOAD_GRACE = DAY
"""A file is stored before the row that names it, so a young one is never taken for unused."""
DRAFT_GRACE = HOUR
"""A `.part` file that has not grown for this long was left by a crash."""

# A local client's attachment is in the folder already, and its reference is the file's name.
_USES = """
SELECT 'transcript', t.id, json_extract(value, '$.file') FROM transcript t, json_each(media)
    WHERE media IS NOT NULL AND {0}
UNION ALL SELECT 'transcript', t.id, json_extract(value, '$[2].ref')
    FROM transcript t, json_each(downloads)
    WHERE downloads IS NOT NULL AND json_extract(value, '$[0]') = 'local' AND {0}
UNION ALL SELECT 'outbox', id, json_extract(media, '$.file') FROM outbox t
    WHERE media IS NOT NULL AND {0}
UNION ALL SELECT 'messages', t.id, value FROM messages t, json_tree(payload)
    WHERE channel = 'local' AND key = 'ref' AND {0}
"""


class FileUse(NamedTuple):
    """A row that names a stored file."""

    table: str
    id: int
    name: str


def file_uses(database: sqlite3.Connection, where: str = "1", *values: object) -> Iterator[FileUse]:
    """Those of the rows `t` that match. A client chose some names, which may be no file of ours."""
    for table, number, path in database.execute(_USES.format(where), values):
        if STORED_NAME.fullmatch(name := Path(str(path)).name):
            yield FileUse(table, number, name)


def is_whole(file: Path) -> bool:
    """Whether it is there, with the content that its name is the hash of."""
    with suppress(FileNotFoundError), file.open("rb") as stream:
        return file.name.startswith(hashlib.file_digest(stream, "sha256").hexdigest())
    return False


def sweep(database: Path, *, dry_run: bool) -> tuple[list[Path], list[Path]]:
    """Remove the files that no row names. Returns those, and the ones too young to remove."""
    with closing(read_only(database)) as connection:
        in_use = {use.name for use in file_uses(connection)}
    removed, young = list[Path](), list[Path]()
    now = time.time()  # the file system's clock, not the gateway's
    for file in media_folder_of(database).glob("*"):
        with suppress(FileNotFoundError):
            if file.name not in in_use and file.is_file():
                grace = DRAFT_GRACE if file.suffix == ".part" else UPLOAD_GRACE
                is_old = file.stat().st_mtime < now - grace / SECOND
                (removed if is_old else young).append(file)
                if is_old and not dry_run:
                    file.unlink()
    return removed, young
