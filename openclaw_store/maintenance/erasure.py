"""Erasing a person or a session: from the rows, the caches, the index, and the file's own bytes."""

import asyncio
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import Rewrite, rewrite, run_exclusively
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.machine.events import Erased
from openclaw_store.maintenance.attachments import FILES_IN_USE, file_names, sweep
from openclaw_store.maintenance.backups import known_copies
from openclaw_store.maintenance.person import SESSIONS_WITH_PERSON, Person, chat_of
from openclaw_store.maintenance.sifting import Findings, Sieve, everything_in
from openclaw_store.store.changes import Changes
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_sessions
from openclaw_store.store.media import media_folder_of
from openclaw_store.store.schema import explained, read_only
from openclaw_store.store.search_index import merge_index, unindex
from openclaw_store.store.tables import usage
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.session import ERASED, Session, agent_in
from openclaw_store.values.transcript import Entry

_LISTED = "IN (SELECT value FROM json_each(?))"

_SESSION_NAMED = """
SELECT key FROM sessions WHERE key = ?1
UNION SELECT session_key FROM messages WHERE session_key = ?1 AND sender_id IS NOT NULL
UNION SELECT session_key FROM outbox WHERE session_key = ?1 AND action <> 'delete'
"""
_THREADS = "SELECT key FROM sessions WHERE key LIKE '%:thread:%' OR key LIKE '%:topic:%'"
_SENDERS = """
SELECT lower(channel), sender_id FROM messages WHERE session_key = ?1 AND kind = 'chat'
    AND (sender_id IS NOT NULL OR text IS NOT NULL)
UNION SELECT coalesce(lower(channel), ?2), sender_id
    FROM transcript t LEFT JOIN runs r ON r.id = run_id
    WHERE t.session_key = ?1 AND role = 'user' AND sender_id IS NOT NULL
"""
# Rejected and dropped rows without text are capped, and these must stay for their dedupe keys.
_BLANK_MESSAGES = f"""
UPDATE messages SET text = NULL, payload = NULL, sender_id = NULL, sender_name = NULL,
    platform_id = NULL, reason = '{ERASED}',
    conversation = iif(chat_type = 'direct', '', conversation),
    status = iif(status IN ('rejected', 'dropped'), 'cancelled', status)
WHERE id {_LISTED}
"""
_BLANK_RUNS = f"""
UPDATE runs SET said = '', error = iif(status = 'failed', 'the details were erased', error)
WHERE id {_LISTED}
"""
_BLANK_FAILURES = f"""
UPDATE messages SET reason = 'the details were erased'
WHERE status = 'failed' AND text IS NOT NULL AND session_key = ? AND run_id {_LISTED}
"""
# With the summaries gone, the model remembers the entries that they stood for.
_WIDEN_CONTEXT = """
UPDATE sessions SET compactions = 0, context_from = coalesce((SELECT min(id) FROM transcript t
    WHERE session_key = key AND t.session_id = sessions.session_id), context_from)
WHERE key = ?
"""
_SUMS = [column.name for column in usage.c if not column.primary_key]
_POOL_USAGE = f"""
REPLACE INTO usage SELECT day, agent_id, ?2, model, {", ".join(f"sum({n})" for n in _SUMS)}
FROM usage WHERE session_key IN (?1, ?2) GROUP BY day, agent_id, model
"""


@dataclass(frozen=True, slots=True)
class Erasure:
    """The receipt."""

    dry_run: bool
    removed_sessions: list[str]
    shared_sessions: list[str]
    """These go on, without the person."""
    messages: int
    transcript: int
    outbox: int
    trimmed: int
    """Messages and entries that stay, with the person's words or an answer to them cut out."""
    pairings: int
    attachments: int
    stopped_runs: int
    copies: list[str] = field(default_factory=list)
    """Backups and other copies that still hold some of it, or could not be read."""
    unfinished: str | None = None
    """Why the bytes may still be in the database's files, though no query finds them."""


class _DryRun(Exception):
    """Rolls the transaction back."""


async def erase(
    engine: Engine,
    database: Path,
    *,
    sender: str | None,
    session: str | None,
    dry_run: bool,
) -> Erasure:
    if (sender is None) == (session is None):
        raise InvalidRequest("Name either a sender or a session to erase.")
    person = None if sender is None else Person.named(well_formed(sender))
    eraser = _Eraser(engine, database, person, well_formed(session or ""))
    try:
        with explained(database):
            receipt = await rewrite(engine, lambda change: eraser.erase(change, dry_run=dry_run))
        receipt = replace(receipt, unfinished=await run_exclusively(engine, eraser.purge))
    except _DryRun as rolled_back:
        [receipt] = rolled_back.args
    with explained(database):
        async with engine.clock.busy():
            if not dry_run:  # A run that was cut short may have left a file that no row names.
                await asyncio.to_thread(sweep, database, dry_run=False)
            copies = await asyncio.to_thread(eraser.copies_holding_it)
    return replace(receipt, copies=copies)


