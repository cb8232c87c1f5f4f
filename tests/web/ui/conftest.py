from contextlib import AsyncExitStack

import pytest_asyncio
from playwright.async_api import expect

from openclaw_store.testing import Harness
from tests.today import set_to_today
from tests.web.browser import chromium
from tests.web.served import Served

expect.set_options(timeout=8000)  # Below the 10 s at which a page refreshes without an event.


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def serve(database):
    """On the browser's event loop, and at the browser's date."""
    async with AsyncExitStack() as stack:

        async def serve(config=None, **parts):
            harness = Harness(database, config, **parts)
            set_to_today(harness.clock)
            served = Served(await stack.enter_async_context(harness))
            await served.open()
            stack.push_async_callback(served.close)
            return served

        yield serve


@pytest_asyncio.fixture(loop_scope="session")
async def api(serve):
    return await serve()


@pytest_asyncio.fixture(loop_scope="session")
async def page(browser, serve):
    """It fails the test on a script error, or on anything that the page's policy had to block."""
    page, faults = await browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
    page.set_default_timeout(8000)
    yield page
    await page.close()
    assert faults == []
