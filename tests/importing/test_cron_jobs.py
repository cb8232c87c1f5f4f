import json
import sqlite3
from contextlib import closing

import pytest

from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.testing.clock import NEW_YEAR
from tests.importing.folders import MAIN, Log

DAILY = {"kind": "cron", "expr": "0 9 * * *", "tz": "Asia/Seoul"}
TO_ADA = {"mode": "announce", "channel": "telegram", "to": "telegram:1"}


def job(name="news", **fields):
    payload = {"kind": "agentTurn", "message": f"Do the {name}"}
    return {
        "id": name,
        "name": name,
        "schedule": DAILY,
        "payload": payload,
        "delivery": TO_ADA,
    } | fields


def in_file(folder, *jobs):
    folder.write("cron/jobs.json", {"version": 1, "jobs": jobs})


def in_table(folder, *jobs):
    (state := folder.path / "state").mkdir()
    with closing(sqlite3.connect(state / "openclaw.sqlite")) as database, database:
        database.execute("CREATE TABLE cron_jobs (job_id, name, enabled, job_json)")
        rows = [(j["id"], j["name"], j.get("enabled", 1), json.dumps(j)) for j in jobs]
        database.executemany("INSERT INTO cron_jobs VALUES (?, ?, ?, ?)", rows)


@pytest.fixture(autouse=True)
def main_session(folder):
    folder.in_files(MAIN, Log(), lastChannel="telegram", lastTo="telegram:7")


@pytest.mark.parametrize("save", [in_file, in_table])
async def test_a_job_comes_over_once_and_fires_in_its_chat(move, folder, save):
    save(folder, job(), job("off", enabled=False))
    assert [(await move.run(dry_run=dry)).schedules for dry in (True, False, False)] == [1, 1, 0]

    async with move.gateway() as harness:
        await harness.clock.advance(DAY)
        assert harness.person("1").replies == ["re: Do the news"]


@pytest.mark.parametrize(
    ("schedule", "due_in"),
    [
        (DAILY, 12 * HOUR),
        ({"kind": "at", "at": "2027-01-01T15:00:00"}, 3 * HOUR),
        ({"kind": "at", "atMs": NEW_YEAR + HOUR}, HOUR),
        ({"kind": "every", "everyMs": HOUR, "anchorMs": NEW_YEAR - 50 * MINUTE}, 10 * MINUTE),
    ],
)
async def test_it_is_due_when_it_would_have_been(move, folder, schedule, due_in):
    in_file(folder, job(schedule=schedule))
    await move.run()
    assert move.sql("SELECT next_at FROM schedules") == [NEW_YEAR + due_in]


@pytest.mark.parametrize(
    ("delivery", "chat"),
    [
        (TO_ADA | {"to": "-100123:topic:5"}, ("telegram", "-100123", "5")),
        ({"mode": "announce", "channel": "slack", "to": "channel:C12"}, ("slack", "C12", None)),
        ({"mode": "announce", "channel": "last"}, ("telegram", "7", None)),
        (None, ("telegram", "7", None)),
        ({"mode": "none"}, ("local", "main", None)),
    ],
)
async def test_it_answers_where_it_did(move, folder, delivery, chat):
    in_file(folder, job(delivery=delivery))
    await move.run()
    assert move.sql("SELECT channel, conversation, thread FROM schedules") == [chat]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"schedule": {"kind": "at", "at": "2020-01-01T00:00Z"}}, "in the past"),
        ({"schedule": DAILY | {"expr": "sometimes"}}, "no cron line"),
        ({"schedule": DAILY | {"tz": "Mars/Base"}}, "tz"),
        ({"schedule": {"kind": "on-exit", "command": "make"}}, "not due at a time"),
        ({"payload": {"kind": "command", "argv": ["ls"]}}, "no prompt"),
        ({"trigger": {"script": "check()"}}, "trigger"),
        ({"delivery": {"mode": "webhook", "to": "https://example.invalid"}}, "webhook"),
        ({"delivery": TO_ADA | {"channel": "discord", "to": "user:9"}}, "names no chat"),
        ({"agentId": "ops"}, "agent ops"),
    ],
)
async def test_one_that_cannot_come_over_is_named_with_the_reason(move, folder, fields, why):
    in_file(folder, job("odd", **fields), job(), "no job at all")
    report = await move.run()
    assert report.schedules == 1 and why in report.not_carried_over["cron job odd"]
