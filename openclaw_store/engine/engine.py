"""Between the pure machine and the world: loads sessions, commits steps, keeps the deadlines."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple, Self, TypeVar

from openclaw_store.channel import Traits
from openclaw_store.clock import MINUTE, Clock, Millis, day_of
from openclaw_store.config import Policies
from openclaw_store.engine.memory import Memory
from openclaw_store.engine.outbox import OutboxStatus, StoredOutbox
from openclaw_store.engine.people import load_people
from openclaw_store.engine.request import Need, Request, SessionEvent
from openclaw_store.engine.slots import MAX_WAITING_SENDERS, Claim, Slots, share_of
from openclaw_store.engine.transaction import Loaded, Transaction
from openclaw_store.engine.writer import Writer
from openclaw_store.ids import Ids
from openclaw_store.inbound.admission import Admitter
from openclaw_store.machine.effects import Effect
from openclaw_store.machine.events import Event, Restarted
from openclaw_store.store import loading, rows
from openclaw_store.store.connection import Connection
from openclaw_store.tasks import Deadlines
from openclaw_store.values.access import Admission
from openclaw_store.values.calls import Prompt
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import InboundMessage, Route
from openclaw_store.values.session import SenderDay, Session, agent_in
from openclaw_store.values.transcript import Usage

log = logging.getLogger(__name__)

T = TypeVar("T")


class Commit(NamedTuple):
    """What subscribers are told once it is on disk."""

    records: Mapping[type, Mapping[object, Any]]
    """The new version of each row, by the kind of its record."""
    effects: Sequence[Effect | Delivery]
    """What to start; a `Delivery` is a request to make."""


class EngineStatus(NamedTuple):
    fault: str | None
    """Why the database cannot be written."""
    damage: str | None
    counts: Mapping[str, int]
    working: Sequence[Session]
    staff_wanted: Mapping[str, Millis]
    outbox: OutboxStatus


class Engine:
    """Others can submit a request, ask a question and subscribe, and no more."""

    def __init__(self, connection: Connection, memory: Memory, clock: Clock) -> None:
        self.clock = clock
        self.random = memory.ids.random
        self.stopping = False
        """Once set, no more runs start."""
        self._memory = memory
        self._writer = Writer(connection, clock, self._work)
        self._cursors: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._subscribers: list[Callable[[Commit], None]] = []
        self._deadlines = Deadlines(clock, self._wake)
        self._unfinished: Sequence[str] = ()

    @classmethod
    async def open(
        cls,
        connection: Connection,
        policies: Policies,
        traits_of: Callable[[Route], Traits],
        clock: Clock,
        random: Random,
        *,
        paused: bool,
    ) -> Self:
        outbox = StoredOutbox(clock, traits_of, lambda wake: engine._submit_when_due(wake))
        await outbox.load(connection)
        unfinished, first_waiting = await loading.load_unfinished(connection)
        cursors = await loading.load_all(connection, rows.CURSORS)
        memory = Memory(
            policies,
            Admitter(policies),
            traits_of,
            Ids(await loading.load_last_ids(connection), random),
            await load_people(connection),
            outbox,
            Slots(on_disk_from=first_waiting),
            await loading.load_counts(connection),
            paused,
        )
        engine = cls(connection, memory, clock)
        engine._unfinished = unfinished
        engine._remember(cursors)
        return engine

    async def recover(self, is_resumable: Callable[[str], bool]) -> None:
        """Go on with all that the last process left unfinished, now or once the disk allows."""
        keys, self._unfinished = self._unfinished, ()
        self.submit(_RecoverOutbox())
        for key in reversed(keys):  # Each goes ahead of those before it.
            self.submit(_RecoverSession(key, Restarted(is_resumable(agent_in(key)))))
        await asyncio.wait([self.submit(_Nothing())])

    async def close(self, *, finish: bool) -> None:
        await self._writer.close(finish=finish)
        self._deadlines.clear()
        self._memory.outbox.close()

    # Submitting

    def submit(self, request: Request[T]) -> asyncio.Future[T]:
        """The request's result, once committed. Cancelling the future does not cancel it."""
        return self._writer.submit(request, insist=request.insists)

    def tell(self, key: str, event: Event) -> asyncio.Future[None]:
        """Commit an event, however long the disk takes to allow it."""
        return self.submit(SessionEvent(key, event))

    def reconfigure(self, policies: Policies) -> None:
        self._memory.policies = policies
        self._memory.admitter = Admitter(policies, self._memory.admitter)
        self.submit(_FillSlots())  # There may be more slots now.

    # Asking

    @property
    def policies(self) -> Policies:
        return self._memory.policies

    def session(self, key: str) -> Session | None:
        """As committed, while its run is at work."""
        return self._memory.sessions.working.get(key)

    def admit(self, inbound: InboundMessage) -> Admission:
        """Whether a message is let in, with what rights, and into which session."""
        return self._memory.admit(inbound, self._memory.people, self.clock.now())

    def locate(self, inbound: InboundMessage) -> Admission:
        """The session of a chat, for what the operator sends into it."""
        return self._memory.locate(inbound, self._memory.people)

    @property
    def removals(self) -> int:
        """Changes whenever someone loses their access, and so outdates earlier admissions."""
        return self._memory.people.removals

    async def spent_today(self, agent_id: str) -> Usage:
        key = SenderDay(day_of(self.clock.now()), agent_id)
        spent = self._memory.spending
        if key not in spent:
            spent = await self.read(lambda connection: loading.load_spent(connection, [key]))
        return spent[key].usage

    def has_unsent(self, route: Route) -> bool:
        return self._memory.outbox.has_unsent(route)

    def cursors(self, channel: str, account: str) -> Mapping[str, str]:
        """A view that follows the commits."""
        return self._cursors[channel, account]

    def status(self) -> EngineStatus:
        memory, writer = self._memory, self._writer
        working, outbox = [*memory.sessions.working.values()], memory.outbox.status()
        return EngineStatus(
            writer.fault, writer.damage, +memory.counts, working, memory.staff_wanted, outbox
        )

    def read(self, query: Callable[[Connection], Awaitable[T]]) -> asyncio.Future[T]:
        """Run a query of `store.loading` between two commits. All else waits, so be brief."""
        return self._writer.run_exclusively(query)

    # Subscribing

    def subscribe(self, *subscribers: Callable[[Commit], None]) -> None:
        self._subscribers += subscribers

    # Committing

    async def _work(
        self, connection: Connection, requests: Sequence[Request[Any]], memory: Memory | None = None
    ) -> Transaction:
        """Apply requests to working copies, loading what they turn out to need."""
        memory = memory or self._memory
        if memory.slots.wants_refill and not memory.paused:
            await _refill(memory.slots, connection)
        loaded: Loaded = defaultdict(dict)
        ids_before = memory.ids.last
        needs = [need for request in requests for need in request.needs()]
        while True:
            await _load(connection, memory, needs, loaded)
            tx = Transaction(memory, loaded, self.clock.now(), self._adopt)
            needs = tx.apply_all(requests, 0 if self.stopping else memory.policies.max_concurrent)
            if not needs:
                return tx
            memory.ids.rewind(ids_before)

    def _adopt(self, tx: Transaction) -> None:
        memory, records = self._memory, tx.changes.records
        memory.slots, memory.people = tx.slots, tx.people
        for key, session in tx.sessions.items():  # Before the cache changes, which `before` reads.
            memory.count(tx.before(key), session)
        for key, session in tx.sessions.items():
            memory.sessions.put(session, working=key in tx.slots.working)
            self._deadlines.set(key, session.due_at, tx.now)
        memory.count_spending(tx.loaded[loading.load_spent], tx.spent_now)
        memory.outbox.adopt(tx.outbox)
        memory.prompts.update(prompt.hash for prompt in records[Prompt].values())
        self._remember(records[Cursor].values())
        if tx.freed_slots or memory.slots.wants_refill:  # Nothing else may cause a commit.
            self._submit_when_due(_FillSlots())
        commit = Commit(records, tx.effects)
        for subscriber in self._subscribers:
            try:
                subscriber(commit)
            except Exception:
                log.exception("A commit was stored, but not all that follows it has started")

    def _remember(self, cursors: Iterable[Cursor]) -> None:
        for cursor in cursors:
            self._cursors[cursor.channel, cursor.account][cursor.name] = cursor.value

    def _wake(self, key: str, due_at: Millis) -> None:
        self._submit_when_due(_WakeSession(key, due_at))

    def _submit_when_due(self, request: Request[None]) -> None:
        """A deadline is never dropped: if its step fails, it comes again in a minute."""

        def again_if_it_failed(done: asyncio.Future[None]) -> None:
            if done.exception() and not self.stopping:
                self.clock.call_later(MINUTE, lambda: self._submit_when_due(request))

        if not self._memory.paused:
            self.submit(request).add_done_callback(again_if_it_failed)


