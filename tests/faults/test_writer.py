"""No step is dropped, whatever goes wrong inside its commit."""

import errno
import sqlite3
from types import SimpleNamespace

import pytest

from openclaw_store.clock import HOUR, MINUTE, SECOND
from openclaw_store.engine.writer import Writer
from openclaw_store.errors import StoreError
from openclaw_store.store.connection import Connection
from openclaw_store.testing import ManualClock

NO_DESCRIPTORS = OSError(errno.EMFILE, "Too many open files")


class Steps:
    """Each job is a name, which its commit stores. It raises what `errors` holds for it."""

    def __init__(self, connection):
        self.clock, self.errors, self.afterwards = ManualClock(), {}, lambda: None
        self.writer = Writer(connection, self.clock, self.work)
        self.connection = connection

    async def work(self, connection, names):
        for name in self.errors.keys() & names:
            raise self.errors[name]
        insert = "INSERT INTO cursors SELECT '', '', count(*), ? FROM cursors"
        changes = SimpleNamespace(writes=lambda: [(insert, [(name,) for name in names])])
        return SimpleNamespace(changes=changes, results=names, committed=self.afterwards)

    async def stored(self):
        rows = await self.connection.rows("SELECT value FROM cursors ORDER BY name")
        return [name for (name,) in rows]


@pytest.fixture
async def steps(database):
    async with Connection.open(database) as connection:
        yield (steps := Steps(connection))
        await steps.writer.close()


@pytest.mark.parametrize(
    ("error", "lasts"),
    [(NO_DESCRIPTORS, HOUR), (ImportError("no lazy"), 10 * SECOND), (MemoryError(), 10 * SECOND)],
)
async def test_steps_wait_out_a_shortage_in_order_and_it_shows(steps, error, lasts):
    steps.errors = {"first": error, "message": error}
    waiting = [steps.writer.submit(name, insist=True) for name in ("first", "second")]
    with pytest.raises(StoreError, match="Nothing was stored"):
        await steps.writer.submit("message")
    await steps.clock.advance(lasts)
    assert steps.writer.fault and await steps.stored() == []

    steps.errors = {}
    await steps.clock.advance(5 * SECOND)
    assert [each.result() for each in waiting] == await steps.stored() == ["first", "second"]
    assert steps.writer.fault is None


@pytest.mark.parametrize("error", [KeyError("bug"), ImportError("bug"), FileNotFoundError("bug")])
async def test_a_step_that_keeps_failing_fails_alone_with_its_cause(steps, error):
    steps.errors = {"bad": error}
    bad, good = (steps.writer.submit(name, insist=True) for name in ("bad", "good"))
    await steps.clock.advance(MINUTE)
    assert (bad.exception(), good.result(), steps.writer.fault) == (error, "good", None)


async def test_a_wrong_statement_is_not_taken_for_a_fault_of_the_disk(steps):
    await steps.connection.rows("ALTER TABLE cursors RENAME value TO other")
    await steps.connection.rows("ALTER TABLE cursors ADD COLUMN fifth")
    with pytest.raises(sqlite3.OperationalError, match="columns"):
        await steps.writer.submit("step", insist=True)
    assert steps.writer.fault is None


async def test_an_error_after_a_commit_stops_no_later_one(steps, caplog):
    steps.afterwards = lambda: 1 / 0
    assert [await steps.writer.submit(name) for name in "ab"] == await steps.stored() == ["a", "b"]
    assert "ZeroDivisionError" in caplog.text