class _Eraser:
    def __init__(
        self, engine: Engine, database: Path, person: Person | None, session_key: str
    ) -> None:
        self._engine = engine
        self._database = database
        self._person = person
        self._search = (
            (SESSIONS_WITH_PERSON, person.parameters)
            if person
            else (_SESSION_NAMED, (session_key,))
        )
        self._found: dict[str, Findings] = {}
        self._whole: list[str] = []
        self._running: dict[str, Session] = {}
        """As they were before, those whose live run was given the words."""

    async def erase(self, change: Rewrite, *, dry_run: bool) -> Erasure:
        """One transaction, so that no run can take up the words between finding and removing."""
        connection = change.connection
        await self._find(connection)
        files = file_names(await connection.rows(FILES_IN_USE))
        for key, found in self._found.items():
            await _scrub(connection, key, found)
        files -= file_names(await connection.rows(FILES_IN_USE))
        receipt = self._receipt(dry_run, await self._unpair(connection), len(files))
        if dry_run:
            raise _DryRun(receipt)
        events = {
            key: Erased(found.reached_model, _has_done_nothing(self._running.get(key)))
            for key, found in self._found.items()
            if await connection.rows("SELECT 1 FROM sessions WHERE key = ?", key)
        }
        await change.tell(events, {n for found in self._found.values() for n in found.replies})
        for key in self._whole:
            await _remove_session(connection, key)
        # Before the commit: after it, nothing would remember whose files they were.
        for name in files:
            (media_folder_of(self._database) / name).unlink(missing_ok=True)
        return receipt

    def copies_holding_it(self) -> list[str]:
        return [str(copy) for copy in known_copies(self._database) if self._may_be_in(copy)]

    def _may_be_in(self, copy: Path) -> bool:
        try:
            with closing(read_only(copy)) as database:
                return bool(self._relevant(database.execute(*self._search)))
        except sqlite3.Error:
            return copy.exists() or not copy.parent.exists()  # Its disk may not be mounted.

    def _relevant(self, rows: Iterable[tuple[str]]) -> set[str]:
        return {key for (key,) in rows if not self._person or self._person.may_be_in(key)}

    async def _find(self, connection: Connection) -> None:
        person = self._person
        keys = self._relevant(await connection.rows(self._search[0], *self._search[1]))
        if person:  # A thread may begin with a quote from its chat.
            threads = await connection.rows(_THREADS)
            keys |= {key for (key,) in threads if chat_of(key) in keys}
        erased_ids: defaultdict[str, set[str]] = defaultdict(set)
        for key in sorted(keys):
            senders = set(await connection.rows(_SENDERS, key, person.channel)) if person else set()
            if person is None or person.is_alone_in(key, senders):
                self._whole.append(key)
                self._found[key] = await everything_in(connection, key)
            elif found := await Sieve(connection, key, person, erased_ids[chat_of(key)]).sift():
                self._found[key] = found
        exposed = [key for key, found in self._found.items() if found.reached_model]
        self._running = {
            s.key: s for s in (await load_sessions(connection, exposed)).values() if s.run
        }

    async def _unpair(self, connection: Connection) -> int:
        if self._person is None:
            return 0
        await connection.rows(
            "DELETE FROM pairings WHERE lower(channel) = ? AND sender_id = ?", *self._person
        )
        [(count,)] = await connection.rows("SELECT changes()")
        return int(count)

    def _receipt(self, dry_run: bool, pairings: int, attachments: int) -> Erasure:
        found = self._found
        return Erasure(
            dry_run,
            removed_sessions=self._whole,
            shared_sessions=[key for key in found if key not in self._whole],
            messages=sum(len(each.messages) for each in found.values()),
            transcript=sum(len(each.entries) for each in found.values()),
            outbox=sum(len(each.replies) for each in found.values()),
            trimmed=sum(len(each.trimmed) for each in found.values()),
            pairings=pairings,
            attachments=attachments,
            stopped_runs=len(self._running),
        )

    async def purge(self, connection: Connection) -> str | None:
        """Rewrite the file and empty the log. Returns what kept that from being done.

        `secure_delete` is no substitute: rows that SQLite once moved leave copies behind.
        """
        try:
            with explained(self._database):
                await merge_index(connection)
                await connection.rows("VACUUM")
                [(blocked, _, _)] = await connection.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        except StoreError as error:
            return f"{error} Then erase again."
        if blocked:
            return "A long read keeps the old pages on disk. Close that query, then erase again."
        return None


async def _scrub(connection: Connection, key: str, found: Findings) -> None:
    rewritten = Changes.to_stored_rows()
    for record in found.trimmed:
        rewritten.add(record)
    await unindex(connection, found.entries)
    await unindex(connection, (e.id for e in found.trimmed if isinstance(e, Entry)), reindex=True)
    await rewritten.write(connection)
    await connection.rows(f"DELETE FROM transcript WHERE id {_LISTED}", json.dumps(found.entries))
    await connection.rows(f"DELETE FROM outbox WHERE id {_LISTED}", json.dumps(found.replies))
    await connection.rows(_BLANK_MESSAGES, json.dumps(found.messages))
    await connection.rows(_BLANK_RUNS, json.dumps(found.runs))
    await connection.rows(_BLANK_FAILURES, key, json.dumps(found.runs))
    if found.reached_model:
        await connection.rows(_WIDEN_CONTEXT, key)


async def _remove_session(connection: Connection, key: str) -> None:
    """A key names its person, so what must stay moves to one that does not."""
    nobody = f"agent:{agent_in(key)}:{ERASED}"
    await connection.rows(
        "UPDATE messages SET session_key = ?2, conversation = '', thread = NULL, run_id = NULL "
        "WHERE session_key = ?1",
        *(key, nobody),
    )
    await connection.rows(_POOL_USAGE, key, nobody)  # Today's budget stays spent.
    for table in ("usage", "transitions", "runs"):
        await connection.rows(f"DELETE FROM {table} WHERE session_key = ?", key)
    await connection.rows("DELETE FROM sessions WHERE key = ?", key)


def _has_done_nothing(session: Session | None) -> bool:
    """Whether its live run has neither spoken nor called a tool."""
    if not (session and (run := session.run)) or run.replied or run.said:
        return False
    return not any(entry.tool_calls for entry in session.context if entry.run_id == run.id)
