"""The real gateway on Telegram, when the network or the platform misbehaves."""

import logging

import aiohttp
import pytest

from openclaw_service.channels.contract import until
from openclaw_store.clock import MINUTE, SECOND, backoff
from openclaw_store.testing import Harness
from tests.channels.fake_telegram import TOKEN, FakeTelegram, Refusal

CONFLICT = Refusal(409, "Conflict: terminated by other getUpdates request")


@pytest.fixture
async def platform():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def harness(platform, tmp_path):
    config = {"channels": {"telegram": platform.settings(streaming={"mode": "off"})}}
    return Harness(tmp_path / "gateway.db", config, channels=[platform.channel()])


def health(harness):
    return harness.gateway.health().channels[0]


def outbox(harness):
    return harness.sql("SELECT status, maybe_duplicate, error FROM v_outbox")


async def first_error(harness):
    await until(lambda: outbox(harness) and outbox(harness)[0][2], "the send to fail")
    return outbox(harness)[0][2]


async def in_time(harness, holds):
    """Let time pass, in steps too small to time out a request that is on its way."""
    for _ in range(2000):
        if holds():
            return
        await harness.clock.advance(20)
    await until(holds)


async def test_a_send_with_no_answer_is_repeated_and_marked(platform, harness):
    async with harness:
        platform.spoil_next_send("lose_answer")
        await platform.say("hello")
        assert "no answer from Telegram" in await first_error(harness)
        await in_time(harness, lambda: outbox(harness)[0][0] == "sent")
        assert outbox(harness)[0][1] == 1
        assert [shown.text for shown in platform.shown] == ["re: hello"] * 2


async def test_a_send_that_never_left_is_delivered_once(platform, harness):
    async with harness:
        answer = harness.model.hold()
        await platform.say("hello")
        await until(lambda: harness.model.requests)
        async with platform.unreachable():
            await until(lambda: health(harness).state == "degraded")
            answer.set()
            assert "cannot reach Telegram" in await first_error(harness)
        await in_time(harness, lambda: outbox(harness)[0][0] == "sent")
        assert outbox(harness)[0][1] == 0
        assert [shown.text for shown in platform.shown] == ["re: hello"]


async def test_the_poller_outlasts_conflicts_and_a_poll_that_hangs(platform, harness):
    def polls():
        return len(platform.params_of("getUpdates"))

    platform.scripted["getUpdates"] = [CONFLICT] * 12 + ["hang"]
    async with harness:
        (supervisor,) = harness.gateway._supervisors
        for failures in range(1, 13):
            await until(lambda n=failures: supervisor.failures == n)
            assert health(harness).state == "degraded" and "409" in health(harness).cause
            await harness.clock.advance(backoff(failures) - 1)
            assert polls() == failures
            await harness.clock.advance(1)
        await until(lambda: polls() == 13)
        await platform.say("hello")
        await harness.clock.advance(45 * SECOND)
        await until(lambda: "hung" in health(harness).cause and not platform.polls_open)
        await harness.clock.advance(MINUTE)
        await until(lambda: platform.shown)
        assert health(harness).state == "connected"
        assert [shown.text for shown in platform.shown] == ["re: hello"]
        assert platform.most_polls_open == 1


async def test_a_timeout_leaks_the_token_nowhere(platform, harness, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    platform.scripted["sendMessage"] = ["hang"]
    async with harness:
        await until(lambda: health(harness).state == "connected")
        session = harness.channel._http.session
        monkeypatch.setattr(session, "_timeout", aiohttp.ClientTimeout(total=0.05))
        await platform.say("hello")
        assert "Timeout" in await first_error(harness)
        status = harness.gateway.health()
    rows = b"".join(file.read_bytes() for file in harness.database.parent.glob("gateway.db*"))
    assert b"no answer from Telegram" in rows
    assert TOKEN.partition(":")[2] not in f"{rows} {status} {caplog.text}"


async def test_a_reply_outlasts_many_server_errors_and_is_marked(platform, harness):
    platform.scripted["sendMessage"] = [Refusal(502, "Bad Gateway")] * 4
    async with harness:
        await platform.say("hello")
        await first_error(harness)
        await in_time(harness, lambda: outbox(harness)[0][0] != "pending")
        assert outbox(harness)[0][:2] == ("sent", 1)
        assert [shown.text for shown in platform.shown] == ["re: hello"]
