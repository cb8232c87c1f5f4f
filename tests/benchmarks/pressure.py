"""What other chats feel of a flood, a backlog, a large document or the operator's chores."""

import asyncio
import itertools
import os
import resource
import shutil
import time
from contextlib import asynccontextmanager

from openclaw_store import Attachment, Sender, Usage
from openclaw_store.maintenance.backups import back_up
from tests.benchmarks.library import ANSWER, Chats, scripted, together
from tests.benchmarks.measuring import Figure, Stopwatch, expect, percentile_ms, query
from tests.benchmarks.process import World
from tests.media.samples import pdf

STRANGERS_TOKENS = 1_000_000
_bystanders = itertools.count(10**6)


@asynccontextmanager
async def bystanders(chats, count=1):
    """People who keep chatting meanwhile. Gives the seconds of each of their turns."""
    waits, done = [], asyncio.Event()

    async def chat(_):
        while not done.is_set():
            began = time.perf_counter()
            await chats.converse(next(_bystanders))
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.005)

    chatting = asyncio.create_task(together(count, chat))
    yield waits
    done.set()
    await chatting


async def flood(bench):
    """One stranger writes 500 times a second, in ever new groups; the model takes 100 ms."""
    tokens, seconds = 2000, bench.size(10)
    model = scripted(lambda request: [100, ANSWER, Usage(tokens)])
    async with Chats(bench.folder / "flood.db", model=model) as chats:
        async with bystanders(chats, 4) as quiet:
            await asyncio.sleep(seconds)
        async with bystanders(chats, 4) as meanwhile:
            spam = {"chat_type": "group", "mentioned": True, "sender": Sender(id="eve")}
            for tick in range(seconds * 50):
                groups = (f"g{tick}-{number}" for number in range(10))
                await asyncio.gather(asyncio.sleep(0.02), *(chats.say(g, **spam) for g in groups))
        await chats.settle()
    before, during = percentile_ms(quiet, 0.99), percentile_ms(meanwhile, 0.99)
    yield Figure("others' p99, quiet", before, "ms")
    yield Figure("others' p99, in the flood", during, "ms", at_most=2 * before)
    [(spent,)] = query(
        chats.database, "SELECT sum(input_tokens) FROM v_sender_usage WHERE sender_id = 'eve'"
    )
    under_way = 12 * tokens  # The slots that one sender can hold.
    yield Figure("the stranger's spending", spent, "tokens", at_most=STRANGERS_TOKENS + under_way)


async def backlog(bench):
    """The model never answers, five messages wait in each of many chats, and then a restart."""
    stuck = scripted(lambda request: [asyncio.Event()])
    async with World(bench) as world:
        for count in (0, bench.size(50_000), bench.size(500_000)):
            async with Chats(bench.folder / f"{count}.db", model=stuck) as chats:
                for start in range(0, count, 1000):
                    await together(1000, lambda n, start=start: chats.say((start + n) // 5))
                await chats.gateway.crash()
            world.provider.hang()
            async with world.serve(chats.database) as gateway:
                await asyncio.sleep(3)
                cpu, memory = gateway.cpu_seconds(), gateway.resident_mb()
                gateway.kill()
            if not count:
                empty_cpu, idle = cpu, memory
            yield Figure(f"{count} waiting: a restart", cpu, "CPU s", at_most=1.5 * empty_cpu)
            yield Figure(f"{count} waiting: memory", memory, "MB", at_most=1.5 * idle)


async def documents(bench):
    """Reading a file, by its size, and the longest that another chat waits meanwhile."""
    line = "The quick brown fox jumps over the lazy dog"
    kinds = {
        "PDF": lambda parts: pdf(*[line] * parts),
        "CSV": lambda parts: f"{line};12,50\r\n".encode("utf-16") * (10 * parts),
    }

    class WithFile(Chats):
        async def download(self, attachment):
            return content

    async with WithFile(bench.folder / "documents.db") as chats:
        for chat, (kind, parts) in enumerate(itertools.product(kinds, (1, 100, 200, 400))):
            content, file = kinds[kind](parts), Attachment(ref="file", name=f"report.{kind}")
            async with bystanders(chats) as waits:
                with Stopwatch(
                    lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                ) as took:
                    await chats.converse(chat, attachments=[file])
            name = f"{kind} of {len(content) / 1000:.1f} KB"
            yield Figure(f"{name}: reading", took.cpu_ms, "CPU ms")
            yield Figure(f"{name}: others' longest turn", max(waits) * 1000, "ms", at_most=100)
    read = "SELECT count(*) FROM v_transcript WHERE content LIKE '%lazy dog%'"
    expect(query(chats.database, read), [(8,)])


async def chores(bench):
    """The longest that a chat waits while the operator works on the large database."""
    database = shutil.copy(await bench.large_database(), bench.folder / "large.db")
    os.sync()  # or the gateway's first checkpoint would have to write the whole copy
    [(key,)] = query(database, "SELECT session_key FROM v_sessions LIMIT 1")
    async with Chats(database) as chats:
        await chats.converse(0)
        controls = chats.gateway.controls
        for name, work in {
            "backup": lambda: asyncio.to_thread(back_up, database, bench.folder / "copy.db"),
            "erase": lambda: controls.erase(session=key),
            "prune": lambda: controls.prune(transitions_days=1, outbox_days=1),
        }.items():
            async with bystanders(chats) as waits:
                with Stopwatch() as took:
                    await work()
            yield Figure(name, took.seconds, "s")
            yield Figure(f"{name}: others' longest turn", max(waits) * 1000, "ms", at_most=100)
