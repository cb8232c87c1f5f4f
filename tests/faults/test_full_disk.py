"""A disk that is really full: the operator gets out with the product's own commands."""

import asyncio
import os
import subprocess
from contextlib import closing, suppress

import pytest

from openclaw_store import Attachment
from openclaw_store.clock import DAY, MINUTE
from openclaw_store.errors import StoreError
from openclaw_store.maintenance.backups import back_up, restore
from openclaw_store.reading import Reader
from openclaw_store.store.files import read_only
from openclaw_store.store.schema import prepare
from openclaw_store.testing import Harness
from tests.faults.mounting import mounted
from tests.maintenance.looking import assert_sound, execute
from tests.store.test_released_data import RELEASED

LIMITS = {"messages_days": 1, "transcripts_days": 1, "outbox_days": 1}


@pytest.fixture
def database(tmp_path):
    with mounted(tmp_path / "disk", "-t", "tmpfs", "-o", "size=24m", "tmpfs") as disk:
        yield disk / "gateway.db"


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    return folder / "filler"


async def write_until_refused(harness):
    harness.model.script = lambda request: ["ok"]
    for number in range(1000):
        try:
            await harness.person(f"p{number % 9}").says("word " * 10_000)
        except StoreError as refusal:
            assert "disk is full" in str(refusal)
            return number
    raise AssertionError("the disk never filled")


@pytest.mark.parametrize("running", [True, False])
async def test_prune_gets_out_of_a_disk_that_the_database_filled_again_and_again(
    start, database, tmp_path, running
):
    harness = await start()
    for _ in range(3):
        assert await write_until_refused(harness) > 50
        if not running:
            await harness.gateway.close(grace_ms=0)
        back_up(database, tmp_path / "backup.db", overwrite=True)
        harness.clock.jump(30 * DAY)
        if not running:
            await harness.start()

        assert (await harness.gateway.controls.prune(**LIMITS)).messages > 50
        await harness.clock.advance(MINUTE)
        assert harness.gateway.health().can_store
    assert_sound(database)


@pytest.mark.parametrize("first", ["read", "back up", "start"])
async def test_on_a_disk_that_something_else_filled(database, tmp_path, first):
    async with Harness(database) as harness:
        await (ada := harness.person("ada")).says("one")
        harness.model.hold()
        await ada.says("two")
    filler = fill(database.parent)
    if first == "read":
        assert Reader(database).search("one")["items"]
    elif first == "back up":
        assert back_up(database, tmp_path / "backup.db").bytes

    async with harness:
        assert ada.replies == ["re: one", "re: two"]
        await write_until_refused(harness)
        filler.unlink()
        await harness.clock.advance(MINUTE)
        await ada.says("word " * 100_000)
        assert ada.replies[-1] == "ok"
        assert database.with_name("gateway.db.reserve").stat().st_size


async def test_a_log_that_has_taken_the_last_of_the_space_gives_it_back(start, database):
    harness = await start()
    ada, log = harness.person("ada"), database.with_name("gateway.db-wal")
    with closing(read_only(database)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM messages")
        while log.stat().st_size < 6_000_000:
            await ada.says("hello")
        harness.model.will(release := asyncio.Event(), "word " * 500)
        await ada.says("last")
    fill(database.parent)
    release.set()
    await harness.clock.advance(MINUTE)

    await ada.says("again")
    assert ada.replies[-2].startswith("word") and log.stat().st_size < 1_000_000


async def test_a_disk_that_ate_the_reserve_too_is_still_read_and_backed_up(database, tmp_path):
    async with Harness(database) as harness:
        await harness.person("ada").says("one")
    database.with_name("gateway.db.reserve").unlink()
    fill(database.parent)

    with pytest.raises(StoreError, match="disk is full"):
        await harness.start()
    assert Reader(database).search("one")["items"]
    assert back_up(database, tmp_path / "backup.db").bytes


def test_an_upgrade_that_would_not_fit_changes_nothing_and_says_what_it_needs(database):
    execute(database, "PRAGMA journal_mode = wal;" + (RELEASED / "gateway.sql").read_text("utf-8"))
    before = database.read_bytes()
    database.with_name("gateway.db.before-0002.part").write_bytes(before * 2)  # of a killed one
    filler = fill(database.parent)
    os.truncate(filler, filler.stat().st_size - 100_000)

    with pytest.raises(StoreError, match=r"needs \d+ MB free"):
        prepare(database)
    assert database.read_bytes() == before and not any(database.parent.glob("*.before-*"))

    os.truncate(filler, filler.stat().st_size - 2_000_000)
    prepare(database)
    assert_sound(database)


async def test_a_disk_that_has_turned_read_only_is_backed_up(database, tmp_path):
    async with Harness(database) as harness:
        await harness.person("ada").says("one")
    subprocess.run(["mount", "-o", "remount,ro", database.parent], check=True)
    back_up(database, tmp_path / "backup.db")
    assert Reader(tmp_path / "backup.db").search("one")["items"]


async def test_a_database_that_is_linked_to_another_disk_is_restored_there(database, tmp_path):
    (link := tmp_path / "link.db").symlink_to(database)
    async with Harness(link) as harness:
        harness.channel.files["photo"] = b"a photo"
        await harness.person("ada").says("one", attachments=[Attachment(ref="photo")])
    back_up(link, backup := tmp_path / "backup.db")

    restored = restore(backup, link)

    assert link.is_symlink() and restored.copied.attachments == 1
    async with harness:
        receipt = await harness.gateway.controls.erase(sender="memory:ada")
    assert set(receipt.copies) == {str(backup), restored.kept}
