from contextlib import AsyncExitStack

import pytest

from tests.web.served import Served


@pytest.fixture
async def serve(start):
    """`api = await serve(config, tools=[...])` is like `start`, with HTTP in front."""
    async with AsyncExitStack() as stack:

        async def serve(config=None, **parts):
            served = Served(await start(config, **parts))
            await served.open()
            stack.push_async_callback(served.close)
            return served

        yield serve


@pytest.fixture
async def api(serve):
    return await serve()
