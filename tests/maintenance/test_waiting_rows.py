"""Erasing, pruning and backing up schedules, approvals, calls and what staff did."""

import json

import pytest

from openclaw_store import Quote, Route, ToolCall, Usage, tool
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.maintenance.backups import back_up, restore
from tests.maintenance.looking import assert_sound, files_holding

SECRET, HER = "zebrafish", "adalovelace"
CONFIG = {
    "commands": {"ownerAllowFrom": ["memory:boss"]},
    "channels": {"memory": {"allowFrom": ["*", HER, "bob"], "groupAllowFrom": [HER, "bob"]}},
}


def refund(note: str) -> str:
    """Refund an order."""
    return "Refunded."


async def asks_for(person, name, **arguments):
    person.harness.model.will(ToolCall("c1", name, json.dumps(arguments)), Usage(5, 1))
    person.harness.model.will("Done.")
    await person.says("please", mentioned=True)


@pytest.fixture
async def shop(start):
    return await start(CONFIG, tools=[tool(refund, approval=True)])


@pytest.mark.parametrize("group", [None, "club"])
async def test_an_erasure_takes_her_schedules_and_approvals_and_leaves_those_of_others(shop, group):
    ada, bob = (shop.person(name, group=group) for name in (HER, "bob"))
    for person, word in [(ada, SECRET), (bob, "pelican")]:
        await asks_for(person, "schedule", action="add", text=word, cron="0 * * * *")
        await asks_for(person, "refund", note=word)
        await asks_for(person, "refund", note=f"{word} again")
    await shop.gateway.controls.approve_call(1)
    await shop.gateway.controls.block("memory", HER)
    await shop.gateway.controls.unblock("memory", HER)
    await shop.clock.advance(HOUR)

    receipt = await shop.gateway.controls.erase(sender=f"memory:{HER}")
    await shop.clock.advance(2 * HOUR)

    assert (receipt.schedules, receipt.approvals, receipt.still_blocked) == (1, 2, False)
    assert files_holding(SECRET, shop.database) == files_holding(HER, shop.database) == []
    assert shop.sql("SELECT text FROM v_schedules WHERE status = 'active'") == ["pelican"]
    assert shop.gateway.health().pending_approvals == 2
    assert_sound(shop.database)


async def test_a_reminder_that_fired_in_a_group_goes_with_its_answer(shop):
    ada, bob = (shop.person(name, group="club") for name in (HER, "bob"))
    await bob.says("pelican", mentioned=True)
    await asks_for(ada, "schedule", action="add", text=SECRET, afterSeconds=60)
    await shop.clock.advance(2 * MINUTE)
    assert SECRET in ada.replies[-1]

    await shop.gateway.controls.erase(sender=f"memory:{HER}")
    assert files_holding(SECRET, shop.database) == []
    assert shop.sql("SELECT content FROM v_transcript") == ["pelican", "re: pelican"]


async def test_what_staff_answered_her_in_a_group_goes(shop):
    ada, bob = (shop.person(name, group="club") for name in (HER, "bob"))
    key = (await bob.says("pelican", mentioned=True)).session_key
    await shop.gateway.controls.take_over(key)
    await ada.says("what are my results?", mentioned=True)
    await shop.gateway.deliver(SECRET, Route("memory", "default", "club"), actor="desk")
    await shop.clock.advance()

    await shop.gateway.controls.erase(sender=f"memory:{HER}")
    assert files_holding(SECRET, shop.database) == []
    assert shop.sql("SELECT content FROM v_transcript") == ["pelican", "re: pelican"]


async def test_her_message_goes_from_what_staff_handed_back_to_the_model(shop):
    ada, bob = (shop.person(name, group="club") for name in (HER, "bob"))
    key = (await bob.says("pelican", mentioned=True)).session_key
    await shop.gateway.controls.take_over(key)
    await ada.says(SECRET, mentioned=True)
    await bob.says("heron", mentioned=True)
    await shop.gateway.controls.release(key)
    await shop.clock.advance(MINUTE)

    await shop.gateway.controls.erase(sender=f"memory:{HER}")
    assert files_holding(SECRET, shop.database) == []
    assert "heron" in shop.sql("SELECT content FROM v_transcript")


async def test_an_owners_quote_of_her_request_goes(shop):
    await (boss := shop.person("boss")).says("pelican")
    await asks_for(shop.person(HER), "refund", note=SECRET)
    request = boss.bubbles[-1]
    await boss.says("who is this?", reply_to=Quote(id=request.id, text=request.text))

    await shop.gateway.controls.erase(sender=f"memory:{HER}")
    assert files_holding(SECRET, shop.database) == files_holding(HER, shop.database) == []
    assert shop.sql("SELECT content FROM v_transcript")[1:3] == ["re: pelican", "who is this?"]


@pytest.mark.parametrize("way", ["deliver", "prompt"])
async def test_in_a_shared_session_what_was_said_in_her_chat_goes_and_its_id_too(start, way):
    harness = await start({"session": {"dmScope": "main"}})
    say, news = getattr(harness.gateway, way), "The shop is closed on the first Monday of May."
    await harness.person(HER).says("hello")
    await say(SECRET, Route("memory", "default", HER))
    for name in (HER, "bob"):
        await say(news, Route("memory", "default", name))
    await harness.clock.advance(MINUTE)

    await harness.gateway.controls.erase(sender=f"memory:{HER}")
    assert files_holding(SECRET, harness.database) == files_holding(HER, harness.database) == []
    assert harness.sql("SELECT text FROM v_outbox") == harness.person("bob").replies != []
    assert_sound(harness.database)


async def test_a_block_outlasts_an_erasure_and_the_receipt_says_so(shop):
    await (ada := shop.person(HER)).says(SECRET)
    await shop.gateway.controls.block("memory", HER)
    assert (await shop.gateway.controls.erase(sender=f"memory:{HER}")).still_blocked
    assert (await shop.gateway.outcome((await ada.says("again")).id)).status == "rejected"


async def test_pruning_takes_what_has_ended_and_a_backup_keeps_what_waits(shop, tmp_path):
    bob, chat = shop.person("bob"), Route("memory", "default", "bob")
    await asks_for(bob, "refund", note="expires")
    for text, days in [("soon", 1), ("later", 40)]:
        await shop.gateway.schedule(text, chat, kind="text", after_ms=days * DAY)
    await shop.clock.advance(30 * DAY)
    assert shop.sql("SELECT count(*) FROM prompts") != [0]

    pruned = await shop.gateway.controls.prune(messages_days=1, transcripts_days=1)
    assert (pruned.schedules, pruned.approvals, pruned.model_calls > 0) == (1, 1, True)
    assert shop.sql("SELECT count(*) FROM prompts") == [0]

    back_up(shop.database, backup := tmp_path / "backup.db")
    await shop.gateway.close()
    restore(backup, shop.database, shop.clock)
    await shop.start()
    await shop.clock.advance(11 * DAY)
    assert bob.replies[-1] == "later"
