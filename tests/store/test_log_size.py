from openclaw_store.store import connection
from openclaw_store.store.connection import Connection
from openclaw_store.store.schema import prepare


async def test_a_disk_that_fills_does_not_resume_checkpoints_that_an_erasure_has_stopped(
    tmp_path, monkeypatch
):
    prepare(path := tmp_path / "gateway.db")
    async with Connection.open(path) as database:
        await database.rows("PRAGMA wal_autocheckpoint = 0")
        monkeypatch.setattr(connection, "keep_reserve", lambda path: False)
        await database.make_room()
        assert await database.rows("PRAGMA wal_autocheckpoint") == [(0,)]
