"""A database of 1,000,000 transcript entries in 100,000 sessions, against an empty one."""

import asyncio
from functools import partial
from statistics import median

from tests.benchmarks.fill import fill, key_of
from tests.benchmarks.library import Chats, together
from tests.benchmarks.measuring import Figure, Stopwatch
from tests.benchmarks.process import World, launch

SLOWDOWN = 1.2
COMMANDS = (
    ["status"],
    ["sessions"],
    ["messages"],
    ["transcript", key_of(7)],
    ["trace", "7"],
    ["search", "meeting"],
    ["usage"],
    ["outbox", "list"],
    ["queue", "list"],
    ["sql", "SELECT * FROM v_exchanges ORDER BY id DESC LIMIT 20"],
)


async def _turn_cpu_ms(database, first_chat, count, turns):
    """Chats that the gateway has not loaded yet, spread over the database."""
    async with Chats(database) as chats:
        with Stopwatch() as took:
            await together(count, lambda n: chats.converse(first_chat + 1500 * n, turns))
    return took.cpu_ms / (count * turns)


async def _compare(name, unit, measure, databases):
    """The databases take turns, so that a noisy moment falls on both."""
    rounds = [[await measure(each, number) for each in databases] for number in range(5)]
    empty, large = map(median, zip(*rounds, strict=True))
    return (
        Figure(f"{name}, empty", empty, unit),
        Figure(f"{name}, large", large, unit, at_most=SLOWDOWN * empty),
    )


async def large(bench):
    """A turn, and the time from the start of the process to its first reply."""
    databases = bench.folder / "empty.db", await bench.large_database()
    for count, turns in ((1, bench.size(200)), (64, bench.size(10))):
        turn = partial(_turn_cpu_ms, count=count, turns=turns)
        for figure in await _compare(f"a turn, {count} at once", "CPU ms", turn, databases):
            yield figure
    async with World(bench) as world:
        for figure in await _compare(
            "start", "s", lambda database, _: world.seconds_to_first_reply(database), databases
        ):
            yield figure


async def _seconds(bench, *arguments):
    """The best of two, as the first may read from the disk."""
    times = []
    for _ in range(2):
        with Stopwatch() as took:
            process = await launch(bench.folder, *arguments, stderr=asyncio.subprocess.STDOUT)
            printed, _ = await process.communicate()
        assert printed and process.returncode == 0, printed
        times.append(took.seconds)
    return min(times)


async def commands(bench):
    """Inspection commands as whole processes."""
    yield Figure("--help", await _seconds(bench, "--help"), "s", at_most=0.3)
    small = bench.folder / "small.db"
    await asyncio.to_thread(fill, small, sessions=10, entries=100)
    for size, database in (("small", small), ("large", await bench.large_database())):
        for command in COMMANDS:
            seconds = await _seconds(bench, *command, f"--db={database}")
            yield Figure(f"{command[0]}, {size}", seconds, "s", at_most=0.7)
