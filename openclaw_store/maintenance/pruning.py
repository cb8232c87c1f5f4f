"""Retention: deleting old rows in short turns on the writer, between which messages flow."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from sqlalchemy import ClauseElement, ColumnElement, Table, case, exists, func, null, select, text
from sqlalchemy.dialects import sqlite

from openclaw_store.clock import DAY, Millis
from openclaw_store.config.operations import Retention
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import Rewrite, rewrite, run_exclusively, upkeep_lock
from openclaw_store.maintenance.attachments import sweep
from openclaw_store.store.conditions import IS_ERASED, IS_OPEN
from openclaw_store.store.connection import Connection
from openclaw_store.store.files import explained, read_only
from openclaw_store.store.search_index import BATCH_CHARACTERS, unindex
from openclaw_store.store.tables import (
    approvals,
    messages,
    model_calls,
    outbox,
    runs,
    schedules,
    transcript,
    transitions,
)

log = logging.getLogger(__name__)

T = TypeVar("T")

BATCH = 100
PROMPTS_A_BATCH = 20

_PROMPTS_USED = """
SELECT system_hash FROM model_calls WHERE id > ?1
EXCEPT SELECT tools_hash FROM model_calls WHERE id > ?1
"""
_LONG_COLUMNS = ("content", "text", "quoted")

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


async def prune(
    engine: Engine,
    database: Path,
    retention: Retention,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Pruned:
    clock, counts = engine.clock, dict[str, int]()
    async with upkeep_lock(engine):
        if not dry_run:
            await run_exclusively(engine, Connection.make_room)
        for table, too_old in _rules(retention, clock.now(), engine.policies.dedupe.ttl_ms):
            pruner = _TablePruner(engine, table, too_old, dry_run)
            while await pruner.batch():
                if progress:
                    progress(table.name, pruner.count)
            counts[table.name] = pruner.count
        with explained(database):
            if not dry_run:
                await delete_unused_prompts(engine, database)
            files, _ = await in_thread(engine, lambda: sweep(database, dry_run=dry_run))
    return Pruned(**counts, attachments=len(files))


async def in_thread(engine: Engine, work: Callable[[], T]) -> T:
    async with engine.clock.busy():
        return await asyncio.to_thread(work)


async def delete_unused_prompts(engine: Engine, database: Path) -> None:
    """The system prompts and tool lists that no model call refers to any more."""

    def find() -> tuple[int, list[int]]:
        with closing(read_only(database)) as reader:
            [(last_call,)] = reader.execute("SELECT coalesce(max(id), 0) FROM model_calls")
            unused = reader.execute(f"SELECT hash FROM prompts EXCEPT {_PROMPTS_USED}", [0])
            return last_call, [hash for (hash,) in unused]

    async def delete(hashes: list[int], change: Rewrite) -> None:
        await change.connection.rows(
            "DELETE FROM prompts WHERE hash IN "
            f"(SELECT value FROM json_each(?2) EXCEPT {_PROMPTS_USED})",
            *(last_call, json.dumps(hashes)),
        )

    last_call, unused = await in_thread(engine, find)
    for start in range(0, len(unused), PROMPTS_A_BATCH):
        await rewrite(engine, (), partial(delete, unused[start : start + PROMPTS_A_BATCH]))


def _rules(
    retention: Retention, now: Millis, dedupe_ttl: Millis
) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """Each table that has a limit, and which of its rows are past it."""

    def cutoff(days: int | None) -> Millis:
        return max(0, now - days * DAY) if days else 0

    of_entries = cutoff(retention.transcripts_days)
    if of_messages := min(cutoff(retention.messages_days), max(0, now - dedupe_ttl)):
        settled = text(f"NOT ({IS_OPEN} OR {IS_ERASED})")
        # Only its row says whose line of an overflow summary it is, which an erasure must know.
        traceless = (messages.c.status != "summarized") | (messages.c.received_at < of_entries)
        yield messages, (messages.c.received_at < of_messages) & traceless & settled
        last_used = func.coalesce(schedules.c.last_at, schedules.c.created_at)
        yield schedules, (schedules.c.status != "active") & (last_used < of_messages)
    if of_replies := cutoff(retention.outbox_days):
        done = (outbox.c.status != "pending") & ~outbox.c.in_flight
        yield outbox, (outbox.c.created_at < of_replies) & done
    if of_entries:
        recent = func.coalesce(runs.c.ended_at, now) >= of_entries
        in_recent_run = exists().where(runs.c.id == transcript.c.run_id, recent)
        yield transcript, (transcript.c.created_at < of_entries) & ~in_recent_run
        yield model_calls, model_calls.c.started_at < of_entries
        yield approvals, (approvals.c.status != "pending") & (approvals.c.requested_at < of_entries)
    if of_runs := min(of_messages, of_entries):
        sending = exists().where(outbox.c.run_id == runs.c.id, outbox.c.status == "pending")
        yield runs, (runs.c.ended_at < of_runs) & ~sending
    if of_transitions := cutoff(retention.transitions_days):
        yield transitions, transitions.c.at < of_transitions


class _Row(NamedTuple):
    id: int
    session_key: str
    weight: int
    """About how many characters it holds, or 0 if it is not too old."""


@dataclass(slots=True)
class _TablePruner:
    """Goes through a table by id. Imported rows are old but have new ids, so it reads them all."""

    engine: Engine
    table: Table
    too_old: ColumnElement[bool]
    dry_run: bool
    after: int = 0
    count: int = 0
    stopped_in: set[str] = field(default_factory=set)
    """The sessions whose log of states keeps a row, and so all later ones, whatever their times."""

    async def batch(self) -> bool:
        """False at the table's end."""
        table = self.table
        size = sum(func.length(table.c[name]) for name in _LONG_COLUMNS if name in table.c)
        weight = case((self.too_old, 1 + func.coalesce(size, 0)), else_=0)
        page = select(table.c.id, table.c.get("session_key", null()), weight)
        page = page.where(table.c.id > self.after).order_by(table.c.id).limit(BATCH)
        query = _as_sql(page)
        rows = await run_exclusively(
            self.engine, lambda db: db.call(lambda database: _first_rows(database, query))
        )
        if not rows:
            return False
        old = list(self._old(rows))
        ids = [row.id for row in old]
        if ids and not self.dry_run:
            held = {row.session_key for row in old if table is transcript}
            ids = await rewrite(self.engine, held, lambda change: self._delete(change, ids))
        self.after, self.count = rows[-1].id, self.count + len(ids)
        return True

    def _old(self, rows: Sequence[_Row]) -> Iterator[_Row]:
        for row in rows:
            if row.weight and row.session_key not in self.stopped_in:
                yield row
            elif self.table is transitions:
                self.stopped_in.add(row.session_key)

    async def _delete(self, change: Rewrite, ids: list[int]) -> list[int]:
        table, connection = self.table, change.connection
        delete = table.delete().where(self.too_old)  # A row may have been put to use since.
        if table is transcript:
            ids, delete = await _whole_runs(connection, ids), table.delete()
            await unindex(connection, ids)
        await connection.rows(_as_sql(delete.where(table.c.id.in_(ids))))
        return ids


def _first_rows(database: sqlite3.Connection, query: str) -> list[_Row]:
    """As many as can be deleted in one short turn."""
    rows, weight = [], 0
    with closing(database.execute(query)) as found:
        for row in map(_Row._make, found):
            rows.append(row)
            if (weight := weight + row.weight) >= BATCH_CHARACTERS:
                break
    return rows


async def _whole_runs(connection: Connection, ids: list[int]) -> list[int]:
    """With the rest of their runs, so that no commit parts a tool call from its result."""
    id, run_id = transcript.c.id, transcript.c.run_id
    of_their_runs = run_id.in_(select(run_id).where(id.in_(ids)).correlate(None))
    found = await connection.rows(_as_sql(select(id).where(id.in_(ids) | of_their_runs)))
    return [number for (number,) in found]


def _as_sql(statement: ClauseElement) -> str:
    return str(statement.compile(dialect=sqlite.dialect(), compile_kwargs={"literal_binds": True}))
