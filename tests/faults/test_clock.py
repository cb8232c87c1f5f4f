"""The wall clock is set forward or back while something waits."""

import pytest

from openclaw_store import RetryLater, Traits, Unknown
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.engine.transaction import Transaction
from openclaw_store.runtime.live_turn import LiveTurn
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import blocks

JUMPS = pytest.mark.parametrize("jump", [-DAY, DAY], ids=["back", "forward"])


@JUMPS
async def test_a_silent_model_is_given_up_after_its_usual_time(start, jump):
    harness = await start()
    ada = harness.person("ada")
    harness.model.will(MINUTE, "Well", HOUR)
    await ada.says("hello")
    await harness.clock.advance(MINUTE)
    harness.clock.jump(jump)
    await harness.clock.advance(2 * MINUTE - 1)
    assert len(harness.model.requests) == 1 and harness.gateway.health().slow_runs == 0

    await harness.clock.advance(1000)
    assert ada.replies == ["re: hello"]


@JUMPS
async def test_blocks_keep_their_pace(start, jump):
    harness = await start(blocks(humanDelay={"mode": "custom", "minMs": 900, "maxMs": 900}))
    ada = harness.person("ada")
    harness.model.will("First.\n\nSecond", 5000, ".\n\nThird.")
    await ada.says("count")
    harness.clock.jump(jump)
    await harness.clock.advance(6799)
    assert ada.replies == ["First.", "Second."]
    await harness.clock.advance(1)
    assert ada.replies == ["First.", "Second.", "Third."]


@JUMPS
async def test_the_chunks_behind_a_retry_follow_it_at_once(start, jump):
    harness = await start(channels=[MemoryChannel(traits=Traits(text_limit=5))])
    ada = harness.person("ada")
    harness.model.will("one two three")
    harness.channel.faults.append(RetryLater("503"))
    await ada.says("count")
    harness.clock.jump(jump)
    await harness.clock.advance(500)

    assert ada.replies == ["one", "two", "three"]


async def test_a_reply_that_was_being_asked_about_is_sent_again_at_once(start):
    class SetsTheClockBack(MemoryChannel):
        async def check(self, message):
            harness.clock.jump(-DAY)
            return await super().check(message)

    harness = await start(channels=[SetsTheClockBack()])
    harness.channel.faults.append(Unknown("timed out"))
    await harness.person("ada").says("hello")
    await harness.clock.advance(500)

    assert harness.sql("SELECT status FROM v_outbox") == ["sent"]


@JUMPS
@pytest.mark.parametrize("restart", [False, True])
async def test_batches_and_the_queue_wait_no_longer_than_their_windows(start, jump, restart):
    messages = {"inbound": {"debounceMs": 1000}, "queue": {"mode": "followup"}}
    harness = await start({"messages": messages})
    for name in ("ada", "bob", "cyd"):
        await harness.person(name, group="club").says(f"I am {name}", mentioned=True)
        await harness.clock.advance(100)
    harness.clock.jump(jump)
    if restart:
        await harness.crash_and_restart()
    await harness.clock.advance(3000)

    assert harness.sql("SELECT status FROM v_messages") == ["answered"] * 3


async def test_a_clock_set_back_during_a_commit_does_not_prolong_the_wait_that_it_stores(
    start, monkeypatch
):
    harness = await start({"messages": {"inbound": {"debounceMs": 1000}}})
    ada, committed = harness.person("ada"), Transaction.committed

    def set_back_first(tx):
        harness.clock.jump(-DAY)
        committed(tx)

    monkeypatch.setattr(Transaction, "committed", set_back_first)
    harness.channel.faults.append(RetryLater("503"))
    await ada.says("hello")
    await harness.clock.advance(1500)

    assert ada.replies == ["re: hello"]


async def test_a_clock_set_back_before_a_block_is_stored_does_not_prolong_its_pause(
    start, monkeypatch
):
    harness = await start(blocks(humanDelay={"mode": "custom", "minMs": 900, "maxMs": 900}))
    ada, report = harness.person("ada"), LiveTurn.report

    def then_set_back(turn, event):
        harness.clock.jump(-DAY)
        return report(turn, event)

    monkeypatch.setattr(LiveTurn, "report", then_set_back)
    harness.model.will("First.\n\nSecond", 5000, ".\n\nThird.")
    await ada.says("count")
    await harness.clock.advance(10_000)

    assert ada.replies == ["First.", "Second.", "Third."]


async def test_a_run_still_times_out_after_the_clock_is_set_back(start):
    config = {"agents": {"defaults": {"timeoutSeconds": 10}}}
    harness = await start(config | {"messages": {"inbound": {"debounceMs": 1000}}})
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hello")
    await harness.clock.advance(1000)
    harness.clock.jump(-DAY)
    await ada.says("well?")
    await harness.clock.advance(10_000)

    assert harness.sql("SELECT status FROM v_runs") == ["timed_out", "completed"]
