import asyncio
import html
import re
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from openclaw_service import home
from openclaw_service.tui import app, link
from openclaw_service.tui.widgets import Block
from openclaw_service.web.server import Site, listen, serving


class Service:
    """The web app around a harness's gateway, found as `serve`'s would be."""

    def __init__(self, harness):
        self.harness = harness
        self._stack = AsyncExitStack()

    async def up(self):
        database, stack = self.harness.database, self._stack
        socket = stack.enter_context(listen(0))
        site = Site(self.harness.gateway, home.generated_token(database))
        await stack.enter_async_context(serving(site, socket))
        stack.push_async_callback(self.harness.gateway.crash)
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"
        stack.enter_context(home.advertised(database, url))

    async def down(self):
        await self._stack.aclose()

    async def back(self):
        await self.harness.start()
        await self.up()


class User:
    def __init__(self, pilot, clock):
        self.app, self.press, self._clock = pilot.app, pilot.press, clock

    @property
    def screen(self):
        """The words that are in sight."""
        pieces = re.findall(r"<text [^>]*>([^<]*)</text>", self.app.export_screenshot())
        return " ".join(html.unescape(" ".join(pieces)).split())

    @property
    def log(self):
        """The text of each block, in sight or not."""
        return [block.item.text for block in self.app.query(Block) if block.item.text]

    async def types(self, text):
        await self._clock.advance(100)
        self.app.composer.insert(text)
        await self.press("enter")

    async def sees(self, *patterns):
        together = "".join(f"(?=.*{pattern})" for pattern in patterns)
        await self.waits_for(lambda: re.match(together, self.screen))

    async def waits_for(self, condition):
        try:
            async with asyncio.timeout(20):
                while not condition():
                    await self._clock.advance(100)
                    await asyncio.sleep(0.05)
        except TimeoutError:
            pytest.fail(f"The screen shows: {self.screen}")


@pytest.fixture
async def service(start, request):
    service = Service(await start(getattr(request, "param", None)))
    await service.up()
    yield service
    await service.down()


@pytest.fixture
def harness(service):
    return service.harness


@pytest.fixture
def chat(service, database, monkeypatch):
    for module in (app, link):
        monkeypatch.setattr(module, "RETRY_SECONDS", 0.02)

    @asynccontextmanager
    async def chat(session_key=None, size=(100, 26)):
        tui = app.ChatApp(link.Link(database, None), session_key)
        async with tui.run_test(size=size, notifications=True) as pilot:
            yield User(pilot, service.harness.clock)

    return chat
