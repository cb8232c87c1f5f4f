import asyncio
import os

import pytest

from openclaw_store import Attachment, File, InboundMessage, RetryLater, ToolCall
from openclaw_store.clock import DAY, HOUR, SECOND
from openclaw_store.errors import InvalidRequest
from openclaw_store.maintenance.pruning import Pruned
from openclaw_store.reading import Reader
from tests.maintenance.looking import assert_sound, execute

EVERYTHING = {"messages_days": 1, "transcripts_days": 1, "outbox_days": 1, "transitions_days": 1}


def look_up() -> str:
    """Find something."""
    return "found"


def make_old(harness):
    for file in harness.gateway.files.folder.iterdir():
        os.utime(file, (0, 0))


async def test_nothing_is_deleted_by_default(start):
    harness = await start()
    await harness.person("ada").says("hello")
    await harness.clock.advance(100 * DAY)
    assert await harness.gateway.controls.prune() == Pruned()
    assert harness.sql("SELECT reply FROM v_exchanges") == ["re: hello"]
    assert len(harness.sql("SELECT id FROM v_transcript")) == 2


async def test_old_rows_leave_the_tables_the_index_and_the_models_memory(start):
    harness = await start()
    await (ada := harness.person("ada")).says("pelican")
    await harness.clock.advance(10 * DAY)
    await ada.says("heron")

    dry = await harness.gateway.controls.prune(dry_run=True, **EVERYTHING)
    assert (
        await harness.gateway.controls.prune(**EVERYTHING)
        == dry
        == Pruned(1, 1, 2, 1, 2, model_calls=1)
    )

    await ada.says("next")
    assert [e.content for e in harness.model.requests[-1].entries] == ["heron", "re: heron", "next"]
    assert harness.sql("SELECT rowid FROM search_index('pelican')") == []
    assert Reader(harness.database).search("heron")["items"]
    assert_sound(harness.database)


async def test_what_is_unfinished_stays_however_old(start):
    config = {
        "agents": {"defaults": {"timeoutSeconds": 0}},
        "messages": {"queue": {"mode": "followup"}},
    }
    harness = await start(config, tools=[look_up])
    ada, bob = harness.person("ada"), harness.person("bob")
    harness.model.will(ToolCall("c1", "look_up"))
    release = harness.model.hold()
    await ada.says("running")
    await ada.says("queued")
    await harness.person("cy", group="club").says("history")
    harness.channel.faults.append(RetryLater("down"))
    await bob.says("pending")
    harness.clock.jump(10 * DAY)

    await harness.gateway.controls.prune(**EVERYTHING)

    assert harness.sql("SELECT text FROM v_messages") == ["running", "queued", "history"]
    assert harness.sql("SELECT role FROM v_transcript") == ["user", "assistant", "tool"]
    assert_sound(harness.database)
    release.set()
    await harness.clock.advance(HOUR)
    assert (ada.replies, bob.replies) == (["re: running", "re: queued"], ["re: pending"])


async def test_a_message_stays_for_as_long_as_it_could_be_a_duplicate(start):
    harness = await start()
    message = harness.person("ada").message("hello")
    await harness.gateway.receive(message)
    await harness.clock.advance(7 * DAY - SECOND)
    await harness.gateway.controls.prune(**EVERYTHING)
    assert (await harness.gateway.receive(message)).duplicate


async def test_the_configs_retention_applies_by_itself_in_an_idle_gateway(start):
    harness = await start()
    await harness.person("ada").says("hello")
    harness.reconfigure({"retention": {"outboxDays": 2}})
    await harness.clock.advance(2 * DAY)
    assert harness.sql("SELECT text FROM v_outbox") == ["re: hello"]
    await harness.clock.advance(6 * HOUR)
    assert harness.sql("SELECT text FROM v_outbox") == []
    assert harness.sql("SELECT text FROM v_messages") == ["hello"]


async def test_a_file_goes_once_no_row_names_it_and_none_is_about_to(start):
    harness = await start()
    gateway = harness.gateway
    harness.channel.files |= {"old": b"old", "new": b"new"}
    await harness.person("ada").says("", attachments=(Attachment(ref="old"),))
    await harness.clock.advance(10 * DAY)
    await harness.person("ada").says("", attachments=(Attachment(ref="new"),))
    upload = await gateway.attach(File(b"waiting", "text/plain"))
    harness.model.hold()
    for files in ((), (upload,)):
        await gateway.receive(
            InboundMessage(channel="local", conversation="main", text="x", attachments=files)
        )
    await harness.clock.advance()
    make_old(harness)
    await gateway.attach(File(b"no row yet", "text/plain"))

    assert (await gateway.controls.prune(transcripts_days=1)).attachments == 1
    left = {file.read_bytes() for file in gateway.files.folder.iterdir()}
    assert left == {b"new", b"waiting", b"no row yet"}


async def test_messages_are_answered_while_a_hundred_thousand_rows_go(start, database):
    execute(
        database,
        """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO messages (session_key, kind, channel, account, conversation, chat_type,
            received_at, status, batch_id, text)
        SELECT 'agent:main:main', 'chat', 'local', 'default', 'main', 'direct',
            i, 'answered', i, 'old' FROM n""",
    )
    harness, reported = await start(), []
    gateway, ada = harness.gateway, harness.person("ada")
    pruning = asyncio.create_task(
        gateway.controls.prune(messages_days=1, progress=lambda _, rows: reported.append(rows))
    )
    for _ in range(3):
        receipt = await gateway.receive(ada.message("hello"))
        assert (await gateway.outcome(receipt.id)).reply == "re: hello"
    assert 0 < reported[-1] < 50_000

    assert await pruning == Pruned(messages=100_000)
    assert harness.sql("SELECT text FROM v_messages") == ["hello"] * 3


@pytest.mark.parametrize("limit", [{"messages_days": -1}, {"message_days": 30}])
async def test_a_limit_that_makes_no_sense_is_refused(start, limit):
    with pytest.raises(InvalidRequest, match="messages_days"):
        await (await start()).gateway.controls.prune(**limit)


async def test_the_invariants_hold_between_any_two_batches(start, monkeypatch):
    monkeypatch.setattr("openclaw_store.maintenance.pruning.BATCH", 2)
    harness = await start(tools=[look_up])
    for name in ("ada", "bob"):
        harness.model.will(ToolCall("c1", "look_up"))
        await harness.person(name).says("hello")
    await harness.clock.advance(10 * DAY)
    prune = harness.gateway.controls.prune

    dry = await prune(dry_run=True, **EVERYTHING)
    pruned = await prune(progress=lambda *_: assert_sound(harness.database), **EVERYTHING)

    assert pruned == dry and pruned.transcript == 8
    assert harness.sql("SELECT id FROM v_transcript") == []


async def test_a_clock_that_was_wrong_for_a_while_leaves_no_gap_in_the_log_of_states(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("one")
    harness.clock.jump(-10 * DAY)
    harness.model.will(SECOND, "slowly")
    await ada.says("two")
    harness.clock.jump(10 * DAY)
    await harness.clock.advance(HOUR)

    await harness.gateway.controls.prune(transitions_days=1)
    assert_sound(harness.database)
    await harness.clock.advance(2 * DAY)
    assert (await harness.gateway.controls.prune(transitions_days=1)).transitions == 4
