"""A gateway on the fakes, served on a real loopback port."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy

import httpx2

from openclaw_service.web.server import Site, listen, serving

TOKEN = "a-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def token_of(name):
    return f"the-token-that-{name}-holds"


def tokens(**roles):
    """A config's `gateway`, with a token for each name."""
    named = [{"name": name, "token": token_of(name), "role": role} for name, role in roles.items()]
    return {"auth": {"tokens": named}}


class Served:
    def __init__(self, harness):
        self.harness = harness
        self.port = 0
        self._stack = AsyncExitStack()

    async def open(self):
        listener = self._stack.enter_context(listen(self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.site = Site(self.harness.gateway, TOKEN)
        await self._stack.enter_async_context(serving(self.site, listener))
        client = httpx2.AsyncClient(base_url=self.url, headers=BEARER, trust_env=False, timeout=30)
        self.http = await self._stack.enter_async_context(client)

    async def close(self):
        await self.harness.gateway.crash()
        await self._stack.aclose()

    async def reopen(self):
        await self.harness.start()
        await self.open()

    def holding(self, name):
        """The same API, for whoever has the token that `tokens` gives that name."""
        other = copy(self)
        headers = {"Authorization": f"Bearer {token_of(name)}"}
        other.http = httpx2.AsyncClient(base_url=self.url, headers=headers, trust_env=False)
        self._stack.push_async_callback(other.http.aclose)
        return other

    async def get(self, path, **query):
        return (await self.http.get(f"/api/{path}", params=query)).raise_for_status().json()

    async def items(self, path, column, **query):
        return [row[column] for row in (await self.get(path, **query))["items"]]

    async def post(self, path, **body):
        """The response, once all that follows without time passing has happened."""
        response = await self.http.post(f"/api/{path}", content=json.dumps(body))
        await self.harness.clock.advance()
        return response

    @asynccontextmanager
    async def stream(self, path, headers=None, **query):
        async with self.http.stream("GET", f"/api/{path}", params=query, headers=headers) as answer:
            yield Events(answer.raise_for_status())


class Events:
    def __init__(self, response):
        self.cursor = None
        self._lines = response.aiter_lines()

    async def until(self, name=None, **wanted):
        """(name, data) of each event, up to the one described or else to the stream's end."""
        events, fields = [], {}
        async for line in self._lines:
            if line:
                fields.update([line.split(": ", 1)])
                continue
            self.cursor = fields.get("id", self.cursor)
            events.append((fields["event"], data := json.loads(fields["data"])))
            if fields["event"] == name and wanted.items() <= data.items():
                break
        return events