async def _load(
    connection: Connection, memory: Memory, needs: Iterable[Need], loaded: Loaded
) -> None:
    wanted: defaultdict[Any, dict[Any, None]] = defaultdict(dict)
    for lookup, key in needs:
        if not memory.holds(lookup, key):
            wanted[lookup][key] = None
    for lookup, keys in wanted.items():
        loaded[lookup] |= keys | await lookup(connection, keys)


async def _refill(slots: Slots, connection: Connection) -> None:
    most = MAX_WAITING_SENDERS // 2
    while slots.wants_refill:
        runs = await loading.load_waiting_runs(connection, slots.on_disk_from or 0, most)
        claims = [Claim(key, run_id, share_of(*sender)) for run_id, key, *sender in runs]
        slots.refill(claims, claims[-1].run_id + 1 if len(claims) == most else None)


class _Nothing(Request[None]):
    def apply(self, tx: Transaction) -> None:
        pass


class _FillSlots(_Nothing):
    """Every commit fills the free slots, so this only has to cause one."""

    insists = True


class _RecoverSession(SessionEvent):
    def apply(self, tx: Transaction) -> None:
        # While the disk failed, a new message may have got ahead and begun a run of this life's.
        if self.key not in tx.slots.working:
            super().apply(tx)


class _RecoverOutbox(Request[None]):
    insists = True

    def apply(self, tx: Transaction) -> None:
        tx.outbox.recover()


@dataclass(slots=True)
class _WakeSession(Request[None]):
    insists = True
    key: str
    due_at: Millis

    def needs(self) -> Iterable[Need]:
        return [(loading.load_sessions, self.key)]

    def apply(self, tx: Transaction) -> None:
        tx.wake(self.key, self.due_at)
