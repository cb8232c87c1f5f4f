import time

import pytest

from openclaw_store.testing import MemoryChannel


@pytest.fixture
def serve(start):
    """A gateway with exactly this config, on channels named `name` or `name/account`."""

    async def serve(config, *channels):
        named = [MemoryChannel(*each.split("/")) for each in channels or ["telegram"]]
        harness = await start(channels=named)
        harness.config = config
        harness.gateway.reconfigure(config)
        return harness

    return serve


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    """Envelopes and daily resets go by the host's time zone."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
