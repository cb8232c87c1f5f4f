"""What these tests look for in a state folder."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from openclaw_store.reading.invariants import violations
from openclaw_store.reading.snapshot import snapshot


def files_holding(word, database):
    """Searched in another process: closing a file in this one would drop SQLite's locks on it."""
    found = subprocess.run(
        ["grep", "-rlaiF", word, database.parent], capture_output=True, text=True
    )
    assert found.returncode in (0, 1), found.stderr
    return sorted(Path(line).name for line in found.stdout.splitlines())


def assert_sound(database):
    with snapshot(database) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        assert violations(connection) == []


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)
