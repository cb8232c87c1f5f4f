import pytest

from openclaw_store import Traits
from openclaw_store.testing import MemoryChannel


@pytest.fixture
def shop(start):
    """A gateway whose owner is `boss`, which lists `ada`, and admits anyone else as a stranger."""

    async def shop(config=None, **parts):
        usual = {
            "commands": {"ownerAllowFrom": ["boss"]},
            "channels": {
                "memory": {"allowFrom": ["*", "ada"], "groupAllowFrom": ["*", "ada", "bob"]}
            },
        }
        channel = MemoryChannel(
            traits=Traits(markup="markdown", max_choices=3, choice_label_limit=20)
        )
        return await start(usual | (config or {}), channels=[channel], **parts)

    return shop
