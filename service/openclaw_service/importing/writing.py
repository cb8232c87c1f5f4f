"""Putting what was staged into the database, in one transaction."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from openclaw_service.importing.staging import Staging, Tier
from openclaw_store.clock import Millis
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.ids import Ids
from openclaw_store.store.changes import Changes, Record
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_last_ids
from openclaw_store.store.rows import ENTRIES, SESSIONS
from openclaw_store.store.search_index import unindex
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.session import Session, Spending, agent_in
from openclaw_store.values.transcript import Entry, Usage

BATCH_ROWS = 500
BATCH_CHARACTERS = 2_000_000

_REMEMBER = "INSERT OR IGNORE INTO imported VALUES (?)"
_SESSION = f"{SESSIONS.select} WHERE key = ?"
_CURRENT_ROWS = f"""
{ENTRIES.select}
WHERE session_key = ? AND id > ? AND (session_id = ? OR id >= ?)
ORDER BY id LIMIT {BATCH_ROWS}
"""
_RESTAGED_POSITIONS = -(2**62)
"""Below those of any transcript, so that of two turns at one instant ours comes first."""


async def write(database: Path, staging: Staging, now: Millis, tick: Callable[[], None]) -> None:
    """The caller has claimed the database. `tick` is called for each entry."""
    async with Connection.open(database) as connection:
        ids = Ids(await load_last_ids(connection), Random())
        writer = _SessionWriter(connection, staging, ids, now, tick)
        async with connection.transaction():
            for session in staging.sessions():
                await writer.write_session(session.key, has_entries=session.entries > 0)
            await writer.write(
                Pairing(*approval[:3], None, None, now, now) for approval in staging.approvals
            )
            await writer.write(
                each._replace(id=ids.next("schedules")) for each in staging.schedules
            )
            await connection.write(_REMEMBER, staging.fingerprints())


@dataclass(slots=True)
class _SessionWriter:
    _connection: Connection
    _staging: Staging
    _ids: Ids
    _now: Millis
    _tick: Callable[[], None]

    async def write_session(self, key: str, *, has_entries: bool) -> None:
        found = await self._connection.rows(_SESSION, key)
        now, session_id = self._now, self._ids.session_id()
        new = Session(key, agent_in(key), session_id, now, "idle", now, now)
        session = SESSIONS.decode(found[0]) if found else new
        overrides = session.overrides.over(self._staging.overrides.get(key, NO_OVERRIDES))
        session = session._replace(overrides=overrides)
        if found and has_entries:
            await self._restage(session)
        await self.write(self._records(session, is_new=not found) if has_entries else [session])

    async def write(self, records: Iterable[Record]) -> None:
        changes, size = Changes(), 0
        for record in records:
            changes.add(record)
            text = record.content if isinstance(record, Entry) else ""
            size += len(text) + BATCH_CHARACTERS // BATCH_ROWS
            if size >= BATCH_CHARACTERS:
                await changes.write(self._connection)
                changes, size = Changes(), 0
        await changes.write(self._connection)

    async def _restage(self, session: Session) -> None:
        """Move the session's own turns to the staging area, to be written again in their place.

        A context is the rows from one id on, so older turns cannot simply be appended.
        """
        last = turn_at = summary = 0
        current = (session.session_id, session.context_from)
        while rows := await self._connection.rows(_CURRENT_ROWS, session.key, last, *current):
            entries = [*map(ENTRIES.decode, rows)]
            for entry in entries:
                last, position = entry.id, _RESTAGED_POSITIONS + entry.id
                if entry.role == "user" or not turn_at:
                    turn_at = max(turn_at, entry.created_at)
                if entry.role == "summary":
                    self._staging.demote(summary, summary + 1, Tier.SUMMARIZED)
                    summary = position
                tier = Tier.IN_CONTEXT if entry.id >= session.context_from else Tier.SUMMARIZED
                self._staging.add(position, entry, session.key, tier, turn_at, spent=False)
            await unindex(self._connection, (entry.id for entry in entries))
            await self._connection.write(
                "DELETE FROM transcript WHERE id = ?", [(entry.id,) for entry in entries]
            )

    def _records(self, session: Session, *, is_new: bool) -> Iterator[Record]:
        yield session  # Entries refer to it.
        totals = _SessionTotals()
        for entry, tier, spent in self._staging.entries(session.key):
            if not entry.id:
                self._tick()
            entry = entry._replace(id=self._ids.next("transcript"))
            if tier > Tier.ARCHIVED:
                entry = entry._replace(session_id=session.session_id)
            totals.note(entry, tier, spent)
            yield entry
            if entry.usage and spent:
                model = entry.model or "unknown"
                yield Spending(entry.created_at, session.agent_id, session.key, model, entry.usage)
        if len(totals.summaries) > 1:  # The model is given only the latest.
            joined = "\n\n".join(summary.content for summary in totals.summaries)
            yield totals.summaries[-1]._replace(
                id=self._ids.next("transcript"), content=joined, usage=None, run_id=None
            )
        yield totals.applied_to(session, self._ids.upcoming("transcript"), is_new)


class _SessionTotals:
    """What a session's row says about its entries."""

    def __init__(self) -> None:
        self.summaries: list[Entry] = []
        self._context_from = self._compactions = self._latest = 0
        self._started_at: Millis | None = None
        self._last_user_at: Millis | None = None
        self._added = self._last_turn = Usage()

    def note(self, entry: Entry, tier: Tier, spent: bool) -> None:
        self._latest = max(self._latest, entry.created_at)
        if tier == Tier.ARCHIVED:
            return
        self._started_at = min(self._started_at or entry.created_at, entry.created_at)
        self._compactions += entry.role == "summary"
        if entry.role == "user":
            self._last_user_at, self._last_turn = entry.created_at, Usage()
        if entry.usage:
            self._last_turn = self._last_turn.plus(entry.usage)
            self._added = self._added.plus(entry.usage) if spent else self._added
        if tier == Tier.IN_CONTEXT:
            self._context_from = self._context_from or entry.id
            if entry.role == "summary":
                self.summaries.append(entry)

    def applied_to(self, session: Session, next_id: int, is_new: bool) -> Session:
        if is_new:
            started_at = self._started_at or self._latest
            session = session._replace(
                started_at=started_at, state_since=self._latest, updated_at=0
            )
        return session._replace(
            updated_at=max(session.updated_at, self._latest),
            last_user_at=max(session.last_user_at or 0, self._last_user_at or 0) or None,
            context_from=self._context_from or next_id,
            compactions=self._compactions,
            last_usage=self._last_turn,
            total_usage=session.total_usage.plus(self._added),
        )
