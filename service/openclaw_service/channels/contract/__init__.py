"""The tests that every channel passes, ours or yours. Needs pytest and pytest-asyncio."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.suite")

from openclaw_service.channels.contract.inbox import RecordingInbox, until  # noqa: E402
from openclaw_service.channels.contract.platform import Fault, Platform, Shown  # noqa: E402
from openclaw_service.channels.contract.suite import ChannelContract  # noqa: E402

__all__ = ["ChannelContract", "Fault", "Platform", "RecordingInbox", "Shown", "until"]
