"""The single writer, with group commit.

One loop takes every job that waits, in arrival order and with no added delay, and commits them
together. So the busier the gateway is, the fewer syncs each message costs.
"""

import asyncio
import errno
import logging
import sqlite3
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from openclaw_store.clock import SECOND, Clock, Timer, backoff
from openclaw_store.errors import GatewayError, StoreError
from openclaw_store.store.changes import Changes
from openclaw_store.store.connection import Connection
from openclaw_store.store.files import describe, result_code, storage_fault
from openclaw_store.store.watch import FilesChanged

log = logging.getLogger(__name__)

MAX_GROUP = 256
"""Jobs in one commit: enough to spread a sync's cost, and few enough not to stall the loop."""

MAX_TRIES = 12
"""Of a job whose failure may or may not pass: half a minute, since later jobs wait behind it."""

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EAGAIN)

Job = TypeVar("Job")
T = TypeVar("T")


class Worked(Protocol):
    """Jobs applied to working copies. Dropping it undoes them."""

    changes: Changes
    results: list[Any]

    def committed(self) -> None:
        """Adopt the copies and start the effects."""


@dataclass(slots=True)
class _Ticket(Generic[Job]):
    job: Job
    insist: bool
    answer: asyncio.Future[Any]
    tries: int = 0


@dataclass(slots=True)
class _Exclusive:
    work: Callable[[Connection], Awaitable[Any]]
    answer: asyncio.Future[Any]


