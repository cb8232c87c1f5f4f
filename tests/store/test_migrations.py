import sqlite3
import stat
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from openclaw_store.clock import MINUTE
from openclaw_store.errors import StoreError
from openclaw_store.maintenance.backups import restore
from openclaw_store.reading import Reader
from openclaw_store.store import schema
from openclaw_store.store.tables import metadata
from openclaw_store.testing import Harness
from tests.maintenance.looking import assert_sound, execute
from tests.store.make_dump import CONFIG, DUMPS

RELEASED = schema.REVISIONS


def alembic_config(**attributes):
    config = Config(attributes=attributes)
    config.set_main_option("script_location", "openclaw_store_migrations:.")
    return config


def loaded(revision, folder):
    path = folder / "old.db"
    execute(path, "PRAGMA journal_mode = wal;" + (DUMPS / f"{revision}.sql").read_text("utf-8"))
    return path


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        definitions = sorted(database.execute("SELECT name, sql FROM sqlite_master"))
        tables = ["alembic_version", *metadata.tables]
        return definitions, [database.execute(f"SELECT * FROM {t}").fetchall() for t in tables]


def conditions(path):
    """What Alembic does not compare: checks, and the conditions of partial indexes."""
    engine = create_engine(f"sqlite:///{path}")
    with engine.connect() as connection:
        indexes = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'index'")
        checks = inspect(connection).get_check_constraints
        found = {(table, c["sqltext"]) for table in metadata.tables for c in checks(table)}
        found |= set(indexes.scalars()) - {None}
    engine.dispose()
    return found


def test_the_revisions_are_those_that_a_start_expects():
    newest_first = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    assert tuple(script.revision for script in newest_first)[::-1] == RELEASED


@pytest.mark.parametrize("revision", [None, *RELEASED])
def test_migrating_leads_to_the_models(revision, tmp_path, database):
    path = loaded(revision, tmp_path) if revision else database
    schema.prepare(path)
    engine = create_engine(f"sqlite:///{tmp_path / 'models.db'}")
    metadata.create_all(engine)
    engine.dispose()

    command.check(alembic_config(database=path))
    assert conditions(path) == conditions(tmp_path / "models.db")


async def assert_resumes(path):
    paid = []

    def pay() -> str:
        """Pay the bill."""
        paid.append(True)
        return "paid"

    async with Harness(path, CONFIG, tools=[pay]) as harness:
        assert (await harness.gateway.receive(harness.person("ada").message("again"))).duplicate
        await harness.clock.advance(5 * MINUTE)
        replies = {name: harness.person(name).replies for name in ("ada", "bob", "di")}
        await harness.person("cy", group="club").says("and?", mentioned=True, id="new")
        await harness.clock.advance(MINUTE)

    assert replies == {
        "ada": ["re: pay the bill", "re: queued"],
        "bob": ["re: pending"],
        "di": ["re: debouncing"],
    }
    assert paid == []
    assert any("pelican" in request.entries[0].content for request in harness.model.requests)
    assert "an aside" in harness.model.requests[-1].entries[-1].prompt
    assert harness.sql("SELECT sum(input_tokens) FROM v_usage") == [12]


@pytest.mark.parametrize("revision", RELEASED)
async def test_a_database_caught_mid_run_resumes_under_the_latest_schema(revision, tmp_path):
    await assert_resumes(path := loaded(revision, tmp_path))
    assert len(Reader(path).search("pelican")["items"]) == 1
    assert_sound(path)


async def test_an_upgrade_takes_a_copy_first_which_the_old_release_can_go_back_to(
    release, tmp_path, monkeypatch
):
    before = contents(path := loaded(RELEASED[-1], tmp_path))
    release()
    await assert_resumes(path)

    copy = tmp_path / "old.db.before-next"
    assert contents(copy) == before
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    monkeypatch.undo()
    with pytest.raises(StoreError, match="newer release"):
        schema.prepare(path)
    restore(copy, path, Harness(path).clock)
    await assert_resumes(path)


def test_a_failed_migration_leaves_the_old_schema_whole(release, tmp_path):
    before = contents(path := loaded(RELEASED[-1], tmp_path))
    release("DELETE FROM a_table_that_never_was")
    with pytest.raises(StoreError, match="a_table_that_never_was"):
        schema.prepare(path)
    assert contents(path) == contents(tmp_path / "old.db.before-next") == before
