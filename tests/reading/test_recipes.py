import re
import shutil
import subprocess

import pytest

from openclaw_store import Refused, ToolCall, Usage
from tests.generate_docs import ROOT

PAGE = (ROOT / "docs/sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"### (.+)\n\n```sql\n([^`]+)```", PAGE))

ANSWERS = {
    "Which messages got no answer, and why": [[3, "bob", "cancelled", "cancelled by the operator"]],
    "Which replies have not arrived": [[2, "cy", "failed", 1, "blocked"]],
    "Which sessions are busy": [["agent:main:memory:direct:bob", "running", 0]],
    "One chat, as questions and answers": [["weather?", "Sunny."]],
    "What was said since a session's last reset": [["user", "weather?"], ["assistant", "Sunny."]],
    "How long people wait": [["memory", 1, 250, 250]],
    "Who wrote most in the last week": [["bob", 2], ["cy", 1], ["ada", 1]],
    "Which tools are called, and how often they fail": [["forecast", 1, 0]],
    "The arguments of each tool call": [["forecast", '{"city": "Oslo"}']],
    "Tokens and cost by month": [["2027-01", 100, 7, 0.25]],
}


def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return "sun"


async def a_day_of_chat(start):
    harness = await start(tools=[forecast])
    harness.model.will(ToolCall("c1", "forecast", '{"city": "Oslo"}'))
    harness.model.will(250, "Sunny.", Usage(100, 7, cost=0.25))
    await harness.person("ada").says("weather?")
    await harness.clock.advance(250)
    harness.model.hold()
    await harness.person("bob").says("one")
    await harness.gateway.controls.cancel_message((await harness.person("bob").says("two")).id)
    harness.channel.faults.append(Refused("blocked"))
    await harness.person("cy").says("hello")
    await harness.clock.advance(5000)
    return harness


async def test_each_recipe_gives_the_right_rows(start):
    harness = await a_day_of_chat(start)
    assert RECIPES.keys() == ANSWERS.keys()
    for title, query in RECIPES.items():
        rows = harness.sql(query.replace("'now'", "'2027-01-02'"))
        assert sorted(map(list, rows)) == sorted(ANSWERS[title]), title


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
async def test_the_stock_shell_reads_every_table_and_view(start, database):
    harness = await a_day_of_chat(start)
    names = harness.sql("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    scans = [f"SELECT * FROM {name}" for name in names if name != "search_index"]
    found = "SELECT count(*) FROM search_index('sunny')"
    command = ["sqlite3", "-readonly", "-bail", database, *scans, *RECIPES.values(), found]
    assert subprocess.check_output(command, text=True).endswith("\n1\n")
