"""Retention: deleting old rows in short turns on the writer, between which messages flow."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Table, exists, func, select, text

from openclaw_store.clock import DAY, HOUR, MINUTE, Millis
from openclaw_store.config.operations import Retention
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import rewrite, run_exclusively
from openclaw_store.errors import StoreError
from openclaw_store.maintenance.attachments import sweep
from openclaw_store.store.connection import Connection
from openclaw_store.store.schema import explained
from openclaw_store.store.search_index import unindex
from openclaw_store.store.tables import (
    IS_ERASED,
    IS_OPEN,
    messages,
    outbox,
    runs,
    transcript,
    transitions,
)

log = logging.getLogger(__name__)

BATCH = 250
FIRST_ROUND_AFTER = MINUTE
BETWEEN_ROUNDS = 6 * HOUR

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


async def prune(
    engine: Engine,
    database: Path,
    retention: Retention,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Pruned:
    clock, counts = engine.clock, dict[str, int]()
    for table, too_old in _rules(retention, clock.now(), engine.policies.dedupe.ttl_ms):
        walk = _Walk(engine, table, too_old, dry_run)
        while await walk.batch():
            if progress:
                progress(table.name, walk.count)
        counts[table.name] = walk.count
    with explained(database):
        async with clock.busy():
            files = await asyncio.to_thread(sweep, database, dry_run=dry_run)
    return Pruned(**counts, attachments=files)


async def keep_pruning(engine: Engine, database: Path) -> None:
    """Apply the config's retention now and then. Rows grow old in an idle gateway too."""
    await engine.clock.sleep(FIRST_ROUND_AFTER)
    while True:
        retention = engine.policies.config.retention
        if any(retention.model_dump().values()):
            try:
                log.debug("Retention: %s", await prune(engine, database, retention))
            except StoreError as error:
                log.warning("Retention is put off until its next round: %s", error)
        await engine.clock.sleep(BETWEEN_ROUNDS)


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
    if of_replies := cutoff(retention.outbox_days):
        done = (outbox.c.status != "pending") & ~outbox.c.in_flight
        yield outbox, (outbox.c.created_at < of_replies) & done
    if of_entries:
        recent = func.coalesce(runs.c.ended_at, now) >= of_entries
        in_recent_run = exists().where(runs.c.id == transcript.c.run_id, recent)
        yield transcript, (transcript.c.created_at < of_entries) & ~in_recent_run
    if of_runs := min(of_messages, of_entries):
        sending = exists().where(outbox.c.run_id == runs.c.id, outbox.c.status == "pending")
        yield runs, (runs.c.ended_at < of_runs) & ~sending
    if of_transitions := cutoff(retention.transitions_days):
        yield transitions, transitions.c.at < of_transitions


@dataclass(slots=True)
class _Walk:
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
        page = select(table.c.id, table.c.session_key, self.too_old).where(table.c.id > self.after)
        page = page.order_by(table.c.id).limit(BATCH)
        rows = (await run_exclusively(self.engine, lambda db: db.core.execute(page))).all()
        if not rows:
            return False
        if (old := list(self._old(rows))) and not self.dry_run:
            old = await rewrite(self.engine, lambda change: self._delete(change.connection, old))
        self.after, self.count = rows[-1].id, self.count + len(old)
        return True

    def _old(self, rows: Sequence[Any]) -> Iterator[Any]:
        for row in rows:
            if row[2] and row.session_key not in self.stopped_in:
                yield row
            elif self.table is transitions:
                self.stopped_in.add(row.session_key)

    async def _delete(self, connection: Connection, rows: list[Any]) -> list[Any]:
        if self.table is transcript:
            rows = await _whole_runs(connection, rows)
            await unindex(connection, (row.id for row in rows))
        listed = self.table.c.id.in_([row.id for row in rows])
        await connection.core.execute(
            self.table.delete().where(listed, self.too_old | (self.table is transcript))
        )
        return rows


async def _whole_runs(connection: Connection, entries: Sequence[Any]) -> list[Any]:
    """With the rest of their runs, so that no commit parts a tool call from its result."""
    id, run_id = transcript.c.id, transcript.c.run_id
    given = id.in_([entry.id for entry in entries])
    of_their_runs = run_id.in_(select(run_id).where(given).correlate(None))
    found = select(id, transcript.c.session_key).where(given | of_their_runs)
    return list(await connection.core.execute(found))
