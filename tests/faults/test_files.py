"""The database's files are deleted, replaced or cut short, under the gateway or between starts."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from openclaw_store import File, RetryLater, Sent
from openclaw_store.clock import MINUTE
from openclaw_store.errors import StoreError
from openclaw_store.maintenance.backups import back_up, restore
from openclaw_store.store import watch
from openclaw_store.store.files import beside, media_folder_of
from openclaw_store.store.schema import prepare
from openclaw_store.testing import Harness


def copy(source, target, *options):
    """In another process: closing a file in this one would drop SQLite's locks on it."""
    subprocess.run(["cp", "-r", *options, source, target], check=True)


def texts(harness):
    return harness.sql("SELECT text FROM v_messages ORDER BY id")


def deleted(suffix):
    return lambda database, older: beside(database, suffix).unlink()


def emptied(suffix):
    return lambda database, older: os.truncate(beside(database, suffix), 0)


def replaced(database, older):
    older.replace(database)


def rolled_back(database, older):
    """Not to a backup, but to a copy of the file itself."""
    with closing(sqlite3.connect(older)) as copy:
        copy.execute("PRAGMA journal_mode = wal")
    older.replace(database)


def overwritten(database, older):
    copy(older, database)


def all_deleted(database, older):
    shutil.rmtree(database.parent)


@pytest.fixture
def older(tmp_path_factory):
    return tmp_path_factory.mktemp("backups") / "older.db"


async def with_a_history(harness, older):
    """One message is in the backup, a second in the file, and a third only in the log."""
    ada = harness.person("ada")
    await ada.says("one")
    back_up(harness.database, older)
    await ada.says("two")
    await harness.gateway.close()
    await harness.start()
    await ada.says("three")
    return ada


@pytest.mark.parametrize(
    "mishap", [deleted(""), deleted("-wal"), deleted("-shm"), replaced, all_deleted]
)
async def test_a_file_that_goes_under_the_gateway_stops_it_and_nothing_is_lost(
    start, database, older, mishap
):
    ada = await with_a_history(harness := await start(), older)
    mishap(database, older)

    with pytest.raises(StoreError, match=r"while the gateway ran\. Nothing is lost"):
        await ada.says("four")
    await harness.clock.advance(MINUTE)
    health = harness.gateway.health()
    assert not health.can_store and "gateway.db" in health.problems[0]

    await harness.gateway.close()
    if rescued := re.search("restore (.*)`", health.problems[0]):
        restore(Path(rescued[1]), database)
    await harness.start()
    await ada.says("four")
    assert texts(harness) == ["one", "two", "three", "four"]


@pytest.mark.parametrize("mishap", [emptied(""), emptied("-wal"), overwritten])
async def test_a_file_that_is_cut_or_overwritten_stops_the_gateway_and_its_next_start(
    start, database, older, mishap
):
    ada = await with_a_history(harness := await start(), older)
    mishap(database, older)

    with pytest.raises(StoreError, match="cut short or overwritten"):
        await ada.says("four")
    await harness.gateway.close()
    with pytest.raises(StoreError, match="restore"):
        await harness.start()


async def test_an_idle_gateway_reports_a_deleted_database_and_saves_it(start, database):
    harness = await start()
    await harness.person("ada").says("one")
    database.unlink()
    assert not harness.gateway.health().can_store
    await harness.gateway.close()
    with pytest.raises(StoreError, match=r"missing or empty.*restore` \S+\.rescued-"):
        await harness.start()


async def test_what_an_operator_may_well_do_stops_nothing(start, database, older):
    ada = await with_a_history(harness := await start(), older)
    for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM", "PRAGMA wal_checkpoint"):
        with closing(sqlite3.connect(database)) as other:
            other.execute(statement).fetchall()
        os.utime(database)
        await ada.says(statement)
    await harness.gateway.close()
    copy(database.parent, moved := older.with_name("moved"))
    async with Harness(moved / database.name) as elsewhere:
        assert len(texts(elsewhere)) == 6


def another_gateways(database, older):
    prepare(other := older.with_name("other.db"))
    other.replace(database)


@pytest.mark.parametrize(
    ("mishap", "told"),
    [
        (deleted(""), "missing or empty"),
        (emptied(""), "missing or empty"),
        (deleted("-wal"), "lacks its latest messages"),
        (emptied("-wal"), "lacks its latest messages"),
        (overwritten, "is a backup, but .*-wal is the log of the database that it replaced"),
    ],
)
async def test_a_start_after_a_crash_is_refused_if_a_file_has_gone(
    start, database, older, mishap, told
):
    await with_a_history(await start(), older)
    copy(database.parent, crashed := older.with_name("crashed"))
    mishap(database := crashed / database.name, older)
    logs = {file: file.read_bytes() for file in crashed.glob("*-wal") if file.stat().st_size}

    for _ in range(2):
        with pytest.raises(StoreError, match=told):
            await Harness(database).start()
    assert {file: file.read_bytes() for file in logs} == logs


