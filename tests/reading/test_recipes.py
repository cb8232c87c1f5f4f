import re
from unittest.mock import ANY

from tests.generate_docs import ROOT
from tests.reading.test_views import a_week_of_chat

PAGE = (ROOT / "docs/sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"### (.+)\n\n```sql\n([^`]+)```", PAGE))

NOW = "'2027-01-08 12:30:00'"

ANSWERS = {
    "Which messages got no answer, and why": [[6, "bob", "cancelled", "cancelled by the operator"]],
    "Which replies have not arrived": [[6, "cy", "failed", 1, "blocked"]],
    "Which sessions are busy": [["agent:main:memory:direct:bob", "running", 0]],
    "One chat, as questions and answers": [["weather?", "Sunny."]],
    "What was said since a session's last reset": [
        ["user", "weather?"],
        ["assistant", "Sunny."],
        ["assistant", "Tea!"],
    ],
    "How long people wait": [["memory", 3, 83, 250]],
    "Who wrote most in the last week": [
        ["memory", "bob", 2],
        ["memory", "ada", 1],
        ["memory", "cy", 1],
        ["memory", "di", 1],
    ],
    "Which tools are called, and how often they fail": [
        ["forecast", 1, 0, 0],
        ["refund", 1, 0, None],
    ],
    "The arguments of each tool call": [
        ["forecast", '{"city": "Oslo"}', "sun"],
        ["refund", "{}", ANY],
    ],
    "How each model did in the last hour": [[ANY, 6, 1, 250]],
    "Who cost most this month": [["memory", "ada", 0.25], ["memory", "old", 0.1]],
    "What waits for an owner": [[1, "di", "refund", "{}"]],
    "What fires in the next day": [[1, "Tea!", "2027-01-09T12:00:00.250Z"]],
    "What staff have done": [
        ["library", "cancel", "message 6"],
        ["library", "schedule", "schedule 1"],
        ["library", "schedule", "schedule 2"],
    ],
    "Tokens and cost by month": [["2027-01", 110, 8, 0.35]],
}


async def test_each_recipe_gives_the_right_rows(start, reader):
    await a_week_of_chat(start)
    assert RECIPES.keys() == ANSWERS.keys()
    answers = {title: reader.sql(query.replace("'now'", NOW)) for title, query in RECIPES.items()}
    assert {title: sorted(answer["rows"]) for title, answer in answers.items()} == {
        title: sorted(rows) for title, rows in ANSWERS.items()
    }
    assert not any("warning" in answer for answer in answers.values())
