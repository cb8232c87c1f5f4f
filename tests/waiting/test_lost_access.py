"""What the gateway does on a sender's account ends with their access, and with their budget."""

import pytest

from openclaw_store import InvalidRequest, RunError, Usage
from openclaw_store.clock import MINUTE

ONE_PLACE = {"messages": {"queue": {"mode": "followup", "cap": 1}}}


async def test_blocking_cancels_the_summary_of_the_senders_flood(shop):
    harness = await shop(ONE_PLACE)
    harness.model.hold()
    for text in ("one", "two", "three"):
        await harness.person("eve").says(text)
    await harness.gateway.controls.block("memory", "eve")
    await harness.clock.advance(MINUTE)
    assert (len(harness.model.requests), harness.person("eve").replies) == (1, [])


async def test_a_summary_that_began_with_an_owners_message_is_billed_to_the_stranger_in_it(shop):
    harness = await shop(ONE_PLACE)
    finish = harness.model.hold()
    for name in ("boss", "boss", "eve", "boss"):
        await harness.person(name, group="club").says("hello", mentioned=True)
    harness.model.will("Summed up.", Usage(100, 10))
    finish.set()
    await harness.clock.advance(MINUTE)
    assert "eve" in harness.sql("SELECT sender_id FROM v_sender_usage")


async def test_two_messages_that_one_step_refuses_bring_one_notice(shop):
    budget = {"defaults": {"budget": {"perSender": {"dailyTokens": 100}}}}
    harness = await shop({"agents": budget, "messages": {"inbound": {"debounceMs": 1000}}})
    eve = harness.person("eve")
    harness.model.will("Hello.", Usage(100, 10))
    await eve.says("hello")
    await harness.clock.advance(MINUTE)
    await eve.says("one")
    await eve.says("two", choice="a button, which joins no batch")
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == ["answered", "dropped", "dropped"]
    assert len(eve.replies) == 2


async def test_blocking_finds_a_summary_that_waits_alone(shop):
    harness = await shop(ONE_PLACE)
    finish = harness.model.hold()
    for name in ("ada", "eve", "eve"):
        await harness.person(name, group="club").says("hello", mentioned=True)
    await harness.gateway.controls.cancel_message(3)
    await harness.gateway.controls.block("memory", "eve")
    finish.set()
    await harness.clock.advance(MINUTE)
    assert len(harness.model.requests) == 1


async def test_erasing_someone_whose_run_waits_for_a_slot_stops_nobody_else(shop):
    harness = await shop({"agents": {"defaults": {"maxConcurrent": 1}}})
    await harness.person("bob", group="club").says("hello", mentioned=True)
    finish = harness.model.hold()
    await harness.person("ada").says("hello")
    await harness.person("eve", group="club").says("hello", mentioned=True)
    await harness.gateway.controls.erase(sender="memory:eve")
    finish.set()
    await harness.person("kim").says("hello")
    assert harness.person("ada").replies == harness.person("kim").replies == ["re: hello"]


async def test_a_blocked_senders_message_is_tried_again_only_once_they_are_unblocked(shop):
    harness = await shop()
    controls, eve = harness.gateway.controls, harness.person("eve")
    harness.model.hold()
    await eve.says("hello")
    await controls.block("memory", "eve")
    with pytest.raises(InvalidRequest, match="the sender is blocked"):
        await controls.retry_message(1)
    await controls.unblock("memory", "eve")
    await controls.retry_message(1)
    await harness.clock.advance()
    assert eve.replies == ["re: hello"]


async def test_a_former_owners_message_is_tried_again_with_todays_rights(shop):
    harness = await shop()
    harness.model.will(RunError("auth", "bad key"))
    await harness.person("boss").says("hello")
    harness.reconfigure({"commands": {"ownerAllowFrom": ["kim"]}})
    await harness.gateway.controls.retry_message(1)
    await harness.clock.advance()
    assert [bool(request.tools) for request in harness.model.requests] == [True, False]
