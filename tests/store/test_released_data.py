"""What the first release stored opens whole under every later revision, and is never replaced."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from openclaw_store import Entry
from openclaw_store.clock import MINUTE
from openclaw_store.maintenance.backups import restore
from openclaw_store.reading import Reader
from openclaw_store.store import schema
from openclaw_store.store.changes import Changes
from openclaw_store.store.connection import Connection
from openclaw_store.testing import Harness
from tests.maintenance.looking import assert_sound, execute

RELEASED = Path(__file__).parent / "released"
NUMBERED = ("messages", "runs", "transcript", "outbox", "transitions")


@pytest.fixture
def released(tmp_path):
    path = tmp_path / "released.db"
    execute(path, "PRAGMA journal_mode = wal;" + (RELEASED / "gateway.sql").read_text("utf-8"))
    shutil.copytree(RELEASED / "media", f"{path}.media")
    return path


def views(path, like=None):
    """Each view's rows; with `like`, only the views and columns of that earlier reading."""
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = lambda cursor, row: dict(
            zip([c[0] for c in cursor.description], row, strict=True)
        )
        names = like or [
            row["name"]
            for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
        ]
        columns = {name: ", ".join(like[name][0]) if like and like[name] else "*" for name in names}
        return {
            name: database.execute(f"SELECT {columns[name]} FROM {name}").fetchall()
            for name in names
        }


def highest_ids(path):
    with closing(sqlite3.connect(path)) as database:
        return dict(database.execute("SELECT name, seq FROM sqlite_sequence"))


async def assert_goes_on(path, before, used_ids):
    assert views(path, like=before) == before
    async with Harness(path) as harness:
        harness.clock.jump(10 * MINUTE)
        await harness.person("bob").says("and now?", id="new")
        assert "doubled" in [entry.content for entry in harness.model.requests[-1].entries]
    after = views(path, like=before)
    for name in (
        "v_messages",
        "v_runs",
        "v_transcript",
        "v_outbox",
        "v_transitions",
        "v_exchanges",
    ):
        old, new = after[name][: len(before[name])], after[name][len(before[name]) :]
        assert old == before[name]
        assert min(row["id"] for row in new) > used_ids.get(name.removeprefix("v_"), 0)
    assert_sound(path)


async def test_every_view_reads_the_same_and_writing_goes_on(released):
    before, used_ids = views(released), highest_ids(released)
    assert [name for name, rows in before.items() if not rows] == ["v_queue"]
    schema.prepare(released)
    await assert_goes_on(released, before, used_ids)
    assert Reader(released).search("펠리컨")["items"]


async def test_so_it_does_after_a_revision_that_rebuilds_every_table(released, release):
    before, used_ids = views(released), highest_ids(released)
    release(rebuilding=NUMBERED)
    schema.prepare(released)
    await assert_goes_on(released, before, used_ids)


async def test_so_it_does_when_even_the_record_of_used_ids_is_lost(released):
    before = views(released)
    execute(released, "DELETE FROM sqlite_sequence")
    schema.prepare(released)
    await assert_goes_on(released, before, {})


async def test_a_backup_of_that_release_is_restored_with_its_files(released, tmp_path):
    before, used_ids = views(released), highest_ids(released)
    restored = restore(released, path := tmp_path / "restored.db")
    assert (restored.copied.attachments, restored.copied.missing_attachments) == (2, [])
    schema.prepare(path)
    await assert_goes_on(path, before, used_ids)


def test_who_spent_what_and_where_the_owner_writes_are_worked_out(released):
    schema.prepare(released)
    spent = {row["sender_id"]: row["cost"] for row in views(released)["v_sender_usage"]}
    assert (spent["bob"], spent["eve"]) == (0.75, 0.25)
    assert Harness(released).sql("SELECT sender_id FROM owner_chats") == ["ada"]


async def test_a_new_row_with_a_taken_id_fails_its_commit(released):
    schema.prepare(released)
    before, changes = views(released), Changes()
    changes.add(Entry("user", "an impostor", id=1, session_key="agent:main:main"))
    async with Connection.open(released) as connection:
        with pytest.raises(sqlite3.IntegrityError):
            await connection.commit(changes.writes())
    assert views(released) == before
