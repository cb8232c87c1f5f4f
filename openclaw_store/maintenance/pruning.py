"""Retention: deleting old rows in short turns on the writer, between which messages flow."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from openclaw_store.clock import DAY, Millis
from openclaw_store.config.operations import Retention
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import (
    Rewrite,
    in_thread,
    rewrite,
    run_exclusively,
    upkeep_lock,
)
from openclaw_store.maintenance.attachments import sweep
from openclaw_store.maintenance.removals import in_batches
from openclaw_store.reading.snapshot import snapshot
from openclaw_store.store.conditions import IS_ERASED, IS_OPEN, LISTED
from openclaw_store.store.connection import Connection
from openclaw_store.store.files import explained
from openclaw_store.store.search_index import unindex

BATCH = 1000
"""Rows that are looked at together. They are deleted in smaller batches."""
PROMPTS_A_BATCH = 20

_PROMPTS_USED = """
SELECT system_hash FROM model_calls WHERE id > ?1
EXCEPT SELECT tools_hash FROM model_calls WHERE id > ?1
"""
_DELETE_PROMPTS = f"""
DELETE FROM prompts WHERE hash IN (SELECT value FROM json_each(?2) EXCEPT {_PROMPTS_USED})
"""
# With the rest of their runs, so that no commit parts a tool call from its result.
_WHOLE_RUNS = f"""
WITH listed AS (SELECT id, run_id FROM transcript WHERE id {LISTED})
SELECT id FROM listed UNION SELECT id FROM transcript WHERE run_id IN (SELECT run_id FROM listed)
"""

Progress = Callable[[str, int], None]
"""Is told a table and how many of its rows have gone so far."""


@dataclass(frozen=True, slots=True)
class Pruned:
    """How many rows of each table, and how many files."""

    messages: int = 0
    outbox: int = 0
    transcript: int = 0
    runs: int = 0
    transitions: int = 0
    attachments: int = 0
    model_calls: int = 0
    approvals: int = 0
    schedules: int = 0


class _AgeLimit(NamedTuple):
    table: str
    too_old: str
    long_column: str = "''"


class _OldRow(NamedTuple):
    id: int
    session_key: str
    size: Any
    """About how many characters it holds; None if it is not too old."""


async def prune(
    engine: Engine,
    database: Path,
    retention: Retention,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Pruned:
    counts = dict[str, int]()
    async with upkeep_lock(engine):
        if not dry_run:
            await run_exclusively(engine, Connection.make_room)
        for limit in _limits(retention, engine.clock.now(), engine.policies.dedupe.ttl_ms):
            count = 0
            async for rows in _old_rows(engine, database, limit):
                held = {row.session_key for row in rows if limit.table == "transcript"}
                delete = partial(_delete, limit, [row.id for row in rows])
                count += len(rows) if dry_run else await rewrite(engine, held, delete)
                counts[limit.table] = count
                if progress:
                    progress(limit.table, count)
        if not dry_run:
            await delete_unused_prompts(engine, database)
        with explained(database):
            files, _ = await in_thread(engine, partial(sweep, database, dry_run=dry_run))
    return Pruned(**counts, attachments=len(files))


async def delete_unused_prompts(engine: Engine, database: Path) -> None:
    """The system prompts and tool lists that no model call refers to any more."""

    async def delete(hashes: list[int], change: Rewrite) -> None:
        await change.connection.rows(_DELETE_PROMPTS, last_call, json.dumps(hashes))

    [(last_call,)] = await _read(engine, database, "SELECT coalesce(max(id), 0) FROM model_calls")
    found = await _read(engine, database, f"SELECT hash FROM prompts EXCEPT {_PROMPTS_USED}", 0)
    unused = [hash for (hash,) in found]
    for start in range(0, len(unused), PROMPTS_A_BATCH):
        await rewrite(engine, (), partial(delete, unused[start : start + PROMPTS_A_BATCH]))


def _limits(retention: Retention, now: Millis, dedupe_ttl: Millis) -> Iterator[_AgeLimit]:
    """For each table that has a limit."""

    def cutoff(days: int | None) -> Millis:
        return max(0, now - days * DAY) if days else 0

    entries = cutoff(retention.transcripts_days)
    if messages := min(cutoff(retention.messages_days), max(0, now - dedupe_ttl)):
        # Only its row says whose line of an overflow summary it is, which an erasure must know.
        traceless = f"(status <> 'summarized' OR received_at < {entries})"
        settled = f"NOT ({IS_OPEN} OR {IS_ERASED})"
        yield _AgeLimit(
            "messages", f"received_at < {messages} AND {traceless} AND {settled}", "text"
        )
        ended = "status <> 'active'"
        yield _AgeLimit("schedules", f"coalesce(last_at, created_at) < {messages} AND {ended}")
    if replies := cutoff(retention.outbox_days):
        done = "status <> 'pending' AND NOT in_flight"
        yield _AgeLimit("outbox", f"created_at < {replies} AND {done}", "text")
    if entries:
        recent = f"SELECT 1 FROM runs WHERE id = run_id AND coalesce(ended_at, {now}) >= {entries}"
        yield _AgeLimit(
            "transcript", f"created_at < {entries} AND NOT EXISTS ({recent})", "content"
        )
        yield _AgeLimit("model_calls", f"started_at < {entries}", "quoted")
        yield _AgeLimit("approvals", f"requested_at < {entries} AND status <> 'pending'")
    if runs := min(messages, entries):
        sending = "SELECT 1 FROM outbox WHERE run_id = runs.id AND +status = 'pending'"
        yield _AgeLimit("runs", f"ended_at < {runs} AND NOT EXISTS ({sending})")
    if transitions := cutoff(retention.transitions_days):
        yield _AgeLimit("transitions", f"at < {transitions}")


async def _old_rows(
    engine: Engine, database: Path, limit: _AgeLimit
) -> AsyncIterator[list[_OldRow]]:
    """Imported rows are old but have new ids, so it goes through the whole table."""
    table, too_old, long_column = limit
    key = "NULL" if table == "model_calls" else "session_key"
    size = f"CASE WHEN {too_old} THEN coalesce(length({long_column}), 0) END"
    query = f"SELECT id, {key}, {size} FROM {table} WHERE id > ? ORDER BY id LIMIT {BATCH}"
    after, stopped_in = 0, set[str]()
    while page := await _read(engine, database, query, after):
        after, old = page[-1][0], []
        for row in map(_OldRow._make, page):
            if row.size is not None and row.session_key not in stopped_in:
                old.append(row)
            elif table == "transitions":  # A log that keeps a row keeps all later ones.
                stopped_in.add(row.session_key)
        for batch in in_batches(old):
            yield batch


async def _delete(limit: _AgeLimit, ids: list[int], change: Rewrite) -> int:
    connection, still_old = change.connection, limit.too_old  # It may have been put to use since.
    if limit.table == "transcript":
        ids, still_old = [id for (id,) in await connection.rows(_WHOLE_RUNS, json.dumps(ids))], "1"
        await unindex(connection, ids)
    delete = f"DELETE FROM {limit.table} WHERE id {LISTED} AND {still_old} RETURNING 1"
    return len(await connection.rows(delete, json.dumps(ids)))


async def _read(engine: Engine, database: Path, query: str, *values: object) -> list[Any]:
    def read() -> list[Any]:
        with snapshot(database) as reader:
            return reader.execute(query, values).fetchall()

    return await in_thread(engine, read)
