"""Fills a large database quickly, by copying the rows of one real turn."""

import asyncio
import sqlite3
from contextlib import closing
from itertools import accumulate
from random import Random

from openclaw_store.store.connection import Connection
from openclaw_store.store.search_index import add_to_index, load_due, terms_of
from openclaw_store.testing import Harness

FILLERS = [f"w{n}" for n in range(20_000)]
WORDS = ["the", "and", "meeting", *FILLERS[:30], "회의를", "明日の会議", *FILLERS[30:]]
"""From the most common to the rarest."""
TURN_MS = 5000
FAILS_EVERY = 1000


def key_of(session):
    """The session of `Harness.person(f"u{session}")`."""
    return f"agent:main:memory:direct:u{session}"


def fill(path, *, sessions=10_000, entries=1_000_000):
    """Create a database in which the sessions took turns, with its search index up to date."""
    asyncio.run(_take_one_turn(path))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA cache_size = -200000")
        database.execute("PRAGMA journal_mode = OFF")
        _multiply(database, sessions, turns=entries // 2)
    asyncio.run(_index(path))


async def _take_one_turn(path):
    async with Harness(path) as harness:
        await harness.person("template").says("hello")


def _multiply(database, sessions, turns):
    random, weights = Random(0), list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    corpus = random.choices(WORDS, cum_weights=weights, k=turns + 24)

    def words(count):
        start = random.randrange(turns)
        return " ".join(corpus[start : start + count])

    database.create_function("words", 1, words)
    person = f"'u' || (n % {sessions})"
    key = f"'{key_of('')}' || (n % {sessions})"
    chat = {"session_key": key, "conversation": person}
    fails = f"n % {FAILS_EVERY} = 0"

    def copy(table, count, **changed):
        """Replace the table's rows with `count` copies of them, numbered by `n`."""
        database.execute(f"CREATE TEMP TABLE template AS SELECT * FROM {table}")
        database.execute(f"DELETE FROM {table}")
        names = [column[1] for column in database.execute(f"PRAGMA main.table_info({table})")]
        times = {
            c: f"{c} - ({count} - n) * {TURN_MS}" for c in names if c.endswith(("_at", "_since"))
        }
        columns = ", ".join((times | changed).get(name, name) for name in names)
        database.execute(
            f"WITH RECURSIVE numbers (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers "
            f"LIMIT {count}) INSERT INTO {table} SELECT {columns} FROM numbers CROSS JOIN template"
        )
        database.execute("DROP TABLE template")

    copy("sessions", sessions, key=key)
    copy(
        "messages", turns, id="n", run_id="n", batch_id="n", **chat, sender_id=person,
        platform_id="'old' || n", dedupe_key="printf('%032x', n)", text="words(8)",
    )  # fmt: skip
    copy("runs", turns, id="n", **chat, sender_id=person)
    copy(
        "transcript", turns, id="2 * n - 2 + id", run_id="n", session_key=key, prompt="NULL",
        sender_id=f"iif(role = 'user', {person}, NULL)", content="words(iif(role = 'user', 8, 24))",
    )  # fmt: skip
    copy(
        "outbox", turns, id="n", run_id="n", **chat, text="words(24)",
        status=f"iif({fails}, 'failed', 'sent')", error=f"iif({fails}, 'blocked', NULL)",
    )  # fmt: skip
    copy("transitions", turns, id="2 * n - 2 + id", session_key=key)
    copy("model_calls", turns, id="n", run_id="n")
    day = "date(created_at / 1000, 'unixepoch')"
    sums = {"cost": 0.001, "calls": 1, "input_tokens": 900, "output_tokens": 40}
    for table, columns, key in (
        ("usage", "session_key, day, model", f"session_key, {day}, model"),
        ("usage_totals", "day, model", f"{day}, model"),
        ("usage_by_sender", "sender_id, channel, day, refusals", f"sender_id, channel, {day}, 0"),
    ):
        database.execute(
            f"INSERT INTO {table} ({columns}, agent_id, {', '.join(sums)}) SELECT {key}, 'main', "
            f"{', '.join(f'{each} * count(*)' for each in sums.values())} "
            f"FROM runs GROUP BY {key.removesuffix(', 0')}"
        )


async def _index(path):
    async with Connection.open(path) as connection:
        await connection.rows("PRAGMA synchronous = OFF")
        while due := await load_due(connection):
            await add_to_index(connection, due, terms_of(due))
