import shutil
from contextlib import AsyncExitStack

import pytest

from openclaw_store.store.schema import prepare
from openclaw_store.testing import Harness


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrated once, and copied for each test."""
    path = tmp_path_factory.mktemp("empty") / "gateway.db"
    prepare(path)
    return path


@pytest.fixture
def database(tmp_path, empty_database):
    return shutil.copy(empty_database, tmp_path / "gateway.db")


@pytest.fixture
async def start(database):
    """`harness = await start(config, tools=[...])` runs a gateway until the test ends."""
    async with AsyncExitStack() as stack:

        async def start(config=None, **parts):
            return await stack.enter_async_context(Harness(database, config, **parts))

        yield start
