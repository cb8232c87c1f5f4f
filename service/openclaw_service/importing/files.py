"""Reading OpenClaw's JSON, zstd and SQLite files without leaving a trace in its folder."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from openclaw_store.errors import InvalidRequest

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd


def dig(value: object, *path: str) -> Any:
    """What is at that path in parsed JSON, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def table_in(value: object, *path: str) -> dict[str, Any]:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def text_in(value: object, *path: str) -> str:
    """An id or a setting, which may be written as a number. Empty if there is none."""
    found = dig(value, *path)
    return str(found) if type(found) in (str, int) else ""


def parsed(text: str | bytes | None) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text or "null")
    return None


def read_json(path: Path) -> object:
    if not path.is_file():
        return None
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(
            f"{path} is not valid JSON ({error}). Nothing was imported. "
            "Repair it, or restore it from a backup."
        ) from None


@contextmanager
def copy_of(path: Path, database: Path) -> Iterator[sqlite3.Connection]:
    """A private copy, since even a read-only connection writes beside a file that has a WAL.

    It is kept beside our `database`, where an erasure finds it if the import is killed.
    """
    parts = [path, path.with_name(f"{path.name}-wal")]
    folder = database.parent if database.parent.is_dir() else None
    with TemporaryDirectory(".part", f"{database.name}.import-", folder) as scratch:
        before = _versions(parts)
        for part in before:
            shutil.copyfile(part, Path(scratch, part.name))
        if _versions(parts) != before:
            raise InvalidRequest(f"{path} changed while it was read. Stop OpenClaw first.")
        with closing(sqlite3.connect(Path(scratch, path.name))) as copy:
            copy.row_factory = sqlite3.Row
            yield copy


def rows_of(
    database: sqlite3.Connection, table: str, clause: str = "", *values: object
) -> Iterator[dict[str, Any]]:
    """Whole rows, since columns come and go between releases. None, if it lacks the table."""
    try:
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            yield from map(dict, database.execute(f"SELECT * FROM {table} {clause}", values))
    except sqlite3.DatabaseError as error:
        raise InvalidRequest(
            f"OpenClaw's table {table} cannot be read ({error}). Nothing was imported. "
            "Run `openclaw doctor --fix`, or restore the folder from a backup."
        ) from None


def _versions(paths: list[Path]) -> dict[Path, tuple[int, int]]:
    stats = {path: path.stat() for path in paths if path.exists()}
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}
