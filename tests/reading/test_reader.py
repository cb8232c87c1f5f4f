import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from openclaw_store import Refused, Usage
from openclaw_store.errors import InvalidRequest, NotFound, StoreError
from openclaw_store.reading import Reader
from openclaw_store.store.copies import copy_database

ADA = "agent:main:memory:direct:ada"


def column(page, name):
    return [row[name] for row in page["items"]]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


async def test_session_pages_miss_nobody_who_was_active_at_the_same_instant(start, reader):
    harness = await start()
    for name in "abcde":
        await harness.person(name).says("hi")
    await harness.clock.advance(1)
    await harness.person("b").says("again")
    seen, page = [], {"next": None}
    for _ in range(3):
        page = reader.sessions(before=page["next"], limit=2)
        seen += [key[-1] for key in column(page, "session_key")]
    assert (seen, page["next"]) == (list("bedca"), None)


async def test_a_transcript_pages_both_ways_in_the_order_said(start, reader):
    ada = (await start()).person("ada")
    await ada.says("one")
    await ada.says("two")
    latest = reader.transcript(ADA, limit=3)
    assert column(latest, "content") == ["re: one", "two", "re: two"]
    assert column(reader.transcript(ADA, before=latest["next"]), "content") == ["one"]
    first = reader.transcript(ADA, after=0, limit=2)
    rest = reader.transcript(ADA, after=first["next"], limit=2)
    assert (column(rest, "content"), rest["next"]) == (["two", "re: two"], None)


async def test_lists_and_counts_show_what_waits_and_what_failed(start, reader):
    harness = await start()
    harness.channel.faults.append(Refused("blocked"))
    await harness.person("bob").says("lost")
    await harness.person("cy").says("fine")
    await harness.person("cy", group="club").says("chatter")
    harness.model.hold()
    await harness.person("ada").says("first")
    await harness.person("ada").says("second")

    assert column(reader.queue(), "text") == ["second"]
    assert column(reader.history(), "text") == ["chatter"]
    assert column(reader.messages(status="queued", session=ADA), "text") == ["second"]
    assert column(reader.runs(status="running"), "session_key") == [ADA]
    assert column(reader.outbox(status="failed"), "text") == ["re: lost"]
    assert column(reader.outbox(conversation="cy", after=0), "text") == ["re: fine"]
    assert column(reader.sessions(state="running"), "queued") == [1]
    counts = reader.counts()
    assert counts["sessions"] == {"idle": 3, "running": 1}
    assert (counts["messages"], counts["waiting_messages"], counts["failed_replies"]) == (5, 1, 1)


async def test_usage_is_totalled_with_the_largest_first(start, reader):
    harness = await start()
    for name, tokens in (("bob", 10), ("ada", 200), ("ada", 100)):
        harness.model.will("ok", Usage(tokens, 1))
        await harness.person(name).says("hi")
    assert [(row["calls"], row["input_tokens"]) for row in reader.usage()] == [(3, 310)]
    assert [row["input_tokens"] for row in reader.usage(by="session")] == [300, 10]
    bob = reader.usage(by="session")[-1]["key"]
    assert [row["input_tokens"] for row in reader.usage(by="model", session=bob)] == [10]
    assert reader.usage(since="2999-01-01") == []


def test_a_question_that_cannot_be_answered_says_so(reader):
    with pytest.raises(NotFound, match="no session 'x'"):
        reader.session("x")
    for ask in (
        lambda: reader.sessions(before="yesterday"),
        lambda: reader.messages(limit=0),
        lambda: reader.trace(2**70),
        lambda: reader.session("\ud800"),
    ):
        with pytest.raises(InvalidRequest):
            ask()


async def test_a_killed_gateways_log_is_read_and_left_as_it_is(start, database, tmp_path):
    await (await start()).person("ada").says("in the log")
    (killed := tmp_path / "killed").mkdir()
    # By another process, since closing the file in this one would drop the gateway's locks.
    subprocess.run(["cp", database, f"{database}-wal", killed], check=True)
    before = contents(killed)
    assert column(Reader(killed / database.name).messages(), "text") == ["in the log"]
    assert contents(killed).items() >= before.items()


@pytest.mark.parametrize("kind", ["backup", "stopped"])
async def test_a_read_only_folder_is_read_without_a_new_file(
    start, database, tmp_path, monkeypatch, kind
):
    harness = await start()
    await harness.person("ada").says("kept")
    await harness.gateway.close()
    (folder := tmp_path / "shelf #1?").mkdir()
    (copy_database if kind == "backup" else shutil.copy)(database, folder / "copy.db")
    before = contents(folder)
    monkeypatch.setattr(os, "access", lambda *_: False)  # No mode stops root.
    assert column(Reader(folder / "copy.db").search("kept"), "id") == [2, 1]
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda path: path.unlink(), "There is no database"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(b"junk" * 500), "damaged"),
        ("DROP TABLE alembic_version", "another program's"),
        ("UPDATE alembic_version SET version_num = '9999'", "newer release"),
    ],
)
def test_an_unusable_file_gets_one_line_and_is_untouched(reader, database, spoil, told):
    if callable(spoil):
        spoil(database)
    else:
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(spoil)
    before = contents(database.parent).get(database.name)
    for ask in (reader.sessions, lambda: reader.sql("SELECT 1")):
        with pytest.raises(StoreError, match=told) as refusal:
            ask()
        assert "\n" not in str(refusal.value)
    assert contents(database.parent).get(database.name) == before


def test_reading_imports_no_heavy_library(database):
    program = (
        "import sys, openclaw_service.cli; from openclaw_store.reading import Reader;"
        f"Reader({str(database)!r}).search('x');"
        "print({'sqlalchemy', 'pydantic', 'asyncio', 'rich'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
