"""Running a query that somebody typed.

It runs in a process of its own. SQLite's memory limit is per process, so in ours it would starve
the writer too; and one call of a function such as `instr` can take minutes, uninterruptibly.
"""

import json
import math
import os
import re
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path
from typing import cast

from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.reading.rows import Answer
from openclaw_store.reading.snapshot import snapshot

MAX_MEMORY_BYTES = 128_000_000
MAX_RESULT_BYTES = 64_000_000
CELL_BYTES = 32

_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"),
    *("foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"),
    *("page_count", "freelist_count", "data_version", "compile_options", "function_list"),
}
_SETTINGS = {"journal_mode", "page_size", "user_version", "schema_version", "encoding"}
"""Pragmas that read when they are given no value."""
_READ_ONLY = "Queries here can only read: no writing, ATTACH, VACUUM or PRAGMA that changes things."

_TIME = r"""(?:\w+\.)?"?(?:at|\w+_(?:at|since|until)|scheduled_for)\b"?"""
_OTHER_FORM = (
    r"(?:(?:datetime|unixepoch|julianday)\s*\(|strftime\s*\(\s*'(?:%s'|%Y-%m-%d |%F )"
    r"|current_timestamp\b|'\d{4}-\d\d-\d\d \d)"
)
_COMPARED = r"\s*(?:[<>=]=?|\b(?:not\s+)?between\b)\s*"
_MISMATCH = (
    rf"(?<![\w.]){_TIME}{_COMPARED}\(?{_OTHER_FORM}"
    rf"|{_OTHER_FORM}[^()<>=]{{0,80}}\)?{_COMPARED}{_TIME}"
)
_WRONG_TIMES = (
    "These rows may be wrong: the views' times are text such as 2027-01-31T17:00:00.000Z, and "
    "this compares one with a time in another form. Convert both sides, as in "
    "datetime(received_at) > datetime('now', '-1 hour')."
)


def ask(path: Path, query: str, seconds: float, limit: int) -> Answer:
    if not (0 < seconds <= 86_400 and limit > 0):
        raise InvalidRequest(
            "The time limit must be above 0 and up to a day, the row limit above 0."
        )
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        input=json.dumps([str(path), query, seconds, limit]).encode(),
        capture_output=True,
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])},
    )
    if child.returncode == -signal.SIGALRM:
        raise InvalidRequest(f"The query ran past its limit of {seconds:g} s. Narrow it down.")
    if child.returncode:
        raise StoreError(f"The query's process ended with status {child.returncode}.")
    match json.loads(child.stdout):
        case ["refused", why]:
            raise InvalidRequest(why)
        case ["unreadable", why]:
            raise StoreError(why)
        case answer:
            return cast(Answer, answer)


def _serve() -> None:
    path, query, seconds, limit = json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    reply: object
    try:
        with snapshot(Path(path)) as database:
            reply = _answer(database, query, limit)
    except InvalidRequest as error:
        reply = ["refused", str(error)]
    except StoreError as error:
        reply = ["unreadable", str(error)]
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.stdout.write(json.dumps(reply))


def _answer(database: sqlite3.Connection, query: str, limit: int) -> Answer:
    database.rollback()  # Inside a transaction, SQLite would refuse VACUUM for the wrong reason.
    database.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}")
    database.execute("PRAGMA query_only = 1")
    database.set_authorizer(_authorize)
    database.text_factory = lambda raw: raw.decode(errors="replace")
    try:
        answer = _collect(database.execute(query), limit)
    except MemoryError:
        raise InvalidRequest(
            f"The query needs over {MAX_MEMORY_BYTES:,} bytes of memory."
        ) from None
    except (sqlite3.Error, ValueError) as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_AUTH | sqlite3.SQLITE_READONLY:
                raise InvalidRequest(_READ_ONLY) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_IOERR:
                raise
        raise InvalidRequest(f"The query failed: {error}{_hint(database, str(error))}") from None
    if re.search(_MISMATCH, query, re.IGNORECASE):
        answer["warning"] = _WRONG_TIMES
    return answer


def _collect(cursor: sqlite3.Cursor, limit: int) -> Answer:
    if cursor.description is None:
        raise InvalidRequest("That is no query. Try: SELECT * FROM v_sessions")
    answer = Answer(columns=[column[0] for column in cursor.description], rows=[], truncated=False)
    size = 0
    for row in cursor:
        if len(answer["rows"]) == limit:
            answer["truncated"] = True
            break
        size += sum(CELL_BYTES + (len(v) if isinstance(v, str | bytes) else 0) for v in row)
        if size > MAX_RESULT_BYTES:
            raise InvalidRequest(f"The result is over {MAX_RESULT_BYTES:,} bytes. Ask for less.")
        answer["rows"].append([_for_json(value) for value in row])
    return answer


def _for_json(value: str | float | bytes | None) -> str | float | None:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    """Writes need no rule here: the connection is read-only."""
    match action:
        case sqlite3.SQLITE_PRAGMA:
            name = (first or "").lower()
            allowed = name in _READING_PRAGMAS or (name in _SETTINGS and second is None)
        case sqlite3.SQLITE_FUNCTION:
            allowed = second not in ("load_extension", "fts3_tokenizer")
        case _:
            allowed = action != sqlite3.SQLITE_ATTACH
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _hint(database: sqlite3.Connection, error: str) -> str:
    if not error.startswith("no such table"):
        return ""
    views = database.execute("SELECT name FROM sqlite_master WHERE type = 'view' ORDER BY name")
    return f". The views are {', '.join(name for (name,) in views)}."
