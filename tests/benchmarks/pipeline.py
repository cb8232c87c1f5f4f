"""Each feature of the pipeline, through the library."""

import asyncio
from functools import partial

from openclaw_store import Sender, ToolCall
from tests.benchmarks.library import ANSWER, QUESTION, Chats, scripted, together
from tests.benchmarks.measuring import Figure, Stopwatch, expect, outcomes, query
from tests.benchmarks.rendering import PROSE, essay, pieces

LOOK = ToolCall("call", "look", '{"at": "the calendar"}')
PREVIEW = {"streaming": {"mode": "partial"}}
BLOCKS = {"agents": {"defaults": {"blockStreamingDefault": "on"}}}


async def look(at: str) -> str:
    """Look at something."""
    return f"Nothing is on {at}."


async def turns(bench):
    """Plain turns, each person writing again as soon as answered."""
    for sessions, slots, target in ((64, 64, 2000), (64, 16, None), (1, 16, None)):
        each = bench.size(50 if sessions > 1 else 500)
        config = {"agents": {"defaults": {"maxConcurrent": slots}}}
        async with Chats(bench.folder / f"{sessions}-{slots}.db", config) as chats:
            with Stopwatch() as took:
                await together(sessions, partial(chats.converse, turns=each))
        count, name = sessions * each, f"{sessions} x {each} turns, {slots} slots"
        expect(outcomes(chats.database), {"answered": count})
        yield Figure(name, count / took.seconds, "turns/s", at_least=target)
        yield Figure(name, took.cpu_ms / count, "CPU ms/turn")


async def disk(bench):
    """What a short turn adds to the file, with its indexes and the search index."""
    sizes, each = [], bench.size(40)
    for _ in range(2):
        async with Chats(bench.folder / "disk.db") as chats:
            await together(64, partial(chats.converse, turns=each))
            await asyncio.sleep(3)  # The search index follows a little later.
        sizes.append(chats.database.stat().st_size)
    expect(outcomes(chats.database), {"answered": 2 * 64 * each})
    name = f"a turn of {len(QUESTION + ANSWER)} characters"
    yield Figure(name, (sizes[1] - sizes[0]) / (64 * each), "bytes")


async def queue(bench):
    """Each queue mode, with messages that arrive while a run waits for the model."""
    for mode in ("steer", "followup", "collect", "interrupt", "steer-backlog"):
        for sessions, each in ((64, 10), (1, bench.size(300))):
            cpu_ms = await _queue_up(bench.folder / f"{mode}{sessions}.db", mode, sessions, each)
            yield Figure(f"{mode}, {sessions} x {each} messages", cpu_ms, "CPU ms/message")


async def _queue_up(database, mode, sessions, each):
    all_in = asyncio.Event()
    model = scripted(lambda request: [all_in, LOOK if len(request.entries) == 1 else ANSWER])
    config = {"messages": {"queue": {"mode": mode, "debounceMs": 0, "cap": each}}}

    async def burst(chat):
        for _ in range(each):
            await chats.say(chat)

    async with Chats(database, config, model=model, tools=[look]) as chats:
        with Stopwatch() as took:
            await together(sessions, burst)
            all_in.set()
            await chats.settle()
    count = sessions * each
    only_the_last = {"answered": sessions, "superseded": count - sessions}
    expect(outcomes(database), only_the_last if mode == "interrupt" else {"answered": count})
    return took.cpu_ms / count


async def debounce(bench):
    """Bursts that each become one turn."""

    async def burst(chat):
        await together(each, lambda _: chats.say(chat))

    config = {"messages": {"inbound": {"debounceMs": 500}}}
    for sessions, each in ((bench.size(640), 5), (bench.size(40), 80)):
        async with Chats(bench.folder / f"{each}.db", config) as chats:
            with Stopwatch() as took:
                await together(sessions, burst)
                await chats.settle()
        count = sessions * each
        expect(outcomes(chats.database), {"answered": count})
        assert query(chats.database, "SELECT count(*) FROM v_runs") < [(count / 2,)]
        yield Figure(f"{sessions} x {each} messages", took.cpu_ms / count, "CPU ms/message")


