"""Real faults of the file: no room, a failing write, another program's lock, a long reader."""

import resource
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from openclaw_store.clock import MINUTE
from openclaw_store.errors import StoreError
from openclaw_store.maintenance.housekeeping import PAGE_SIZE
from openclaw_store.store.files import read_only
from openclaw_store.store.watch import WAL_SIZE_LIMIT

PAGES_OF_TEXT = "word " * 4000


def pragma(harness, statement):
    return harness.gateway._engine.read(lambda db: db.rows(f"PRAGMA {statement}"))


def wal_size(harness):
    return Path(f"{harness.database}-wal").stat().st_size


@asynccontextmanager
async def no_room(harness):
    await pragma(harness, "max_page_count = 1")  # SQLite takes this for the present size.
    yield
    await pragma(harness, "max_page_count = 1000000")


@asynccontextmanager
async def failing_writes(harness):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (wal_size(harness), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@asynccontextmanager
async def foreign_lock(harness):
    await pragma(harness, "busy_timeout = 1")
    with closing(sqlite3.connect(harness.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


each_fault = pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (no_room, "disk is full. Free some disk space"),
        (failing_writes, "disk I/O error"),
        (foreign_lock, "Another program holds a write transaction"),
    ],
)


@each_fault
async def test_nothing_is_acknowledged_or_sent_unstored_and_work_goes_on_by_itself(
    start, caplog, fault, cause
):
    harness = await start()
    ada, bob = harness.person("ada"), harness.person("bob")
    harness.model.will(1000, PAGES_OF_TEXT)
    await ada.says("before")
    refused = bob.message(PAGES_OF_TEXT)

    async with fault(harness):
        with pytest.raises(StoreError, match=f"Nothing was stored.*{cause}"):
            await harness.gateway.receive(refused)
        await harness.clock.advance(MINUTE)
        health = harness.gateway.health()
        assert not health.can_store and cause in health.problems[0]
        assert ada.replies == []
        assert harness.sql("SELECT text, status FROM v_messages") == [("before", "running")]

    await harness.clock.advance(5000)
    assert " ".join(ada.replies).split() == PAGES_OF_TEXT.split()
    assert len(harness.model.requests) == 1
    assert harness.gateway.health().problems == ()
    assert caplog.text.count("Cannot write to the database") == 1

    harness.model.will("got it")
    assert not (await harness.gateway.receive(refused)).duplicate
    await harness.clock.advance()
    assert bob.replies == ["got it"]
    assert harness.sql("PRAGMA integrity_check") == ["ok"]


@each_fault
async def test_health_follows_the_disk_though_nobody_writes(start, fault, cause):
    harness = await start()

    async with fault(harness):
        with pytest.raises(StoreError):
            await harness.person("ada").says(PAGES_OF_TEXT)
        await harness.clock.advance(MINUTE)
        assert cause in harness.gateway.health().problems[0]

    await harness.clock.advance(5000)
    assert harness.gateway.health().problems == ()
    assert harness.sql("SELECT count(*) FROM cursors") == [0]


async def test_a_damaged_table_does_not_pass_for_healed(start):
    harness = await start()
    [page] = harness.sql("SELECT rootpage FROM sqlite_master WHERE name = 'messages'")
    await pragma(harness, "wal_checkpoint(TRUNCATE)")
    await pragma(harness, "shrink_memory")
    with harness.database.open("r+b") as file:
        file.seek((page - 1) * PAGE_SIZE)
        file.write(b"\xff" * PAGE_SIZE)

    with pytest.raises(StoreError, match="damaged"):
        await harness.person("ada").says("hello")
    await harness.clock.advance(MINUTE)

    assert "damaged" in harness.gateway.health().problems[0]


async def test_a_reply_that_was_sent_while_the_disk_failed_is_not_sent_again(start):
    harness = await start()
    ada, send = harness.person("ada"), harness.channel.send

    async def slow_send(message):
        await harness.clock.sleep(1000)
        return await send(message)

    harness.channel.send = slow_send
    await ada.says("hello")
    async with failing_writes(harness):
        await harness.clock.advance(MINUTE)
        assert harness.sql("SELECT status FROM v_outbox") == ["pending"]
    await harness.clock.advance(MINUTE)

    assert ada.replies == ["re: hello"]
    assert harness.sql("SELECT status, attempts FROM v_outbox") == [("sent", 1)]


async def test_a_start_on_a_failing_disk_names_the_cause_and_goes_on_once_it_heals(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hello")
    with closing(read_only(harness.database)) as reader:  # It keeps the log, as a kill would.
        reader.execute("SELECT * FROM v_sessions").fetchall()
        await harness.gateway.crash()
        async with failing_writes(harness):
            await harness.start()
            assert "disk I/O error" in harness.gateway.health().problems[0]
    await harness.clock.advance(5000)

    assert ada.replies == ["re: hello"]


async def write_twice_the_limit(harness):
    """The largest size that the write-ahead log reached."""
    harness.model.script = lambda request: ["ok"]
    sizes = []
    for number in range(42):
        await harness.person(f"writer{number}").says("x" * 400_000)
        sizes.append(wal_size(harness))
    assert harness.sql("SELECT count(*) FROM v_outbox WHERE status = 'sent'") == [42]
    return max(sizes)


async def test_the_write_ahead_log_stays_small_however_much_is_written(start):
    assert await write_twice_the_limit(await start()) < WAL_SIZE_LIMIT


async def test_a_long_reader_is_reported_holds_up_no_write_and_leaves_no_large_log(start):
    harness = await start()
    with closing(read_only(harness.database)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM v_sessions").fetchall()
        assert await write_twice_the_limit(harness) > WAL_SIZE_LIMIT
        await harness.clock.advance(5000)
        [problem] = harness.gateway.health().problems
        assert "long read" in problem

    await harness.clock.advance(5000)
    assert harness.gateway.health().problems == ()
    assert wal_size(harness) < WAL_SIZE_LIMIT
