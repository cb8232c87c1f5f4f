import csv
import io
import json
import os
import signal
import subprocess
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from openclaw_service.cli.inspecting import MessageStatus
from openclaw_store import Usage
from openclaw_store.values.session import OpenStatus, Outcome
from tests.cli.program import PROGRAM

ADA = "agent:main:memory:direct:ada"
HOSTILE = "evil \x1b[2J\x1b]0;x\x07 \x9b1m \u202e [red]x[/red] :smile: " + "회의를 東京で " * 12


async def test_chat_text_stays_text_and_tables_fit_the_terminal(start, cli):
    harness = await start()
    await harness.person("ada").says(HOSTILE)
    harness.model.hold()
    await harness.person("ada").says("busy")
    await harness.person("ada").says(HOSTILE)
    tables = ["messages", "outbox", "queue", "trace 1", "search evil"]
    for command in [*map(str.split, tables), ["sql", "SELECT * FROM v_exchanges"]]:
        shown, as_json = await cli(*command), await cli(*command, "--json")
        assert "[red]x[/red]" in shown.out and ":smile:" in shown.out, command
        assert not set(shown.out + as_json.out) & set("\x1b\x07\x9b\u202e"), command
        table = [line for line in shown.out.splitlines() if not line.startswith("> ")]
        assert max(map(cell_len, table)) <= 80, command
    assert (await cli("messages", "--json")).json[0]["text"] == HOSTILE
    assert "\x1b" not in (await cli("transcript", ADA)).out


async def test_a_list_says_how_to_get_its_next_page(start, cli):
    harness = await start()
    for name in ("ada", "bob"):
        await harness.person(name).says("hi")
    first = await cli("sessions", "--limit", 1)
    assert "direct:bob" in first.out and "direct:ada" not in first.out
    rest = await cli("sessions", "--json", *first.err.split()[-2:])
    assert ([row["session_key"] for row in rest.json], rest.err) == ([ADA], "")


async def test_a_lists_options_may_come_before_its_name(start, cli):
    harness = await start()
    for name in ("ada", "bob"):
        await harness.person(name).says("hi")
    ran = await cli("outbox", "--json", "--session", ADA, "list")
    assert [row["conversation"] for row in ran.json] == ["ada"]


async def test_a_terminal_that_does_not_know_its_width_gets_its_table(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "0")
    assert (await cli("sql", "SELECT 42 AS answer")).out.split() == ["answer", "42"]


def test_json_is_valid_in_a_locale_that_lacks_its_characters(database):
    command = [*PROGRAM, "sql", "SELECT char(233, 128512) AS text", "--json", "--db", database]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert json.loads(printed) == [{"text": "é😀"}]


async def test_status_and_usage_add_up(start, serve, cli):
    harness = await start()
    harness.model.will("ok", Usage(1200, 34, cost=0.5))
    await harness.person("ada").says("hi")
    assert "not running" in (await cli("status")).out
    await serve(harness)
    status = (await cli("status", "--json")).json
    assert (status["running"], status["messages"], status["gateway"]["problems"]) == (True, 1, [])
    assert "memory (default): connected" in (await cli("status")).out
    totals = (await cli("usage", "--by", "agent", "--days", 99_999)).out
    assert totals.splitlines()[1].split() == ["main", "1", "1,200", "0", "34", "$0.5000"]


async def test_a_transcript_is_exported_whole_and_inert(start, cli):
    harness = await start()
    text = "```\n# heading ![](http://example.com/x.png) <b>\u2028"
    await harness.person("ada").says(text)
    await harness.person("ada").says("/new")
    await harness.person("ada").says("two")
    lines = (await cli("transcript", ADA, "--jsonl")).out.splitlines()
    entries = [json.loads(line) for line in lines]
    assert entries == (await cli("transcript", ADA, "--json")).json
    assert entries[0]["content"].startswith(text.strip()) and len(entries) == 4
    assert (await cli("transcript", ADA, "--json", "--last", 1)).json == entries[-1:]
    page = MarkdownIt().render((await cli("transcript", ADA, "--markdown")).out)
    assert (page.count("<h1>"), page.count("<h2>"), page.count("was reset")) == (1, 4, 1)
    assert "<img" not in page and "<b>" not in page


async def test_csv_holds_no_formula_and_json_loses_no_column(cli):
    query = """SELECT '=1+1' AS "@a", ' -2' AS b, -2 AS b, char(9) || 'x' AS c, 'a;=b' AS d"""
    exported = (await cli("sql", query, "--csv")).out
    assert list(csv.reader(io.StringIO(exported))) == [
        ["'@a", "b", "b", "c", "d"],
        ["'=1+1", "' -2", "-2", "'\tx", "a;=b"],
    ]
    assert '"a;=b"' in exported
    [row] = (await cli("sql", query, "--json")).json
    assert list(row.values()) == ["=1+1", " -2", -2, "\tx", "a;=b"]


@pytest.mark.parametrize(
    ("command", "status", "told"),
    [
        ("sessions --db missing.db", 1, "There is no database at"),
        ("outbox --db missing.db list", 1, "There is no database at"),
        ("outbox retry 1 --db missing.db", 1, "There is no database at"),
        ("serve --db .", 1, "is a folder"),
        ("restore missing.db", 1, "There is no backup at"),
        ("transcript nobody", 1, "no session 'nobody'"),
        ("trace 5", 1, "no message 5"),
        ("sql VACUUM", 1, "can only read"),
        ("send hi", 1, "No gateway is running"),
        ("deliver hi --to 42", 2, "--channel"),
        ("messages --status lost", 2, "'failed'"),
    ],
)
async def test_a_mistake_gets_a_reason_and_an_exit_status(cli, tmp_path, command, status, told):
    ran = await cli(*command.split())
    assert (ran.status, ran.out) == (status, "") and told in ran.err
    assert not list(tmp_path.glob("missing*"))


async def test_the_version_is_printed(cli):
    assert (await cli("--version")).out.startswith("openclaw-store 0.")


def test_every_status_of_a_message_can_be_asked_for():
    assert get_args(MessageStatus) == get_args(OpenStatus) + get_args(Outcome)


async def test_following_prints_new_entries_until_ctrl_c(start, database):
    ada = (await start()).person("ada")
    await ada.says("one")
    command = [*PROGRAM, "transcript", ADA, "--db", database, "-f", "--last", "1", "--jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        lines = [follower.stdout.readline()]
        await ada.says("two")
        lines += [follower.stdout.readline(), follower.stdout.readline()]
        follower.send_signal(signal.SIGINT)
        assert (follower.wait(), follower.stderr.read()) == (130, b"")
    assert [json.loads(line)["content"] for line in lines] == ["re: one", "two", "re: two"]


@pytest.mark.parametrize("options", [[], ["--csv"]])
def test_a_closed_pipe_ends_a_command_quietly(database, options):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, "sql", "SELECT 1", "--db", database, *options]
    ran = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert ran.stderr == b""


@pytest.mark.parametrize("options", [[], ["--csv"]])
def test_a_command_runs_with_its_standard_streams_closed(database, options):
    command = [*PROGRAM, "sql", "SELECT 1", "--db", database, *options]
    ran = subprocess.run(["sh", "-c", '"$@" <&- >&-', "sh", *command], stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr) == (0, b"")


@pytest.mark.parametrize(
    "command", ["status --db", "prune --config", "init --config", "backup", "restore", "import"]
)
async def test_a_home_path_without_its_slash_is_refused(cli, command):
    ran = await cli(*command.split(), "~.openclaw-store/file")
    assert ran.status == 1 and "~.openclaw-store/file is in nobody's home folder" in ran.err
