"""The views, as other programs read them.

For the live tests: pip install duckdb duckdb-extension-sqlite-scanner pandas datasette
"""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib.resources import files

import pytest

from openclaw_store import Attachment, Refused, Route, RunError, ToolCall, Usage, tool
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.store.views import VIEWS

STORED_AS = {"TEXT": str, "INTEGER": int, "BOOLEAN": int, "FLOAT": float}


def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return "sun"


def refund() -> str:
    """Give the money back."""
    return "done"


async def a_week_of_chat(start):
    """It ends soon after noon on 8 January."""
    harness = await start(tools=[forecast, tool(refund, approval=True)])
    harness.model.will("Hello.", Usage(10, 1, cost=0.1))
    await harness.person("old").says("a week and half an hour ago")
    await harness.clock.advance(7 * DAY)
    harness.model.will(RunError("overloaded", "503", retryable=True, retry_after_ms=0))
    harness.model.will(ToolCall("c1", "forecast", '{"city": "Oslo"}'))
    harness.model.will(250, "Sunny.", Usage(100, 7, cost=0.25))
    await harness.person("ada").says("weather?")
    await harness.clock.advance(250)
    ada = Route("memory", "default", "ada")
    await harness.gateway.schedule("Tea!", ada, kind="text", every_ms=DAY)
    await harness.gateway.schedule("Later.", ada, kind="text", after_ms=DAY + HOUR)
    await harness.gateway.deliver("Tea!", ada)
    harness.model.will(ToolCall("c1", "refund", "{}"))
    await harness.person("di").says("refund me")
    harness.model.hold()
    await harness.person("bob").says("one")
    await harness.gateway.controls.cancel_message((await harness.person("bob").says("two")).id)
    harness.channel.faults.append(Refused("blocked"))
    await harness.person("cy").says("hello")
    await harness.clock.advance(5000)
    return harness


@pytest.fixture
async def counts(start):
    """How many rows each view has, in a database where each has some."""
    harness = await a_week_of_chat(start)
    await harness.person("bob").says("three", attachments=(Attachment(ref="a", mime="image/png"),))
    await harness.person("ada").says("/think low")
    await harness.person("ada", group="club").says("an aside")
    await harness.gateway.controls.block("memory", "eve")
    harness.reconfigure({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    await harness.person("fay").says("let me in")
    await harness.clock.advance(MINUTE)
    counts = {view.name: harness.sql(f"SELECT count(*) FROM {view.name}")[0] for view in VIEWS}
    assert all(counts.values()), counts
    await harness.gateway.crash()
    return counts


async def test_each_column_declares_the_type_of_all_its_values(counts, database):
    with closing(sqlite3.connect(database)) as connection:
        for view in counts:
            columns = connection.execute("SELECT name, type FROM pragma_table_info(?)", [view])
            for name, declared in columns.fetchall():
                values = connection.execute(f"SELECT [{name}] FROM {view} WHERE [{name}] NOT NULL")
                expected = STORED_AS[declared]
                assert {type(value) for (value,) in values} <= {expected}, (view, name)
                if re.search("_ms$|_tokens$|^(queued|history|slow)$", name):
                    assert expected is int, (view, name)


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.name)
def test_a_view_has_none_of_the_grammar_that_duckdb_is_known_to_refuse(view):
    refused = (
        r"INDEXED|UNION|count\(\*|\bchar\(|[ (]at\b|\bIS (?!NULL|NOT NULL)|(?<!CROSS|.LEFT) JOIN"
    )
    assert not re.findall(refused, view.ddl)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM v_sessions WHERE session_key = 'a'",
        "SELECT * FROM v_queue ORDER BY id LIMIT 5",
        "SELECT * FROM v_queue WHERE id > 0 ORDER BY id LIMIT 5",
        "SELECT * FROM v_history WHERE id > 0 ORDER BY id LIMIT 5",
        "SELECT * FROM v_queue WHERE session_key = 'a' AND id > 0 ORDER BY id LIMIT 5",
    ],
)
async def test_what_waits_is_found_without_reading_what_was_answered(start, query):
    plan = str((await start()).sql(f"EXPLAIN QUERY PLAN {query}"))
    ways = re.findall(r"(?:SCAN|SEARCH) messages( USING INDEX \w+)?", plan)
    assert ways and all(way.endswith(("open_messages", "unanswered_messages")) for way in ways)


async def test_imported_tool_calls_find_their_own_results_though_ids_repeat(start, database):
    harness = await start(tools=[forecast])
    for city in ('{"city": "Oslo"}', "{}"):
        harness.model.will(ToolCall("c1", "forecast", city))
        await harness.person("ada").says("weather?")
    await harness.gateway.crash()
    with closing(sqlite3.connect(database)) as connection:
        connection.execute(
            "UPDATE transcript SET run_id = NULL, call_id = iif(call_id NOT NULL, 'c', NULL), "
            "tool_calls = json_set(tool_calls, '$[0].id', 'c')"
        )
        found = connection.execute("SELECT result, error NOT NULL FROM v_tool_calls").fetchall()
    assert found == [("sun", 0), (None, 1)]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
async def test_the_stock_shell_reads_every_table_and_view(counts, database):
    def shell(*queries):
        command = ["sqlite3", "-readonly", "-bail", database, *queries]
        return subprocess.check_output(command, text=True)

    names = shell("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").split()
    scans = [f"SELECT * FROM {name}" for name in names if name != "search_index"]
    assert shell(*scans, "SELECT count(*) FROM search_index('sunny')").endswith("\n1\n")


def as_text(row):
    return [None if value is None else str(value) for value in row]


@pytest.mark.live
async def test_duckdb_reads_every_view(counts, database):
    duckdb = pytest.importorskip("duckdb").connect(config={"autoinstall_known_extensions": False})
    package = files(pytest.importorskip("duckdb_extension_sqlite_scanner"))
    duckdb.load_extension(str(next(package.rglob("*.duckdb_extension"))))
    duckdb.execute(f"ATTACH '{database}' AS gateway (TYPE sqlite, READ_ONLY)")
    with closing(sqlite3.connect(database)) as connection:
        for view in counts:
            rows = connection.execute(f"SELECT * FROM {view}").fetchall()
            assert duckdb.sql(f"FROM sqlite_scan('{database}', '{view}')").fetchall() == rows
            attached = duckdb.sql(f"FROM gateway.{view}").fetchall()
            assert [*map(as_text, attached)] == [*map(as_text, rows)]
    [(first,)] = duckdb.sql("SELECT min(received_at::TIMESTAMP) FROM gateway.v_messages").fetchall()
    assert str(first) == "2027-01-01 12:00:00"


@pytest.mark.live
async def test_pandas_reads_every_view(counts, database):
    pandas = pytest.importorskip("pandas")
    with closing(sqlite3.connect(database)) as connection:
        frames = {view: pandas.read_sql(f"SELECT * FROM {view}", connection) for view in counts}
    assert {view: len(frame) for view, frame in frames.items()} == counts
    assert frames["v_exchanges"].latency_ms.max() == 250
    assert str(pandas.to_datetime(frames["v_runs"].created_at).min()) == "2027-01-01 12:00:00+00:00"


@pytest.mark.live
async def test_datasette_shows_every_view(counts, database):
    client = pytest.importorskip("datasette.app").Datasette([str(database)]).client
    for path in ("", database.stem, *(f"{database.stem}/{view}" for view in counts)):
        assert (await client.get(f"/{path}")).status_code == 200, path
    for view, count in counts.items():
        assert len((await client.get(f"/{database.stem}/{view}.json")).json()["rows"]) == count
