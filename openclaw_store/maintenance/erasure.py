"""Erasing a person or a session: from the rows, the caches, the index, and the file's own bytes.

The rows are found on a thread, and changed in short turns on the writer, between which other chats
go on. What a session is still using goes last, in one transaction with telling that session.
"""

import json
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import (
    Rewrite,
    in_thread,
    rewrite,
    run_exclusively,
    upkeep_lock,
)
from openclaw_store.errors import InvalidRequest
from openclaw_store.machine.events import Erased
from openclaw_store.maintenance.attachments import FileUse, file_uses, sweep
from openclaw_store.maintenance.backups import known_copies, remains_of, unfinished_copies
from openclaw_store.maintenance.person import SESSIONS_WITH_PERSON, ErasedPerson, chat_of
from openclaw_store.maintenance.provenance import PersonTracer, SessionTracer
from openclaw_store.maintenance.pruning import delete_unused_prompts
from openclaw_store.maintenance.purging import purge
from openclaw_store.maintenance.removals import Action, Removal, apply, in_batches, in_order
from openclaw_store.reading.snapshot import snapshot
from openclaw_store.store.connection import Connection
from openclaw_store.store.files import explained, media_folder_of, read_only
from openclaw_store.store.tables import usage
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.session import ERASED, agent_in

_SESSION_NAMED = """
SELECT key FROM sessions WHERE key = ?1
UNION SELECT session_key FROM messages WHERE session_key = ?1 AND sender_id IS NOT NULL
UNION SELECT session_key FROM outbox WHERE session_key = ?1 AND action <> 'delete'
"""
_WITH_SCHEDULES = """
SELECT session_key FROM schedules
WHERE session_key = ?1 OR (lower(channel) = ?2 AND ?3 IN (sender_id, conversation))
"""
_QUOTED_NOTICES = """
SELECT DISTINCT m.session_key, o.platform_id FROM messages about
    JOIN outbox o ON o.message_id = about.id AND o.kind = 'staff'
    JOIN messages m ON m.conversation = o.conversation AND m.channel = o.channel
WHERE lower(about.channel) = ? AND about.sender_id = ?
    AND instr(m.payload, json_quote(o.platform_id))
"""
"""What staff were told about a person, and the sessions in which they may have quoted that."""
_THREADS = "SELECT key FROM sessions WHERE key LIKE '%:thread:%' OR key LIKE '%:topic:%'"
_SENDERS = """
SELECT lower(channel), sender_id FROM messages WHERE session_key = ?1 AND kind = 'chat'
    AND (sender_id IS NOT NULL OR text IS NOT NULL)
UNION SELECT coalesce(lower(channel), ?2), t.sender_id
    FROM transcript t LEFT JOIN runs r ON r.id = run_id
    WHERE t.session_key = ?1 AND role = 'user' AND t.sender_id IS NOT NULL
"""
_LIVE_RUN = """
SELECT NOT replied AND said = ''
    AND NOT EXISTS (SELECT 1 FROM transcript WHERE run_id = runs.id AND tool_calls IS NOT NULL)
FROM runs WHERE session_key = ? AND status = 'running'
"""
"""For a session's live run, whether it has neither spoken nor called a tool."""

# With a summary gone, the model remembers the entries that it stood for.
_WIDEN_CONTEXT = """
UPDATE sessions SET compactions = 0, context_from = coalesce((SELECT min(id) FROM transcript t
    WHERE session_key = key AND t.session_id = sessions.session_id), context_from)
WHERE key = ?1
"""
_BLANK_HANDOFF = (
    f"UPDATE sessions SET handoff_reason = '{ERASED}' WHERE key = ? AND handoff_reason > ''"
)
_SUMS = [column.name for column in usage.c if not column.primary_key]
_POOL_USAGE = f"""
REPLACE INTO usage (day, agent_id, session_key, model, {", ".join(_SUMS)})
SELECT day, agent_id, ?2, model, {", ".join(f"sum({name})" for name in _SUMS)}
FROM usage WHERE session_key IN (?1, ?2) GROUP BY day, agent_id, model
"""
_IS_PERSON = "lower(channel) = ?1 AND sender_id = ?2"
_FORGET_PERSON = (
    *(
        f"DELETE FROM {t} WHERE {_IS_PERSON}"
        for t in ("pairings", "owner_chats", "usage_by_sender")
    ),
    # These say which of a person's ids belong together. Other channels' hold only positions.
    "DELETE FROM cursors WHERE channel = ?1 AND channel = 'whatsapp' AND ?2 IN (name, value)",
    f"UPDATE approvals SET decided_by = '{ERASED}' WHERE decided_by = ?1 || ':' || ?2",
    f"UPDATE blocks SET blocked_by = '{ERASED}' WHERE blocked_by = ?1 || ':' || ?2",
)
_LAST = (Action.BLANK_MESSAGE, Action.DETACH_MESSAGE)
"""While these rows say whose they are, an erasure that was cut short can be run again."""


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
    schedules: int
    approvals: int
    still_blocked: bool
    """A block keeps their id, or an erasure would lift it."""
    copies: list[str] = field(default_factory=list)
    """Backups, drafts and other files that still hold some of it, or may."""
    unfinished: str | None = None
    """Why the bytes may still be in the database's files, though no query finds them."""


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
    person = None if sender is None else ErasedPerson.named(well_formed(sender))
    eraser = _Eraser(engine, database, person, well_formed(session or ""))
    async with upkeep_lock(engine):
        with explained(database):
            receipt = await in_thread(engine, partial(eraser.find, dry_run=dry_run))
            if not dry_run:
                await run_exclusively(engine, Connection.make_room)
                await eraser.remove()
                await delete_unused_prompts(engine, database)
                receipt = replace(receipt, unfinished=await purge(engine))
            _, unclaimed = await in_thread(engine, partial(sweep, database, dry_run=dry_run))
            copies = await in_thread(engine, eraser.copies_holding_it)
    return replace(receipt, copies=[*map(str, (*copies, *unclaimed))])


