import asyncio
import sqlite3
import stat
import threading
from contextlib import closing

import pytest

from openclaw_store import File
from openclaw_store.errors import DatabaseInUse, StoreError
from openclaw_store.testing import Harness


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


async def test_all_that_the_gateway_creates_is_private(tmp_path):
    folder = tmp_path / "상태 폴더?"
    async with Harness(folder / "gate%way#1.db") as harness:
        await harness.person("ada").says("hello")
        await harness.gateway.attach(File(b"photo", "image/png"))
        assert harness.sql("SELECT reply FROM v_exchanges") == ["re: hello"]
        modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in (folder, *folder.rglob("*"))}

    assert modes == {(True, 0o700), (False, 0o600)}


async def test_a_second_gateway_is_refused_and_the_first_goes_on(start, database):
    first = await start()
    with pytest.raises(DatabaseInUse, match="Another gateway is using"):
        await Harness(database).start()

    database.with_name("gateway.db.lock").unlink()
    with pytest.raises(DatabaseInUse, match="Another gateway is using"):
        await Harness(database).start()

    ada = first.person("ada")
    await ada.says("hello")
    assert ada.replies == ["re: hello"]


def damage_the_header(path):
    path.write_bytes(b"garbage" + path.read_bytes()[7:])


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[:20_000])


def come_from_the_future(path):
    execute(path, "UPDATE alembic_version SET version_num = '9999'")


def belong_to_another_program(path):
    path.unlink()
    execute(path, "CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (damage_the_header, "damaged"),
        (cut_in_half, "damaged"),
        (come_from_the_future, "newer release"),
        (belong_to_another_program, "another program's"),
    ],
)
async def test_a_file_that_cannot_be_used_is_refused_and_left_alone(database, spoil, told):
    spoil(database)
    before = database.read_bytes()
    with pytest.raises(StoreError, match=told) as refusal:
        await Harness(database).start()

    assert "\n" not in str(refusal.value)
    assert database.read_bytes() == before


async def test_a_folder_in_place_of_the_file_is_refused(tmp_path):
    with pytest.raises(StoreError, match="Check the path"):
        await Harness(tmp_path).start()


async def test_closing_leaves_no_task_and_no_thread_of_its_own(database):
    await asyncio.to_thread(int)  # The loop's own worker thread stays.
    tasks, threads = asyncio.all_tasks(), set(threading.enumerate())
    async with Harness(database) as harness:
        harness.model.hold()
        await harness.person("ada").says("hello")

    assert asyncio.all_tasks() == tasks
    for thread in set(threading.enumerate()) - threads:
        if not thread.name.startswith("asyncio"):
            thread.join(5)
            assert not thread.is_alive()


async def test_an_outside_tool_can_read_every_table_and_view(start):
    harness = await start()
    await harness.person("ada").says("hello")
    await harness.clock.advance(60_000)

    names = harness.sql("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    rows = {name: harness.sql(f"SELECT * FROM {name}") for name in names}
    assert len(rows["search_index"]) == len(rows["v_transcript"]) == 2
