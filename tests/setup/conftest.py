import asyncio
import io
import os
import re
from typing import NamedTuple

import pytest

from openclaw_service.channels.contract import until
from openclaw_service.cli import main
from openclaw_service.cli.setup import telegram as pairing
from tests.channels.fake_telegram import FakeTelegram
from tests.models.server import FakeProvider


class Ended(NamedTuple):
    code: int
    output: str


class Screen(io.StringIO):
    async def code(self, number=1):
        """The pairing code, once it is shown."""
        codes = await until(lambda: re.findall(r"\?start=(\w+)\n", self.getvalue())[number - 1 :])
        return codes[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The state folder of a user who has nothing yet."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BOT_TOKEN", "_STORE_CONFIG")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".openclaw-store"


@pytest.fixture
async def provider():
    async with FakeProvider() as provider:
        yield provider


@pytest.fixture
async def telegram():
    async with FakeTelegram() as telegram:
        yield telegram


@pytest.fixture
def screen():
    return Screen()


@pytest.fixture
def init(monkeypatch, screen):
    """Starts the command on a thread, so that the fakes can answer it. Await how it ends."""
    monkeypatch.setattr(pairing, "PAUSE_SECONDS", 0.005)
    monkeypatch.setattr(pairing, "PAIRING_SECONDS", 20)

    def run(options, typed):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr("sys.argv", ["openclaw-store", "init", *options])
            patch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
            patch.setattr("sys.stdout", screen)
            patch.setattr("sys.stderr", screen)
            main()
        return Ended(ended.value.code, screen.getvalue())

    return lambda *options, typed=(): asyncio.create_task(asyncio.to_thread(run, options, typed))
