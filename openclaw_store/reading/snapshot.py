"""A short read-only look at a database file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.store.files import explained, read_only
from openclaw_store.store.schema import REVISIONS, revision_of


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that sees one moment. Kept open, it would hold up the gateway's checkpoints."""
    with explained(path):
        require_file(path)
        with closing(read_only(path, immutable=_is_sealed(path.resolve()))) as database:
            database.execute("BEGIN")
            if (revision := revision_of(database, path)) != REVISIONS[-1]:
                what = "has an older schema" if revision else "is empty"
                raise StoreError(f"{path} {what}. Run `openclaw-store serve` on it once.")
            yield database


def require_file(path: Path) -> None:
    if not path.is_file():
        raise StoreError(
            f"There is no database at {path}. Name one with --db, "
            "or create it with `openclaw-store serve`."
        )


def select(database: sqlite3.Connection, query: str, *parameters: object) -> list[Any]:
    """The rows as dicts."""
    return list(each_row(database, query, *parameters))


def each_row(database: sqlite3.Connection, query: str, *parameters: object) -> Iterator[Any]:
    try:
        cursor = database.execute(query, parameters)
    except (OverflowError, UnicodeEncodeError) as error:
        raise InvalidRequest(f"Nothing can be stored under such an id or name: {error}.") from None
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


def _is_sealed(path: Path) -> bool:
    """In a read-only folder SQLite cannot make the log that it locks by. No log means no writer."""
    return not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