async def groups(bench):
    """Chatter that is kept as history, then a mention that takes it."""

    async def chatter(chat):
        for number in range(each):
            await chats.say(chat, chat_type="group", mentioned=False, sender=Sender(id=f"{number}"))
        await chats.converse(chat, chat_type="group", mentioned=True)

    for count, each, kept in ((bench.size(64), 20, 20), (2, 500, 50), (2, 500, 500)):
        database = bench.folder / f"{kept}.db"
        async with Chats(database, historyLimit=kept) as chats:
            with Stopwatch() as took:
                await together(count, chatter)
        found = outcomes(database)
        expect((found["answered"], found["context"]), (count, count * kept))
        name = f"{count} x {each} messages, {kept} kept"
        yield Figure(name, took.cpu_ms / (count * (each + 1)), "CPU ms/message")


async def tools(bench):
    """Runs that call a tool again and again before they answer."""
    model = scripted(lambda request: [LOOK if len(request.entries) <= 2 * calls else ANSWER])
    for runs, calls in ((bench.size(640), 1), (bench.size(40), 40)):
        async with Chats(bench.folder / f"{calls}.db", model=model, tools=[look]) as chats:
            with Stopwatch() as took:
                await together(runs, chats.converse)
        results = "SELECT count(*) FROM v_transcript WHERE content LIKE 'Nothing is on%'"
        expect(query(chats.database, results), [(runs * calls,)])
        yield Figure(f"{runs} runs x {calls} calls", took.cpu_ms / (runs * calls), "CPU ms/call")


async def streaming(bench):
    """A Markdown answer in pieces of four characters: sent whole, in blocks, and with a preview."""
    for way, settings in {"whole": {}, "blocks": {"config": BLOCKS}, "preview": PREVIEW}.items():
        for kb, count in ((10, bench.size(20)), (bench.size(200), 1)):
            beats = pieces(essay(PROSE, kb * 1000) + "\n\nThe end.")
            if way == "preview":  # It is edited only as time passes.
                beats.insert(len(beats) // 2, 1200)
            model = scripted(lambda request, beats=beats: beats)
            async with Chats(bench.folder / f"{way}{kb}.db", model=model, **settings) as chats:
                with Stopwatch() as took:
                    await together(count, chats.say)
                    await chats.settle()
            ends = "SELECT count(*) FROM v_outbox WHERE status = 'sent' AND text LIKE '%The end.'"
            expect(query(chats.database, ends), [(count,)])
            expect(chats.edits > 0, way == "preview")
            yield Figure(f"{way}, {kb} KB", took.cpu_ms / (count * kb), "CPU ms/KB")


async def crowd(bench):
    """Many runs streaming at once, each with a preview: 30 pieces, 100 ms apart."""

    async def answer(request):
        await all_running.wait()
        return [beat for _ in range(bench.size(30)) for beat in ("and so on ", 100)]

    for runs in (bench.size(100), bench.size(1000)):
        all_running = asyncio.Barrier(runs)
        config = {"agents": {"defaults": {"maxConcurrent": runs}}}
        model = scripted(answer)
        async with Chats(bench.folder / f"{runs}.db", config, model=model, **PREVIEW) as chats:
            with Stopwatch() as took:
                await together(runs, chats.say)
                await chats.settle()
        expect(outcomes(chats.database), {"answered": runs})
        yield Figure(f"{runs} runs", took.cpu_ms / runs, "CPU ms/run")
        yield Figure(f"{runs} runs, until the last ends", took.seconds, "s")


async def recovery(bench):
    """A start after a crash that left 10,000 messages waiting."""
    config = {"messages": {"queue": {"mode": "followup"}}}
    stuck = scripted(lambda request: [asyncio.Event()])
    for sessions, each in ((bench.size(10_000), 1), (bench.size(500), 20)):
        database = bench.folder / f"{each}.db"
        async with Chats(database, config, model=stuck) as chats:
            for _ in range(each):
                await together(sessions, chats.say)
            await chats.gateway.crash()
        with Stopwatch() as took:
            async with Chats(database, config) as chats:
                with Stopwatch() as answering:
                    for chat in range(sessions):
                        for _ in range(each):
                            await chats.replies[f"u{chat}"].get()
        expect(outcomes(database), {"answered": sessions * each})
        name = f"{sessions} x {each} messages"
        yield Figure(f"{name}, opening and closing", took.seconds - answering.seconds, "s")
        yield Figure(f"{name}, all answered", took.seconds, "s")
        yield Figure(name, took.cpu_ms / (sessions * each), "CPU ms/message")
