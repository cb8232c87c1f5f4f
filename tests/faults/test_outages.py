"""A platform fails for a long time, or in a way that cannot be told from an outage."""

import pytest

from openclaw_store import RetryLater, Unknown
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.engine.send_queue import MAX_WAITING_LANES
from openclaw_store.store import outbox
from tests.outbound.test_outbox_under_load import SERVER_ERROR, STATUSES, Platform, write_to


async def test_a_reply_that_arrives_with_an_error_each_time_is_repeated_ever_more_rarely(start):
    harness = await start()
    harness.channel.faults += [SERVER_ERROR] * 2000
    await write_to(harness, ["ada"])
    await harness.clock.advance(DAY + MINUTE)
    assert harness.sql(STATUSES) == [("failed", 1)] and len(harness.channel.bubbles) < 20


async def test_a_new_reply_ends_the_long_wait_of_the_one_before(start):
    harness = await start(channels=[platform := Platform(lambda message: SERVER_ERROR)])
    await write_to(harness, ["ada"], "first")
    await harness.clock.advance(HOUR)
    platform.trouble = lambda message: None
    await write_to(harness, ["ada"], "second")
    assert harness.person("ada").replies == ["first", "second"]


HOLD = {"delivery": {"onUnknown": "hold"}}


@pytest.mark.parametrize(("chats", "failed_checks"), [(300, 0), (1, 60)])
async def test_holding_unknown_replies_still_waits_an_outage_out(start, chats, failed_checks):
    harness = await start(HOLD, channels=[platform := Platform(lambda message: SERVER_ERROR)])
    platform.checks += [RetryLater("500")] * failed_checks
    await write_to(harness, range(chats))
    await harness.clock.advance(30 * MINUTE)
    platform.trouble = lambda message: None
    platform.checks.clear()
    await harness.clock.advance(2 * MINUTE)
    assert harness.sql(STATUSES) == [("sent", chats)]


@pytest.mark.parametrize("trouble", [[SERVER_ERROR], [Unknown("timeout")] * 5])
async def test_a_lone_server_error_and_any_send_with_no_answer_are_held(start, trouble):
    harness = await start(HOLD)
    harness.channel.faults += trouble
    await write_to(harness, range(len(trouble)))
    await harness.clock.advance(HOUR)
    assert harness.sql(STATUSES) == [("failed", len(harness.channel.bubbles))]
    assert len(harness.channel.bubbles) == len(trouble)


async def test_a_start_reads_few_of_the_lanes_that_wait_for_a_time(start, monkeypatch):
    platform = Platform(lambda message: RetryLater("429", HOUR + platform.sends % 7))
    harness = await start(channels=[platform])
    await write_to(harness, range(1200))
    decoded, decode = [], outbox.rows.DELIVERIES.decode
    monkeypatch.setattr(outbox, "LANES_SCANNED", 100)
    monkeypatch.setattr(outbox.rows.DELIVERIES, "decode", lambda r: decoded.append(r) or decode(r))
    await harness.crash_and_restart(downtime_ms=MINUTE)
    await harness.clock.advance(MINUTE)
    assert MAX_WAITING_LANES <= len(decoded) < 900

    platform.trouble = lambda message: None
    await harness.clock.advance(HOUR - 2 * MINUTE + 7)
    assert harness.sql(STATUSES) == [("sent", 1200)]
