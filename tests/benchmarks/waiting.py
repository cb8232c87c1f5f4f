"""Waiting for a time or a person: schedules, approvals and takeovers."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from statistics import median

from openclaw_store import Route, tool
from tests.benchmarks.library import ANSWER, QUESTION, Chats, scripted, together
from tests.benchmarks.measuring import Figure, Stopwatch, expect, query
from tests.benchmarks.pipeline import LOOK, look
from tests.benchmarks.process import World


async def _add(chats, count, **timing):
    def add(number):
        return chats.gateway.schedule(QUESTION, Route("memory", "default", f"u{number}"), **timing)

    for start in range(0, count, 1000):
        await asyncio.gather(*map(add, range(start, min(count, start + 1000))))


async def schedules(bench):
    """Many that wait cost nothing, and many that are due at one instant are all delivered."""
    many = bench.size(100_000)
    async with Chats(bench.folder / "many.db") as chats:
        with Stopwatch() as took:
            await _add(chats, many, cron="0 9 29 2 *")
    yield Figure(f"adding {many}", took.cpu_ms / many, "CPU ms/schedule")

    async with World(bench) as world:
        for name, database in (("none", world.database), (many, chats.database)):
            _, *starts = [await world.seconds_to_first_reply(database) for _ in range(4)]
            yield Figure(f"start to first reply, with {name}", median(starts), "s")
            async with world.serve(database) as gateway:
                await world.telegram.turn(0)
                await asyncio.sleep(3)
                with Stopwatch(gateway.cpu_seconds) as took:
                    await asyncio.sleep(bench.size(10))
                share = took.cpu_ms / took.seconds / 10
                yield Figure(f"idle CPU, with {name}", share, "% of a core", at_most=0.2)

    for kind in ("text", "prompt"):
        count, lead = bench.size(10_000), bench.size(10)
        due_at = datetime.now(UTC) + timedelta(seconds=lead)
        async with Chats(bench.folder / f"{kind}.db") as chats:
            await _add(chats, count, at=due_at, kind=kind)
            for number in range(count):
                await chats.replies[f"u{number}"].get()
            late = time.time() - due_at.timestamp()
        expect(query(chats.database, "SELECT status, count(*) FROM v_outbox"), [("sent", count)])
        yield Figure(f"{count} due at once, {kind}: the last", late, "s late")


async def approvals(bench):
    """A call that waits, is approved and runs, with few and with many others waiting."""
    model = scripted(lambda request: [LOOK if len(request.entries) == 1 else ANSWER])
    for count in (bench.size(200), bench.size(5000)):
        tools = [tool(look, approval=True)]
        async with Chats(bench.folder / f"{count}.db", model=model, tools=tools) as chats:
            with Stopwatch() as took:
                await together(count, chats.converse)
                await together(count, lambda n: chats.gateway.controls.approve_call(n + 1))
                await chats.settle()
        results = "SELECT count(*) FROM v_tool_calls WHERE result LIKE 'Nothing is on%'"
        expect(query(chats.database, results), [(count,)])
        yield Figure(f"{count} waiting", took.cpu_ms / count, "CPU ms/approval")


async def takeovers(bench):
    """Staff take a chat over, the person writes, staff answer and hand back."""

    async def serve(chat):
        controls, key = chats.gateway.controls, f"agent:main:memory:direct:u{chat}"
        await chats.converse(chat)
        await controls.take_over(key)
        for _ in range(each):
            await chats.say(chat)
        await chats.gateway.deliver(ANSWER, Route("memory", "default", f"u{chat}"), actor="staff")
        await controls.release(key)

    for count, each in ((bench.size(640), 3), (2, bench.size(1000))):
        async with Chats(bench.folder / f"{each}.db") as chats:
            with Stopwatch() as took:
                await together(count, serve)
        expect(query(chats.database, "SELECT count(*) FROM v_runs"), [(count,)])
        yield Figure(f"{count} x {each} messages", took.cpu_ms / (count * each), "CPU ms/message")
