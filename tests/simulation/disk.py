"""Real SQLite, driven from the event loop's own thread, with slow and failing commits."""

import asyncio
import errno
import sqlite3
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import aiosqlite

from openclaw_store.machine import rules

FAULTS = {
    "SQLITE_FULL": "database or disk is full",
    "SQLITE_IOERR": "disk I/O error",
    "SQLITE_BUSY": "database is locked",
    "EMFILE": "Too many open files",
}


def failure(name):
    if name == "EMFILE":
        return OSError(errno.EMFILE, FAULTS[name])
    error = sqlite3.OperationalError(FAULTS[name])
    error.sqlite_errorname, error.sqlite_errorcode = name, getattr(sqlite3, name)
    return error


class Disk:
    def __init__(self, world):
        self.commits = 0
        self.failures = 0
        self.fault = None
        """One of `FAULTS`: every commit fails that way."""
        self.kill_at = None
        """`(n, "before")` or `(n, "after")`: the process dies at the nth commit."""
        self._world = world

    @contextmanager
    def plugged_in(self):
        real_connect, real_advance = aiosqlite.connect, rules.advance

        def connect(*arguments, **options):
            connection = real_connect(*arguments, factory=self._connection, **options)
            connection._thread = SimpleNamespace(start=lambda: None)
            connection._tx = SimpleNamespace(put_nowait=self._schedule)
            return connection

        def advance(*arguments):
            """The host fails halfway through a commit's steps, and SQLite has no part in it."""
            step = real_advance(*arguments)
            if self._world.unlucky(0.004):
                self.failures += 1
                raise self._world.random.choice([failure("EMFILE"), ImportError(), MemoryError()])
            return step

        with patch("aiosqlite.connect", connect), patch.object(rules, "advance", advance):
            yield

    def before_statement(self):
        if self._world.process.dead:
            raise failure("SQLITE_IOERR")
        if self._world.unlucky(0.001):
            self._fail("SQLITE_IOERR")

    def before_commit(self):
        self._maybe_kill(self.commits + 1, "before")
        self.before_statement()
        if self.fault or self._world.unlucky(0.01):
            self._fail(self.fault or "SQLITE_IOERR")

    def after_commit(self):
        self.commits += 1
        self._maybe_kill(self.commits, "after")

    def _fail(self, name):
        self.failures += 1
        raise failure(name)

    def _maybe_kill(self, *point):
        if point == self.kill_at:
            self.kill_at = None
            self._world.kill()

    def _connection(self, *arguments, **options):
        connection = _Connection(*arguments, **options)
        connection.disk = self
        return connection

    def _schedule(self, request):
        asyncio.get_running_loop().call_soon(self._serve, *request)

    def _serve(self, future, function):
        commits = self.commits
        try:
            answer = partial(aiosqlite.core.set_result, future, function())
        except Exception as error:
            answer = partial(aiosqlite.core.set_exception, future, error)
        if self.commits == commits:
            answer()
        else:  # Events pile up behind a slow sync, and then share a commit.
            self._world.clock.call_later(self._world.delay(1, 1, 10, 50, 200), answer)


class _Connection(sqlite3.Connection):
    def cursor(self, *arguments):
        self.disk.before_statement()
        return super().cursor(*arguments)

    def execute(self, *arguments):
        self.disk.before_statement()
        return super().execute(*arguments)

    def executemany(self, *arguments):
        self.disk.before_statement()
        return super().executemany(*arguments)

    def commit(self):
        if self.in_transaction:
            self.disk.before_commit()
            super().commit()
            super().execute("PRAGMA synchronous = OFF")  # The machine itself never fails here.
            self.disk.after_commit()
