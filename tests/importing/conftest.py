import asyncio
import re

import pytest

from openclaw_service.importing import import_folder
from openclaw_store.channel import Traits
from openclaw_store.config import parse_config
from openclaw_store.testing import Harness, MemoryChannel
from tests.cli.conftest import cli  # noqa: F401
from tests.importing.folders import Folder


class Move:
    """An OpenClaw folder, and the gateway that it moves to. Sender 1 is the owner."""

    def __init__(self, folder, database):
        self.folder = folder
        self.database = database
        self.config = {"commands": {"ownerAllowFrom": ["telegram:1", "discord:11"]}}

    def gateway(self, channel="telegram"):
        traits = Traits(markup="markdown", case_sensitive_ids=channel == "matrix")
        return Harness(self.database, self.config, channels=[MemoryChannel(channel, traits=traits)])

    async def run(self, **options):
        harness = self.gateway()
        arguments = (self.folder.path, self.database, parse_config(harness.config))
        return await asyncio.to_thread(
            import_folder, *arguments, now=harness.clock.now(), **options
        )

    async def remembered(self, sender, *, group=None, channel="telegram", **fields):
        """What the model is given before that sender's next message."""
        async with self.gateway(channel) as harness:
            await harness.person(sender, group=group).says(
                "next", id=None, mentioned=True, **fields
            )
            earlier = harness.model.requests[-1].entries[:-1]
            return [re.sub(r"^\[\w{3} \d{4}-.*?\] ", "", entry.model_text) for entry in earlier]

    def sql(self, query):
        return self.gateway().sql(query)

    @property
    def texts(self):
        return self.sql("SELECT content FROM v_transcript ORDER BY id")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "old state")


@pytest.fixture
def move(folder, database):
    return Move(folder, database)


@pytest.fixture(params=["in_sqlite", "in_files"])
def store(request, folder):
    """`store(key, log, **entry)` saves a session, in each layout in turn."""
    return getattr(folder, request.param)
