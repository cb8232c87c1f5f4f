"""The contract suite notices the faults that it is there to find."""

import asyncio
from contextlib import suppress

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox
from openclaw_service.channels.telegram.channel import Telegram
from openclaw_store.channel import Refused, RetryLater, SafeToResend, Unknown
from openclaw_store.errors import StoreError
from tests.channels.fake_telegram import FakeTelegram

suite = ChannelContract()
hand_over, send = Telegram._hand_over, Telegram.send


@pytest.fixture
async def platform():
    async with FakeTelegram() as telegram:
        yield telegram


async def test_it_notices_an_acknowledgement_before_the_commit(platform, monkeypatch):
    async def acknowledge_first(self, inbox, bot, updates):
        if updates:
            await self._call("getUpdates", {"offset": updates[-1]["update_id"] + 1})
        await hand_over(self, inbox, bot, updates)

    monkeypatch.setattr(Telegram, "_hand_over", acknowledge_first)
    async with RecordingInbox(platform.channel) as gateway:
        with pytest.raises(AssertionError, match="acknowledged"):
            await suite.test_a_crash_before_the_commit_loses_nothing(platform, gateway)


async def test_it_notices_a_failed_commit_that_is_swallowed(platform, monkeypatch):
    async def carry_on(*args):
        with suppress(StoreError):
            await hand_over(*args)

    monkeypatch.setattr(Telegram, "_hand_over", carry_on)
    async with RecordingInbox(platform.channel) as gateway:
        monkeypatch.setattr("openclaw_service.channels.contract.inbox.PATIENCE_SECONDS", 0.1)
        with pytest.raises(AssertionError, match="to be stored"):
            await suite.test_a_failed_commit_loses_nothing(platform, gateway)


@pytest.mark.parametrize("claim", [RetryLater, Refused])
async def test_it_notices_a_lost_answer_taken_for_a_failure(
    platform, gateway, hello, monkeypatch, claim
):
    async def overconfident(self, message):
        outcome = await send(self, message)
        return claim(outcome.reason) if isinstance(outcome, Unknown) else outcome

    monkeypatch.setattr(Telegram, "send", overconfident)
    with pytest.raises(AssertionError, match="Unknown"):
        await suite.test_a_send_with_no_answer_is_unknown_until_checked(
            platform, gateway, hello, "lose_answer"
        )


async def test_it_notices_a_resend_that_is_not_safe(platform, gateway, hello, monkeypatch):
    monkeypatch.setattr(Telegram, "check", lambda *args: asyncio.sleep(0, SafeToResend()))
    with pytest.raises(AssertionError):
        await suite.test_a_send_with_no_answer_is_unknown_until_checked(
            platform, gateway, hello, "lose_answer"
        )
    assert len(platform.shown) == 2
