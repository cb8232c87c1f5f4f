"""The real process, from a Telegram message to its reply, with an OpenAI-compatible model."""

import asyncio
import itertools
import time
from statistics import median

from tests.benchmarks.library import ANSWER, together
from tests.benchmarks.measuring import Figure, Stopwatch, expect, outcomes, percentile_ms
from tests.benchmarks.process import World
from tests.benchmarks.rendering import PROSE, essay, pieces


async def _keep_writing(telegram, seconds, chats, pause=0):
    """64 people, who each move to a new chat after ten turns. Returns each turn's seconds."""
    end, waits = time.monotonic() + seconds, []

    async def person(_):
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            if turn % 10 == 0:
                chat = next(chats)
            waits.append(await telegram.turn(chat))
            await asyncio.sleep(pause)

    await together(64, person)
    return waits


async def load(bench):
    """64 people, each writing again as soon as answered."""
    async with World(bench) as world, world.serve() as gateway:
        await world.telegram.turn(0)
        with Stopwatch(gateway.cpu_seconds) as took:
            waits = await _keep_writing(world.telegram, bench.size(10), itertools.count(1))
        yield Figure("throughput", len(waits) / took.seconds, "turns/s", at_least=1100)
        yield Figure("cost", took.cpu_ms / len(waits), "CPU ms/turn", at_most=0.7)
        yield Figure("latency, p99", percentile_ms(waits, 0.99), "ms")
        yield Figure("memory", gateway.resident_mb(), "MB")
    expect(outcomes(world.database), {"answered": len(waits) + 1})


async def latency(bench):
    """One message at a time, to a gateway at rest."""
    waits = []
    async with World(bench) as world, world.serve():
        for turn in range(10 + bench.size(60)):
            waits.append(await world.telegram.turn(turn % 10))
            await asyncio.sleep(0.03)
    yield Figure("p50", percentile_ms(waits[10:], 0.5), "ms", at_most=7)
    yield Figure("p95", percentile_ms(waits[10:], 0.95), "ms")


async def history(bench):
    """One long conversation: what a turn costs early and late."""
    each = bench.size(40)
    async with World(bench) as world, world.serve() as gateway:
        for stretch in range(1, 6):
            with Stopwatch(gateway.cpu_seconds) as took:
                for _ in range(each):
                    await world.telegram.turn(0)
            if stretch in (2, 5):
                name = f"up to turn {stretch * each}"
                yield Figure(name, took.cpu_ms / each, "CPU ms/turn", at_most=2.2)


async def long_reply(bench):
    """20,000 characters of Markdown, streamed in 5,000 pieces."""
    async with World(bench) as world, world.serve() as gateway:
        await world.telegram.turn(0)
        world.provider.answer_with(pieces(essay(PROSE, 20_000) + ANSWER))
        with Stopwatch(gateway.cpu_seconds) as took:
            waits = [await world.telegram.turn(chat) for chat in range(5)]
    yield Figure("cost", took.cpu_ms / len(waits), "CPU ms/reply", at_most=31)
    yield Figure("latency, p50", percentile_ms(waits, 0.5), "ms")


async def restart(bench):
    """From the start of the process to its first reply."""
    async with World(bench) as world:
        first, *later = [await world.seconds_to_first_reply() for _ in range(4)]
    expect(outcomes(world.database), {"answered": 4})
    yield Figure("creating the database", first, "s")
    yield Figure("on an existing one", median(later), "s", at_most=0.45)


async def idle(bench):
    """A gateway that has answered once, and now only polls Telegram."""
    async with World(bench) as world:
        await world.seconds_to_first_reply()
        async with world.serve() as gateway:
            await world.telegram.turn(0)
            await asyncio.sleep(3)
            with Stopwatch(gateway.cpu_seconds) as took:
                await asyncio.sleep(bench.size(15))  # The system counts CPU time in steps of 10 ms.
            yield Figure("CPU", took.cpu_ms / took.seconds / 10, "% of a core", at_most=0.2)
            yield Figure("memory", gateway.resident_mb(), "MB", at_most=92)


async def soak(bench):
    """Ten minutes of steady load, in ever new chats. Runs only when named."""
    chats, turns, memory = itertools.count(), 0, []
    async with World(bench) as world, world.serve() as gateway:
        for minute in range(1, 11):
            writing = asyncio.create_task(_keep_writing(world.telegram, bench.size(60), chats, 0.2))
            wal_bytes = 0
            while not (await asyncio.wait([writing], timeout=0.2))[0]:
                wal_bytes = max(wal_bytes, world.folder.joinpath("gateway.db-wal").stat().st_size)
            turns += len(writing.result())
            memory.append(gateway.resident_mb())
            yield Figure(f"after {minute}0%, {turns} turns: memory", memory[-1], "MB")
            yield Figure(f"after {minute}0%: largest WAL", wal_bytes / 1e6, "MB")
    expect(outcomes(world.database), {"answered": turns})
    yield Figure("memory at the end over halfway", memory[-1] / memory[4], "times", at_most=1.05)