@pytest.mark.parametrize(
    ("mishap", "told"),
    [
        (deleted(""), "missing"),
        (rolled_back, "older copy"),
        (another_gateways, "is not the database"),
    ],
)
async def test_a_start_over_another_file_is_refused_until_the_operator_says_so(
    start, database, older, mishap, told
):
    await with_a_history(harness := await start(), older)
    await harness.gateway.close()
    mishap(database, older)

    with pytest.raises(StoreError, match=told) as refusal:
        await harness.start()
    Path(re.search(r"delete (\S+)\.$", str(refusal.value))[1]).unlink()
    await harness.start()
    assert "three" not in texts(harness)


async def test_a_backup_that_is_put_back_by_hand_is_served_and_nothing_is_sent_blindly(
    start, database, older, caplog
):
    harness = await start()
    harness.channel.faults.append(RetryLater("down"))
    await (ada := harness.person("ada")).says("one")
    back_up(database, older)
    await harness.clock.advance(MINUTE)
    await ada.says("two")
    await harness.gateway.close()
    copy(older, database)

    harness.channel.checks.append(Sent("b0"))
    await harness.start()
    await ada.says("three")
    assert texts(harness) == ["one", "three"] and "an earlier backup" in caplog.text
    assert ada.replies == ["re: one", "re: two", "re: three"]


@pytest.mark.parametrize("table", ["sessions", "messages", "outbox", "transcript_by_session"])
async def test_a_page_that_was_damaged_after_a_crash_is_found_at_the_start(
    start, database, older, table
):
    harness = await start()
    await harness.person("ada").says("one")
    await harness.clock.advance(MINUTE)
    [page] = harness.sql(f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    copy(database.parent, crashed := older.with_name("crashed"))
    for log in crashed.glob("gateway.db-*"):  # All of it is in the file by now.
        log.unlink()
    with (database := crashed / database.name).open("r+b") as file:
        os.pwrite(file.fileno(), bytes(4096), (page - 1) * 4096)

    with pytest.raises(StoreError, match=r"gateway\.db is damaged"):
        await Harness(database).start()


async def test_a_page_that_was_damaged_under_the_gateway_is_found_at_its_next_start(start):
    harness = await start()
    await (ada := harness.person("ada")).says("one")
    await harness.clock.advance(MINUTE)
    [page] = harness.sql("SELECT rootpage FROM sqlite_master WHERE name = 'dismissals'")
    zero = ["dd", f"of={harness.database}", "bs=4096", f"seek={page - 1}", "conv=notrunc"]
    subprocess.run(zero, input=bytes(4096), check=True, capture_output=True)
    os.utime(harness.database, (1, 1))  # A file's clock is too coarse for so quick a test.
    await ada.says("two")
    await harness.gateway.close()

    with pytest.raises(StoreError, match=r"gateway\.db is damaged"):
        await harness.start()


async def test_a_start_after_a_crash_alone_reads_no_more_than_another(start, older, monkeypatch):
    harness = await start()
    await harness.person("ada").says("one")
    await harness.clock.advance(MINUTE)
    await harness.gateway.controls.erase(sender="memory:nobody")
    copy(harness.database.parent, crashed := older.with_name("crashed"), "-p")
    monkeypatch.delattr(watch, "_is_intact")
    async with Harness(crashed / harness.database.name) as again:
        assert texts(again) == ["one"]


async def test_without_its_attachments_the_gateway_waits_for_them(start, database):
    harness = await start()
    ada, folder = harness.person("ada"), media_folder_of(database)
    await harness.gateway.attach(File(b"photo", "image/png"))
    await ada.says("one")
    away = folder.rename(folder.with_name("away"))
    with pytest.raises(StoreError, match=r"attachments .* are gone"):
        await ada.says("two")
    await harness.gateway.close()
    with pytest.raises(StoreError, match=r"attachments .* are gone"):
        await harness.start()

    away.rename(folder)
    await harness.start()
    await ada.says("two")
    assert ada.replies == ["re: one", "re: two"]


async def damage_the_middle_of_a_chat(harness):
    ada = harness.person("ada")
    for number in range(30):
        harness.model.will(f"answer {number} " + "word " * 100)
        await ada.says("note")
    await harness.gateway.close()
    whole = harness.database.read_bytes()
    with closing(sqlite3.connect(harness.database)) as database:
        leaves = "SELECT pageno FROM dbstat WHERE name = 'transcript' AND pagetype = 'leaf'"
        [(page,)] = database.execute(f"{leaves} LIMIT 1 OFFSET 2")
    harness.database.write_bytes(whole[: (page - 1) * 4096] + bytes(4096) + whole[page * 4096 :])
    return ada


async def test_a_page_that_was_damaged_between_starts_is_found_at_the_start(start):
    await damage_the_middle_of_a_chat(harness := await start())
    with pytest.raises(StoreError, match=r"gateway\.db is damaged"):
        await harness.start()


async def test_a_page_that_decayed_unseen_costs_one_chat_its_older_context(start, database):
    ada = await damage_the_middle_of_a_chat(harness := await start())
    beside(database, ".state").unlink()
    await harness.start()

    await ada.says("again")
    await (bob := harness.person("bob")).says("hello")
    assert (ada.replies[-1], bob.replies) == ("re: again", ["re: hello"])
    assert "answer 29" in repr(harness.model.requests[-2].entries)
    assert "damaged" in harness.gateway.health().problems[0]
    await harness.gateway.close()
    with pytest.raises(StoreError, match="is damaged"):
        await harness.start()