class _Eraser:
    def __init__(
        self, engine: Engine, database: Path, person: ErasedPerson | None, session_key: str
    ) -> None:
        self._engine = engine
        self._database = database
        self._person = person
        self._session_key = session_key
        self._found: dict[SessionTracer, list[Removal]] = {}
        self._in_audit: list[Removal] = []
        self._files: set[str] = set()

    def find(self, *, dry_run: bool) -> Erasure:
        with snapshot(self._database) as database:
            for tracer in self._tracers(database):
                if (removals := tracer.trace(database)) or tracer.is_whole:
                    self._found[tracer] = removals
                    tracer.note_what_is_settled(database)
            removals = [each for found in self._found.values() for each in found]
            self._files = _only_used_by(removals, file_uses(database))
            whole = [tracer.key for tracer in self._found if tracer.is_whole]
            self._in_audit = list(self._find_in_audit(database, whole))
            exposed = (tracer.key for tracer in self._found if tracer.reached_model)
            counts = Counter(removal.action for removal in removals)
            return Erasure(
                dry_run,
                removed_sessions=whole,
                shared_sessions=[tracer.key for tracer in self._found if not tracer.is_whole],
                messages=counts[Action.BLANK_MESSAGE],
                transcript=counts[Action.DELETE_ENTRY],
                outbox=counts[Action.DELETE_REPLY],
                trimmed=counts[Action.TRIM_ENTRY] + counts[Action.TRIM_MESSAGE],
                pairings=self._count(database, "pairings"),
                attachments=len(self._files),
                stopped_runs=sum(len(database.execute(_LIVE_RUN, [k]).fetchall()) for k in exposed),
                schedules=counts[Action.DELETE_SCHEDULE],
                approvals=counts[Action.DELETE_APPROVAL],
                still_blocked=bool(self._count(database, "blocks", "blocked_at IS NOT NULL")),
            )

    async def remove(self) -> None:
        await in_thread(self._engine, partial(self._give_up, self._files))
        last = self._in_audit
        for tracer, removals in self._found.items():
            settled = list(filter(tracer.is_settled, removals))
            await self._apply(each for each in settled if each.action not in _LAST)
            await rewrite(self._engine, [tracer.key], partial(self._finish_session, tracer))
            last += (each for each in settled if each.action in _LAST)
        await self._apply(last)
        await rewrite(self._engine, (), self._forget_person)

    def copies_holding_it(self) -> list[Path]:
        found = []
        for copy in known_copies(self._database):
            try:
                with closing(read_only(copy)) as database:
                    found += (
                        [copy] if self._keys(database) or self._count(database, "pairings") else []
                    )
            except sqlite3.Error:
                unreadable = copy.exists() or not copy.parent.exists()  # Its disk may be away.
                found += [copy] if unreadable else remains_of(copy)
        return found + unfinished_copies(self._database)

    def _keys(self, database: sqlite3.Connection) -> set[str]:
        """The sessions that may hold something. `database` may be a copy with an older schema."""
        person, key = self._person, self._session_key
        search = (SESSIONS_WITH_PERSON, person.parameters) if person else (_SESSION_NAMED, (key,))
        keys = {key for (key,) in database.execute(*search) if not person or person.may_be_in(key)}
        if database.execute("PRAGMA table_info(schedules)").fetchall():
            scheduled = database.execute(_WITH_SCHEDULES, [key, *(person or ("", ""))])
            keys.update(key for (key,) in scheduled)
        return keys

    def _tracers(self, database: sqlite3.Connection) -> Iterator[SessionTracer]:
        keys = self._keys(database)
        if (person := self._person) is None:
            yield from map(SessionTracer, keys)
            return
        erased_ids: defaultdict[str, set[str]] = defaultdict(set)
        for key, platform_id in database.execute(_QUOTED_NOTICES, person):
            keys.add(key)
            erased_ids[chat_of(key)].add(platform_id)
        # A thread may begin with a quote from its chat.
        keys |= {key for (key,) in database.execute(_THREADS) if chat_of(key) in keys}
        # Those that quote a notice come first, since nothing leads to them once it is gone.
        for key in sorted(keys, key=lambda key: (chat_of(key) not in erased_ids, key)):
            if person.is_alone_in(key, set(database.execute(_SENDERS, [key, person.channel]))):
                yield SessionTracer(key)
            else:
                yield PersonTracer(key, person, erased_ids[chat_of(key)])

    def _count(self, database: sqlite3.Connection, table: str, where: str = "1") -> int:
        query = f"SELECT count(*) FROM {table} WHERE {_IS_PERSON} AND {where}"
        return int(database.execute(query, self._person).fetchone()[0]) if self._person else 0

    def _find_in_audit(self, database: sqlite3.Connection, keys: list[str]) -> Iterator[Removal]:
        names = {*keys, *([self._person.name] if self._person else [])}
        for id, actor, target in database.execute("SELECT id, actor, target FROM audit"):
            if actor in names:
                yield Removal(Action.UNNAME_ACTOR, id)
            if not names.isdisjoint(target.split()):
                yield Removal(Action.UNNAME_TARGET, id)

    def _give_up(self, files: Iterable[str]) -> None:
        """Make them look old, so that any sweep takes them once no row names them."""
        for name in files:
            with suppress(FileNotFoundError):
                os.utime(media_folder_of(self._database) / name, (0, 0))

    async def _apply(self, removals: Iterable[Removal]) -> None:
        async def commit(batch: list[Removal], connection: Connection) -> None:
            async with connection.transaction():
                await apply(connection, batch)

        for batch in await in_thread(self._engine, lambda: [*in_batches(in_order(removals))]):
            await run_exclusively(self._engine, partial(commit, batch))

    async def _finish_session(self, tracer: SessionTracer, change: Rewrite) -> None:
        """One transaction, so that no run can take up the words between finding and removing."""
        connection, key = change.connection, tracer.key
        removals = await in_thread(self._engine, partial(self._trace_again, tracer))
        repeatable = await connection.rows(_LIVE_RUN, key) == [(1,)]
        later = (Action.DETACH_MESSAGE, Action.DELETE_RUN, Action.UNROUTE_RUN)
        await apply(connection, [each for each in removals if each.action not in later])
        if tracer.reached_model:
            await connection.rows(_BLANK_HANDOFF, key)
        if tracer.loses_summary:
            await connection.rows(_WIDEN_CONTEXT, key)
        exists = await connection.rows("SELECT 1 FROM sessions WHERE key = ?", key)
        await change.tell(
            {key: Erased(tracer.reached_model, repeatable)} if exists else {},
            {each.id for each in removals if each.action is Action.DELETE_REPLY},
        )
        await apply(connection, [each for each in removals if each.action in later])
        if tracer.is_whole:
            await connection.rows(_POOL_USAGE, key, f"agent:{agent_in(key)}:{ERASED}")
            for table in ("usage", "transitions", "runs"):
                await connection.rows(f"DELETE FROM {table} WHERE session_key = ?", key)
            await connection.rows("DELETE FROM sessions WHERE key = ?", key)

    def _trace_again(self, tracer: SessionTracer) -> list[Removal]:
        with snapshot(self._database) as database:
            removals = tracer.trace(database)
            ids = json.dumps([removal.id for removal in removals])
            uses = file_uses(database, "t.id IN (SELECT value FROM json_each(?1))", ids)
            self._give_up(_only_used_by(removals, uses))
        return removals

    async def _forget_person(self, change: Rewrite) -> None:
        if self._person:
            lifted = f"DELETE FROM blocks WHERE {_IS_PERSON} AND blocked_at IS NULL"
            for statement in (*_FORGET_PERSON, lifted):
                await change.connection.rows(statement, *self._person)


def _only_used_by(removals: Iterable[Removal], uses: Iterable[FileUse]) -> set[str]:
    """The files that no row will name once these are applied."""
    rests = {(each.action.table, each.id): each.rest for each in removals}
    dropped, kept = set[str](), set[str]()
    for table, id, name in uses:
        is_kept = (table, id) not in rests or name in repr(rests[table, id])
        (kept if is_kept else dropped).add(name)
    return dropped - kept
