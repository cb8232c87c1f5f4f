"""SQLite moves rows as their neighbours grow and shrink, and leaves their old bytes behind."""

import asyncio
from random import Random

import pytest

from openclaw_store.engine.exclusive import run_exclusively
from openclaw_store.maintenance import purging
from tests.maintenance.looking import assert_sound, execute, files_holding


@pytest.mark.parametrize(("seed", "auto_vacuum"), [(0, "none"), (1, "none"), (2, "full")])
async def test_what_moved_rows_left_behind_goes_while_other_rows_keep_moving(
    start, database, monkeypatch, seed, auto_vacuum
):
    monkeypatch.setattr(purging, "PAGES_A_TURN", 8)
    execute(database, f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    harness, random, kept = await start(), Random(seed), {}
    engine = harness.gateway._engine

    def commit(sql, rows):
        return run_exclusively(engine, lambda db: db.commit([(sql, rows)]))

    def scatter(word, count):
        rows = {random.getrandbits(40): word * random.randint(1, 40) for _ in range(count)}
        kept.update(rows)
        return commit("INSERT INTO prompts VALUES (?, ?)", list(rows.items()))

    for _ in range(10):
        await scatter("pelican ", 400)
        await scatter("zebrafish ", 40)
    await commit("DELETE FROM prompts WHERE text LIKE ?", [("zebrafish%",)])
    await run_exclusively(engine, lambda db: db.rows("PRAGMA wal_checkpoint(TRUNCATE)"))
    assert files_holding("zebrafish", harness.database) == ["gateway.db"]

    purged = asyncio.create_task(purging.purge(engine))
    while not purged.done():
        await scatter("pelican ", 10)

    assert purged.result() is None
    assert files_holding("zebrafish", harness.database) == []
    left = {hash: text for hash, text in kept.items() if "pelican" in text}
    assert dict(harness.sql("SELECT hash, text FROM prompts")) == left
    assert_sound(harness.database)
