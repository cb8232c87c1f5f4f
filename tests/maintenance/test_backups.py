import asyncio
import os
import shutil
import stat

import pytest

from openclaw_store import Attachment, Gateway, InboundMessage, RetryLater, Sent
from openclaw_store.clock import DAY, MINUTE
from openclaw_store.errors import DatabaseInUse, InvalidRequest, StoreError
from openclaw_store.maintenance.backups import back_up, restore
from openclaw_store.reading import Reader
from openclaw_store.store.media import media_folder_of
from tests.maintenance.looking import assert_sound, execute


@pytest.fixture
def backup(tmp_path_factory):
    return tmp_path_factory.mktemp("backups") / "monday?.db"


@pytest.fixture
async def harness(start):
    harness = await start()
    harness.channel.files["photo"] = b"a photo"
    await harness.person("ada").says("before", attachments=(Attachment(ref="photo"),))
    return harness


def texts(database):
    return [row["text"] for row in reversed(Reader(database).messages()["items"])]


def attachments(database):
    return [file.read_bytes() for file in media_folder_of(database).glob("*")]


async def test_a_backup_is_a_private_database_with_its_attachments(harness, database, backup):
    copied = back_up(database, backup)

    assert (texts(backup), attachments(backup)) == (["before"], [b"a photo"])
    assert (copied.attachments, copied.missing_attachments) == (1, [])
    assert {path.name for path in backup.parent.iterdir()} == {"monday?.db", "monday?.db.media"}
    modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in backup.parent.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


async def test_a_damaged_attachment_is_named_and_left_out(harness, database, backup):
    [file] = harness.gateway.files.folder.iterdir()
    file.write_bytes(b"rotten")
    assert back_up(database, backup).missing_attachments == [file.name]


async def test_a_local_reference_that_is_no_stored_file_does_not_stop_a_backup(
    harness, database, backup
):
    link = Attachment(ref="https://files.example/photo?signature=" + "a" * 300)
    await harness.gateway.receive(
        InboundMessage(channel="local", conversation="main", attachments=(link,))
    )
    copied = back_up(database, backup)
    assert (copied.attachments, copied.missing_attachments) == (1, [])


async def test_a_file_is_replaced_only_on_request(harness, database, backup):
    back_up(database, backup)
    await harness.person("ada").says("after")
    with pytest.raises(InvalidRequest, match="--force"):
        back_up(database, backup)
    assert texts(backup) == ["before"]

    back_up(database, backup, overwrite=True)
    assert (texts(backup), attachments(backup)) == (["before", "after"], [b"a photo"])


@pytest.mark.parametrize(
    "name", ["gateway.db", "gateway.db-wal", "gateway.db.media/x", "link", ".", "no/x"]
)
async def test_not_even_force_writes_over_the_database_or_a_folder(harness, database, name):
    database.with_name("link").symlink_to(database)
    with pytest.raises(InvalidRequest):
        back_up(database, database.parent / name, overwrite=True)
    assert (texts(database), attachments(database)) == (["before"], [b"a photo"])


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
async def test_only_a_file_gives_way_to_a_backup_or_a_restore(harness, database, backup, make):
    back_up(database, backup)
    make(other := backup.with_name("other"))
    before = sorted(backup.parent.iterdir()), other.stat()
    with pytest.raises(InvalidRequest, match="not a file"):
        back_up(database, other, overwrite=True)
    with pytest.raises(InvalidRequest, match="not a file"):
        restore(backup, other)
    assert (sorted(backup.parent.iterdir()), other.stat()) == before


async def test_a_backup_that_a_gateway_has_opened_is_replaced_once_it_is_free(
    harness, database, backup
):
    back_up(database, backup)
    await harness.person("ada").says("after")
    async with Gateway(backup, paused=True) as opened:
        await opened.controls.erase(sender="telegram:nobody")
        with pytest.raises(DatabaseInUse):
            back_up(database, backup, overwrite=True)
    back_up(database, backup, overwrite=True)
    assert texts(backup) == ["before", "after"]


async def test_an_erasure_leaves_a_backup_a_backup(harness, database, backup):
    back_up(database, backup)
    async with Gateway(backup, paused=True) as opened:
        assert (await opened.controls.erase(sender="memory:ada")).messages == 1
    assert texts(backup) == [None]
    assert {path.suffix for path in backup.parent.iterdir()} <= {".db", ".media", ".lock"}


async def test_another_gateways_database_is_no_backup(harness, database, backup):
    async with Gateway(backup, paused=True):
        pass
    with pytest.raises(InvalidRequest, match="a gateway's database"):
        back_up(database, backup, overwrite=True)


