"""Telegram keeps the channel contract, whether it is polled or calls a webhook."""

import pytest

from openclaw_service.channels.contract import ChannelContract
from tests.channels.fake_telegram import FakeTelegram
from tests.channels.server import WebhookCaller


class TestPolling(ChannelContract):
    @pytest.fixture
    async def platform(self):
        async with FakeTelegram() as telegram:
            yield telegram


class TestWebhook(ChannelContract):
    @pytest.fixture
    async def platform(self):
        async with WebhookCaller("/telegram-webhook") as caller, FakeTelegram(caller) as telegram:
            yield telegram
