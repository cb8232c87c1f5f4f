"""Telegram keeps the channel contract, whether it is polled or calls a webhook."""

from typing import get_args

import pytest

from openclaw_service.channels.contract import ChannelContract
from openclaw_service.channels.contract.platform import Kind
from tests.channels.fake_telegram import FakeTelegram
from tests.channels.server import WebhookCaller


class TestPolling(ChannelContract):
    server_errors = True
    kinds = get_args(Kind)

    @pytest.fixture
    async def platform(self):
        async with FakeTelegram() as telegram:
            yield telegram


class TestWebhook(TestPolling):
    @pytest.fixture
    async def platform(self):
        async with WebhookCaller("/telegram-webhook") as caller, FakeTelegram(caller) as telegram:
            yield telegram
