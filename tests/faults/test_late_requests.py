"""A request that is still on its way when its run or its reply is called off."""

import asyncio

import pytest

from openclaw_store import Unknown
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import PREVIEW, SlowChannel, defaults


async def test_a_late_edit_of_the_preview_does_not_overwrite_the_timeout_notice(start):
    harness = await start(PREVIEW | defaults(timeoutSeconds=2), channels=[channel := SlowChannel()])
    ada = harness.person("ada")
    harness.model.will("One", 1000, " two", MINUTE)
    await ada.says("count")
    await harness.clock.advance(500)
    let_go = channel.stall()
    await harness.clock.advance(2000)
    let_go.set()
    await harness.clock.advance()

    [notice] = ada.replies
    assert "ran out of time" in notice


@pytest.mark.parametrize("crash", [False, True])
async def test_a_retried_reply_that_was_cancelled_on_its_way_is_marked_as_a_duplicate(start, crash):
    class NeverAnswers(MemoryChannel):
        async def send(self, message):
            outcome = await super().send(message)
            await connection_lost.wait()
            return outcome

    connection_lost = asyncio.Event()
    harness = await start(channels=[NeverAnswers()])
    ada = harness.person("ada")
    harness.channel.faults.append(Unknown("the connection was lost"))
    await ada.says("hello")
    await harness.gateway.controls.cancel_reply(1)
    if crash:
        await harness.crash_and_restart()
    connection_lost.set()
    await harness.clock.advance()
    await harness.gateway.controls.retry_reply(1)
    await harness.clock.advance()

    assert ada.replies == ["re: hello", "re: hello"]
    assert harness.sql("SELECT status, maybe_duplicate FROM v_outbox") == [("sent", 1)]


@pytest.mark.parametrize(("crash", "shown"), [(False, ["One two"]), (True, [])])
async def test_a_reply_that_is_cancelled_while_it_replaces_its_preview_leaves_no_preview(
    start, crash, shown
):
    harness = await start(PREVIEW, channels=[channel := SlowChannel()])
    ada = harness.person("ada")
    harness.model.will("One", 5000, " two")
    await ada.says("count")
    await harness.clock.advance(4000)
    let_go = channel.stall()
    await harness.clock.advance(1000)
    assert harness.sql("SELECT action FROM outbox WHERE in_flight") == ["edit"]

    await harness.gateway.controls.cancel_reply(1)
    if crash:
        await harness.crash_and_restart()
    let_go.set()
    await harness.clock.advance(MINUTE)
    assert ada.replies == shown
