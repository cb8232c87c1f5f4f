import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import pytest

from openclaw_service import home
from openclaw_service.cli import main
from openclaw_service.web.server import Site, listen, serving


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(database, tmp_path, monkeypatch, capsys):
    """`await cli("status")` runs the command on the test's database, beside the test's gateway."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("OPENCLAW_STORE_CONFIG", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)

    def run():
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capsys.readouterr())

    async def cli(*arguments):
        command = ["openclaw-store", "--db", database, *arguments]
        monkeypatch.setattr(sys, "argv", [*map(str, command)])
        return await asyncio.to_thread(run)

    return cli


@asynccontextmanager
async def _served(gateway):
    with listen(0) as socket:
        token = home.generated_token(gateway.database)
        async with serving(Site(gateway, token), socket):
            with home.advertised(gateway.database, f"http://127.0.0.1:{socket.getsockname()[1]}"):
                yield


@pytest.fixture
async def serve():
    """`await serve(harness)` puts its gateway behind the HTTP API, in place of any before it."""
    async with AsyncExitStack() as stack:

        async def serve(harness):
            await stack.aclose()
            await stack.enter_async_context(_served(harness.gateway))

        yield serve
