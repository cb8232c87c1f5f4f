"""The real `openclaw-store` process, and the fake Telegram and model server around it."""

import asyncio
import json
import sys
import time
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from aiohttp import web

from tests.benchmarks.library import ANSWER, ANYONE, QUESTION
from tests.channels.fake_telegram import BOT, FakeTelegram
from tests.channels.server import free_port
from tests.models.server import FakeProvider, frame

TOKEN = "a-token-for-benchmarks"


async def launch(folder, *arguments, stderr=None):
    """With a home of its own and no variables, so that it finds no real config or key."""
    return await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("openclaw-store"),
        *arguments,
        cwd=folder,
        env={"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[2])},
        stdout=asyncio.subprocess.PIPE,
        stderr=stderr,
    )


class Served(psutil.Process):
    port = None

    def cpu_seconds(self):
        return sum(self.cpu_times()[:2])

    def resident_mb(self):
        return self.memory_info().rss / 1e6


@asynccontextmanager
async def serve(folder, database, config, *options):
    port, file = free_port(), folder / "config.json5"
    usual = {"gateway": {"port": port, "auth": {"token": TOKEN}}, "logging": {"level": "error"}}
    file.write_text(
        json.dumps(config | usual | {"gateway": usual["gateway"] | config.get("gateway", {})})
    )
    process = await launch(folder, "serve", f"--config={file}", f"--db={database}", *options)
    assert await process.stdout.readline(), "the gateway did not start"
    served = Served(process.pid)
    served.port = port
    try:
        yield served
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


class Telegram(FakeTelegram):
    """Keeps no record, so that it is as fast in the tenth minute as in the first."""

    def __init__(self):
        super().__init__()
        self.calls = self.shown = deque(maxlen=0)
        self._replies = defaultdict(asyncio.Queue)

    async def turn(self, chat):
        """Write in a direct chat. Returns the seconds until the end of the answer arrived."""
        person = {"id": BOT["id"] + 1 + chat, "first_name": "Ada"}  # Never the bot's own id.
        began = time.perf_counter()
        fields = {"chat": person | {"type": "private"}, "from": person | {"is_bot": False}}
        self.offer(message=self.message(text=QUESTION, **fields))
        while not (await self._replies[person["id"]].get()).endswith(ANSWER):
            pass
        return time.perf_counter() - began

    def _send(self, request, method, params):
        message = super()._send(request, method, params)
        self._replies[int(params["chat_id"])].put_nowait(message["text"])
        self._messages.clear()
        return message


class Provider(FakeProvider):
    """Gives every call the same answer."""

    def __init__(self):
        super().__init__()
        self.asked = deque(maxlen=0)
        self.answer_with([ANSWER])

    def answer_with(self, pieces):
        choices = [{"delta": {"content": piece}} for piece in pieces]
        choices.append({"delta": {}, "finish_reason": "stop"})
        self._frames = [frame({"choices": [{"index": 0} | choice]}) for choice in choices]

    def hang(self):
        """Keep every run waiting."""
        self._frames = None

    async def _serve(self, request):
        if self._frames is None:
            return web.Response(status=429, headers={"Retry-After": "50"})
        self.replies.append([*self._frames, b"data: [DONE]\n\n"])
        return await super()._serve(request)


class World:
    """Both fakes, inside `async with`. Previews are off, and 64 runs may work at once."""

    def __init__(self, bench):
        self.folder, self.database = bench.folder, bench.folder / "gateway.db"
        self.telegram, self.provider = Telegram(), Provider()

    async def __aenter__(self):
        await self.telegram.__aenter__()
        await self.provider.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.telegram.__aexit__()
        await self.provider.__aexit__()

    def serve(self, database=None):
        provider = {
            "baseUrl": self.provider.url,
            "apiKey": "a-key-for-benchmarks",
            "api": "openai-completions",
            "models": [{"id": "echo", "contextWindow": 1_000_000}],
        }
        config = {
            "models": {"providers": {"fake": provider}},
            "agents": {"defaults": {"model": "fake/echo", "maxConcurrent": 64}},
            "channels": {"telegram": self.telegram.settings(streaming={"mode": "off"}, **ANYONE)},
        }
        return serve(self.folder, database or self.database, config)

    async def seconds_to_first_reply(self, database=None):
        """From the start of the process, with a message already waiting at Telegram."""
        waiting = asyncio.create_task(self.telegram.turn(0))
        async with self.serve(database):
            return await waiting
