"""Which stored files the rows still name, and removing those that none does."""

import time
from contextlib import closing
from pathlib import Path

from openclaw_store.clock import DAY, SECOND
from openclaw_store.store.media import STORED_NAME, media_folder_of
from openclaw_store.store.schema import read_only

UPLOAD_GRACE = DAY
"""A file is stored before the row that names it, so a young one is never taken for unused."""

# A local client's attachment is in the folder already, and its reference is the file's name.
FILES_IN_USE = """
SELECT json_extract(value, '$.file') FROM transcript, json_each(media) WHERE media IS NOT NULL
UNION SELECT json_extract(value, '$[2].ref') FROM transcript, json_each(downloads)
    WHERE downloads IS NOT NULL AND json_extract(value, '$[0]') = 'local'
UNION SELECT json_extract(media, '$.file') FROM outbox WHERE media IS NOT NULL
UNION SELECT json_extract(value, '$.ref') FROM messages, json_each(payload, '$.attachments')
    WHERE channel = 'local'
"""


def file_names(rows: list[tuple[str]]) -> set[str]:
    """The result of `FILES_IN_USE`. A client chose some of it, which may name no file of ours."""
    names = (Path(name).name for (name,) in rows)
    return {name for name in names if STORED_NAME.fullmatch(name)}


def files_in_use(database: Path) -> set[str]:
    with closing(read_only(database)) as connection:
        return file_names(connection.execute(FILES_IN_USE).fetchall())


def sweep(database: Path, *, dry_run: bool) -> int:
    """Remove the files that no row names, and count them."""
    in_use, removed = files_in_use(database), 0
    too_young = time.time() - UPLOAD_GRACE / SECOND  # the file system's clock, not the gateway's
    for file in media_folder_of(database).glob("*"):
        if file.name not in in_use and file.is_file() and file.stat().st_mtime < too_young:
            removed += 1
            if not dry_run:
                file.unlink(missing_ok=True)
    return removed
