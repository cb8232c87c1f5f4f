"""Between the pure machine and the world: loads sessions, commits steps, keeps the deadlines."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from openclaw_store.channel import Traits
from openclaw_store.clock import MINUTE, Clock, Millis
from openclaw_store.config import Policies
from openclaw_store.engine.lanes import Lane, LaneKey, lane_of, recovered
from openclaw_store.engine.memory import Memory
from openclaw_store.engine.transaction import Job, Transaction
from openclaw_store.engine.writer import Writer
from openclaw_store.ids import Ids
from openclaw_store.inbound.pairing import PairingBook
from openclaw_store.machine.events import Event, Restarted
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import Startup, load_seen, load_sessions
from openclaw_store.tasks import Deadlines
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import Route
from openclaw_store.values.session import agent_in


class Engine:
    def __init__(
        self,
        connection: Connection,
        startup: Startup,
        policies: Policies,
        traits_of: Callable[[Route], Traits],
        clock: Clock,
        random: Random,
    ) -> None:
        self.policies = policies
        self.clock = clock
        self.memory = _remembered(startup, random)
        self.writer = Writer(connection, clock, self.work)
        self.after_commit: list[Callable[[Transaction], None]] = []
        self.stopping = False
        """Once set, no more runs start."""
        self._interrupted = startup.busy_sessions
        self._traits_of = traits_of
        self._session_deadlines = Deadlines(clock, self._wake_session)
        self._lane_deadlines = Deadlines(clock, self._wake_lane)

    def tell(self, key: str, event: Event, *also_load: str) -> asyncio.Future[Any]:
        """Commit an event, however long the disk takes to allow it."""
        job = Job(lambda tx: tx.apply_event(key, event), (key, *also_load))
        return self.writer.submit(job, insist=True)

    async def recover(self, is_resumable: Callable[[str], bool]) -> None:
        """Go on with all that the last process left unfinished."""

        def resume_outbox(tx: Transaction) -> None:
            for lane in self.memory.lanes.values():
                for row in lane:
                    if row.in_flight or row is lane[0] or row.created_at > tx.now:
                        tx.outbox.replace(recovered(row, tx.now))

        def resume(key: str) -> Job:
            return Job(
                lambda tx: tx.apply_event(key, Restarted(is_resumable(agent_in(key)))), (key,)
            )

        jobs = [Job(resume_outbox), *map(resume, self._interrupted)]
        self._interrupted = []
        await asyncio.gather(*map(self.writer.submit, jobs))

    async def close(self, *, finish: bool) -> None:
        await self.writer.close(finish=finish)
        self._session_deadlines.clear()
        self._lane_deadlines.clear()

    async def work(self, connection: Connection, jobs: Sequence[Job]) -> Transaction:
        """Apply jobs to working copies. Only whoever holds the writer's connection may."""
        cached = self.memory.sessions.get
        missing = {key for job in jobs for key in job.sessions if cached(key) is None}
        dedupe_keys = [key for job in jobs for key in job.dedupe_keys]
        loaded = await load_sessions(connection, missing) if missing else []
        seen = await load_seen(connection, dedupe_keys) if dedupe_keys else {}

        tx = Transaction(self.memory, self.policies, self._traits_of, self.clock.now(), self._adopt)
        tx.sessions.update((session.key, session) for session in loaded)
        tx.seen = seen
        tx.results = [job.apply(tx) for job in jobs]
        tx.finish(0 if self.stopping else self.policies.max_concurrent)
        return tx

    def _adopt(self, tx: Transaction) -> None:
        memory = self.memory
        memory.slots, memory.pairings = tx.slots, tx.pairings
        for session in tx.sessions.values():
            memory.sessions.put(session)
            self._session_deadlines.set(session.key, session.due_at, tx.now)
        for key, lane in tx.outbox.lanes.items():
            memory.lanes[key] = tuple(lane)
            due_at = lane[0].due_at if lane and not lane[0].in_flight else None
            self._lane_deadlines.set(key, due_at, tx.now)
            if not lane:
                del memory.lanes[key]
        for cursor in tx.changes.records[Cursor].values():
            memory.cursors[cursor.channel, cursor.account][cursor.name] = cursor.value
        for listener in self.after_commit:
            listener(tx)

    def _wake_session(self, key: str, due_at: Millis) -> None:
        self._wake(self._session_deadlines, key, Job(lambda tx: tx.wake(key, due_at), (key,)))

    def _wake_lane(self, key: LaneKey, due_at: Millis) -> None:
        self._wake(self._lane_deadlines, key, Job(lambda tx: tx.outbox.wake(key, due_at)))

    def _wake(self, deadlines: Deadlines[Any], key: object, job: Job) -> None:
        def again_if_it_failed(done: asyncio.Future[Any]) -> None:
            if done.exception() and not self.stopping:
                deadlines.set(key, self.clock.now() + MINUTE)

        if not self.memory.paused:
            self.writer.submit(job, insist=True).add_done_callback(again_if_it_failed)


def _remembered(startup: Startup, random: Random) -> Memory:
    waiting: defaultdict[LaneKey, list[Delivery]] = defaultdict(list)
    for row in startup.pending:
        waiting[lane_of(row.route)].append(row)
    lanes: dict[LaneKey, Lane] = {key: tuple(rows) for key, rows in waiting.items()}
    cursors: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for channel, account, name, value in startup.cursors:
        cursors[channel, account][name] = value
    return Memory(Ids(startup.last_ids, random), PairingBook(startup.pairings), lanes, cursors)