async def test_backups_and_inspection_go_on_while_the_gateway_writes(start, database, backup):
    harness = await start()
    log = database.with_name("gateway.db-wal").stat().st_ino
    acknowledged = 0

    def inspect_and_back_up():
        for _ in range(8):
            promised = acknowledged
            Reader(database).sessions()
            assert_sound(database)
            back_up(database, backup, overwrite=True)
            assert_sound(backup)
            assert Reader(backup).messages(limit=1)["items"][0]["id"] >= promised

    await harness.person("ada").says("hello")
    operator = asyncio.create_task(asyncio.to_thread(inspect_and_back_up))
    while not operator.done():
        acknowledged = (await harness.person(f"p{acknowledged % 5}").says("hello")).id
    await operator

    assert harness.sql("SELECT count(*) FROM v_exchanges WHERE reply NOT NULL") == [acknowledged]
    assert database.with_name("gateway.db-wal").stat().st_ino == log


async def test_a_restore_goes_back_and_keeps_what_it_replaced(harness, database, backup):
    back_up(database, backup)
    await (ada := harness.person("ada")).says("after")
    with pytest.raises(DatabaseInUse):
        restore(backup, database)
    await harness.gateway.close()

    kept = [restore(backup, database, harness.clock).kept for _ in range(2)]

    assert [texts(database.parent / name) for name in kept] == [["before", "after"], ["before"]]
    assert attachments(database.parent / kept[0]) == attachments(database) == [b"a photo"]
    await harness.start()
    await ada.says("later")
    asked = harness.model.requests[-1].entries[::2]
    assert [entry.content.split()[0] for entry in asked] == ["before", "later"]


async def test_the_log_of_a_killed_gateway_stays_with_its_database(harness, database, backup):
    back_up(database, backup)
    await harness.person("ada").says("only in the log")
    killed = backup.with_name("killed.db")
    for suffix in ("", "-wal", "-shm"):
        shutil.copy(f"{database}{suffix}", f"{killed}{suffix}")

    kept = restore(backup, killed).kept

    assert texts(killed) == ["before"]
    assert texts(killed.parent / kept) == ["before", "only in the log"]
    assert_sound(killed)


async def test_a_damaged_or_lost_database_is_restored(harness, database, backup):
    back_up(database, backup)
    await harness.gateway.close()
    database.write_bytes(b"garbage")
    shutil.rmtree(media_folder_of(database))
    elsewhere = database.parent / "new host" / "gateway.db"

    assert (database.parent / restore(backup, database).kept).read_bytes() == b"garbage"
    assert restore(backup, elsewhere).kept is None
    for restored in (database, elsewhere):
        assert (texts(restored), attachments(restored)) == (["before"], [b"a photo"])


async def test_a_copy_without_attachments_gets_those_that_are_here(harness, database, backup):
    back_up(database, backup)
    shutil.rmtree(media_folder_of(backup))
    await harness.gateway.close()
    restore(backup, database)
    assert attachments(database) == [b"a photo"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:50_000]),
        lambda file: file.write_bytes(file.read_bytes()[:-40_000] + b"\xff" * 40_000),
        lambda file: execute(file, "UPDATE alembic_version SET version_num = '9999'"),
    ],
    ids=["missing", "empty", "cut short", "overwritten", "newer"],
)
async def test_a_bad_backup_is_refused_before_anything_moves(harness, database, backup, spoil):
    back_up(database, backup)
    await harness.gateway.close()
    spoil(backup)
    before = sorted(database.parent.iterdir()), database.read_bytes()
    with pytest.raises(StoreError, match="monday"):
        restore(backup, database)
    assert (sorted(database.parent.iterdir()), database.read_bytes()) == before


@pytest.mark.parametrize(("age", "status"), [(MINUTE, "sent"), (2 * DAY, "failed")])
async def test_a_reply_sent_since_the_backup_is_not_sent_blindly(start, backup, age, status):
    harness = await start()
    harness.channel.faults.append(RetryLater("down"))
    await (ada := harness.person("ada")).says("hello")
    back_up(harness.database, backup)
    await harness.clock.advance(age)
    await harness.gateway.close()

    restore(backup, harness.database, harness.clock)
    harness.channel.checks.append(Sent("b0"))
    await harness.start()

    assert ada.replies == ["re: hello"]
    assert harness.sql("SELECT status FROM v_outbox") == [status]
    assert_sound(harness.database)