class Writer(Generic[Job]):
    def __init__(
        self,
        connection: Connection,
        clock: Clock,
        work: Callable[[Connection, Sequence[Job]], Awaitable[Worked]],
    ) -> None:
        self.upkeep_lock = asyncio.Lock()
        self._fault: str | None = None
        self._damage: Exception | None = None
        """Once a commit has met a damaged page, no other is tried."""
        self._connection = connection
        self._clock = clock
        self._work = work
        self._waiting: deque[_Ticket[Job] | _Exclusive] = deque()
        self._put_off: list[_Ticket[Job]] = []
        self._failures = 0
        self._retry: Timer | None = None
        self._wanted = asyncio.Event()
        self._closed = False
        self._loop = asyncio.create_task(self._run(), name="writer")

    @property
    def fault(self) -> str | None:
        """Why commits fail, until the database can be written again."""
        if self._fault is None and not self._closed and self._connection.files.missing():
            self._note_fault("One of its files is gone.")
            self.run_exclusively(self._probe)
        return self._fault

    @property
    def damage(self) -> str | None:
        """What was found unreadable. Commits go on for as long as they do not need it."""
        return self._connection.damage

    def submit(self, job: Job, *, insist: bool = False) -> asyncio.Future[Any]:
        """The job's result, once committed. Cancelling the future does not cancel the job.

        While the host is in trouble, a job gets a `StoreError`, unless it insists: those wait, in
        order. A job that fails by its own fault gets its own error, whether it insists or not.
        """
        return self._enqueue(_Ticket(job, insist, asyncio.get_running_loop().create_future()))

    def run_exclusively(self, work: Callable[[Connection], Awaitable[T]]) -> asyncio.Future[T]:
        """Run `work` on the connection between two commits. All else waits, so be brief."""
        return self._enqueue(_Exclusive(work, asyncio.get_running_loop().create_future()))

    async def close(self, *, finish: bool = True) -> None:
        """Stop after the jobs that wait, or else after the commit in progress."""
        self._closed = True
        if not finish:
            self._abandon([*self._waiting])
            self._waiting.clear()
        self._wanted.set()
        await self._loop
        self._abandon(self._put_off)
        if self._retry:
            self._retry.cancel()

    def _enqueue(self, item: _Ticket[Job] | _Exclusive) -> asyncio.Future[Any]:
        if self._closed:
            self._abandon([item])
        else:
            self._waiting.append(item)
            self._wanted.set()
        return item.answer

    def _abandon(self, items: Sequence[_Ticket[Job] | _Exclusive]) -> None:
        for item in items:
            _refuse(item.answer, StoreError("The gateway has stopped. Nothing was stored."))

    async def _run(self) -> None:
        while not self._closed:
            await self._wanted.wait()
            self._wanted.clear()
            async with self._clock.busy():
                await self._serve_next()
                while self._waiting:
                    await self._serve_next()
            if self._fault and not self._retry:
                self._failures += 1
                delay = backoff(self._failures, first=100, longest=5 * SECOND)
                self._retry = self._clock.call_later(delay, self._try_again)

    def _try_again(self) -> None:
        self._retry = None
        if self._put_off:
            self._wanted.set()
        elif self._fault and not self._damage:  # A write elsewhere in the file proves nothing.
            self.run_exclusively(self._probe)

    async def _probe(self, connection: Connection) -> None:
        """A supervisor that sends no messages to an unhealthy gateway must still see it heal."""
        try:
            await connection.try_writing()
        except FilesChanged as error:
            self._note_fault(str(error))
        else:
            self._note_success()

    def _note_fault(self, fault: str) -> None:
        if fault != self._fault:
            log.error("Cannot write to the database: %s", fault)
        self._fault = fault

    def _note_success(self) -> None:
        if self._fault and not self._put_off:
            log.info("The database can be written again")
            self._fault, self._failures = None, 0

    async def _serve_next(self) -> None:
        if self._waiting and isinstance(exclusive := self._waiting[0], _Exclusive):
            self._waiting.popleft()
            await self._serve_exclusive(exclusive)
            return
        group, self._put_off = self._put_off, []
        for _ in range(MAX_GROUP):
            if not self._waiting or isinstance(ticket := self._waiting[0], _Exclusive):
                break
            self._waiting.popleft()
            group.append(ticket)
        if group and (error := await self._commit(group)):
            await self._commit_singly(group, error)

    async def _serve_exclusive(self, exclusive: _Exclusive) -> None:
        try:
            _resolve(exclusive.answer, await exclusive.work(self._connection))
        except Exception as error:
            self._connection.note_if_damage(error)
            _refuse(exclusive.answer, _told(error))

    async def _commit(self, group: Sequence[_Ticket[Job]]) -> Exception | None:
        if self._damage:
            return self._damage.with_traceback(None)
        try:
            worked = await self._work(self._connection, [ticket.job for ticket in group])
            if writes := worked.changes.writes():
                await self._connection.commit(writes)
                self._note_success()
        except Exception as error:
            if self._connection.note_if_damage(error):
                self._damage = error
            return error
        try:
            worked.committed()
        except Exception:
            log.exception("A step was stored, but what should follow from it failed")
        for ticket, result in zip(group, worked.results, strict=True):
            _resolve(ticket.answer, result)
        return None

    async def _commit_singly(self, group: Sequence[_Ticket[Job]], error: Exception) -> None:
        """Try the jobs singly, so that one bad job fails alone."""
        for ticket in group:
            if ticket.insist and self._put_off:
                self._put_off.append(ticket)
                continue
            # Each try at a locked database would wait out the busy timeout again.
            if len(group) > 1 and result_code(error) != sqlite3.SQLITE_BUSY:
                if (own_error := await self._commit([ticket])) is None:
                    continue
                error = own_error
            self._fail(ticket, error)

    def _fail(self, ticket: _Ticket[Job], error: Exception) -> None:
        trouble = _trouble_of_host(error)
        if trouble is None and isinstance(error, OSError | ImportError | MemoryError):
            ticket.tries += 1
            trouble = f"{type(error).__name__}: {error}" if ticket.tries < MAX_TRIES else None
        if trouble:
            self._note_fault(trouble)
            if ticket.insist:
                self._put_off.append(ticket)
            else:
                _refuse(ticket.answer, StoreError(f"Nothing was stored: {trouble}"))
            return
        if not isinstance(error, GatewayError):
            log.error("A step failed and was not stored", exc_info=error)
        _refuse(ticket.answer, error)


def _trouble_of_host(error: Exception) -> str | None:
    """Cause and cure, if the error is surely no fault of the job that met it."""
    if (fault := storage_fault(error)) and result_code(fault) != sqlite3.SQLITE_ERROR:
        return describe(fault)
    if isinstance(error, OSError) and error.errno in _SHORTAGES:
        return f"{error.strerror}. Check the host's limits."
    return str(error) if isinstance(error, FilesChanged) else None


def _told(error: Exception) -> Exception:
    if isinstance(error, OSError) and (trouble := _trouble_of_host(error)):
        return StoreError(f"Nothing was stored: {trouble}")
    fault = storage_fault(error)
    return StoreError(f"Nothing was stored: {describe(fault)}") if fault else error


def _resolve(answer: asyncio.Future[T], result: T) -> None:
    if not answer.done():
        answer.set_result(result)


def _refuse(answer: asyncio.Future[Any], error: Exception) -> None:
    if not answer.done():
        answer.set_exception(error)
        answer.exception()  # It has been logged, so asyncio need not complain if nobody waits.
