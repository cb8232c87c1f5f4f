"""The contract's fixtures, for the tests that go beyond it. A module supplies `platform`."""

import pytest

from openclaw_service.channels.contract import RecordingInbox


@pytest.fixture
async def gateway(platform):
    async with RecordingInbox(platform.channel) as inbox:
        yield inbox


@pytest.fixture
async def hello(platform, gateway):
    return await gateway.arrival(await platform.say("hello"))
