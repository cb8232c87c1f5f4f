import asyncio
import gc
import sqlite3
import sys
from contextlib import closing

from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.maintenance.housekeeping import MAX_TEXTLESS_ROWS


def objects_in_memory():
    gc.collect()
    return sys.getallocatedblocks()


async def flood(harness, messages):
    await asyncio.gather(*map(harness.gateway.receive, messages))
    await harness.clock.advance()


async def test_a_flood_from_one_chat_holds_a_queues_worth_and_starves_nobody(start):
    harness = await start({"agents": {"defaults": {"maxConcurrent": 2}}})
    eve, ada = harness.person("eve"), harness.person("ada")
    harness.model.hold()
    await flood(harness, (eve.message(f"spam {n}") for n in range(100)))
    before = objects_in_memory()
    await flood(harness, (eve.message(f"spam {n}") for n in range(2000)))
    await ada.says("hello")

    assert ada.replies == ["re: hello"]
    assert objects_in_memory() - before < 2000
    assert harness.sql(
        "SELECT status, count(*) FROM v_messages WHERE sender_id = 'eve' GROUP BY 1"
    ) == [("queued", 20), ("running", 1), ("summarized", 2079)]


async def test_ten_thousand_messages_at_once_all_get_an_outcome_and_every_chat_an_answer(start):
    harness = await start({"messages": {"queue": {"mode": "collect", "drop": "new"}}})
    people = [harness.person(f"person{n}") for n in range(50)]
    before = objects_in_memory()
    await flood(harness, (person.message("hi") for person in people for _ in range(200)))
    await harness.clock.advance(1000)

    assert objects_in_memory() - before < 30_000  # A message that is kept takes about twenty.
    assert {len(person.replies) for person in people} == {2}
    assert harness.sql("SELECT status, count(*) FROM v_messages GROUP BY 1") == [
        ("answered", 50 * 21),
        ("dropped", 10_000 - 50 * 21),
    ]


async def test_a_crowd_in_one_group_cannot_open_batches_without_end(start):
    harness = await start({"messages": {"inbound": {"debounceMs": 5000}}})
    crowd = (harness.person(f"person{n}", group="club") for n in range(220))
    await flood(harness, (person.message("hi") for person in crowd))

    assert harness.sql("SELECT count(*) FROM v_messages WHERE status = 'debouncing'") == [200]


async def test_a_flood_from_strangers_leaves_few_rows_no_text_and_few_replies(start):
    harness = await start({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": ["ada"]}}})
    await flood(harness, (harness.person(f"stranger{n}").message("spam") for n in range(2500)))
    await harness.clock.advance(5000)

    assert harness.sql("SELECT count(*), count(text) FROM v_messages") == [(MAX_TEXTLESS_ROWS, 0)]
    assert harness.sql("SELECT count(*) FROM v_sessions") == [0]
    assert len(harness.channel.bubbles) == 3 and harness.model.requests == []


async def test_a_turn_in_a_session_of_100_000_rows_reads_only_the_latest(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("first")
    await harness.gateway.close()
    with closing(sqlite3.connect(harness.database)) as database, database:
        database.execute(
            """WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted LIMIT 1e5)
            INSERT INTO transcript
                (session_key, session_id, created_at, role, is_error, images_refused, content)
            SELECT key, session_id, 0, iif(n % 2, 'user', 'assistant'), 0, 0, n
            FROM counted, sessions"""
        )
    await harness.start()
    thousands_of_steps = []

    async def count_steps(connection):
        await connection._driver.set_progress_handler(lambda: thousands_of_steps.append(1), 1000)

    await harness.gateway._engine.read(count_steps)
    await ada.says("last")

    assert ada.replies[-1] == "re: last"
    assert len(harness.model.requests[1].entries) <= MAX_CONTEXT_ENTRIES + 1
    assert 0 < len(thousands_of_steps) < 100  # Less than one of SQLite's steps for each row.
