import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from openclaw_store.clock import DAY
from tests.importing.folders import MAIN, Folder, Log, origin

GUEST = "agent:main:telegram:direct:2"


@pytest.fixture
def log(folder):
    (log := Log()).turn("pelican", "2")
    folder.in_sqlite(GUEST, log)
    return log


async def test_a_second_import_adds_only_what_is_new(move, folder, log):
    await move.run()
    again = await move.run()
    assert (again.entries, again.already_imported, again.sessions) == (0, 2, [])

    log.turn("heron", "2")
    folder.in_sqlite(GUEST, log)
    assert (await move.run()).entries == 2
    assert move.sql("SELECT sum(calls) FROM v_usage") == [2]
    assert await move.remembered("2") == ["pelican", "on pelican", "heron", "on heron"]


async def test_a_second_import_brings_back_nothing_erased_pruned_or_revoked(move, folder, log):
    (old := Log("s2")).turn("heron", "3")
    folder.in_sqlite("agent:main:telegram:direct:3", old)
    folder.write("credentials/telegram-allowFrom.json", {"allowFrom": ["3"]})
    await move.run()
    async with move.gateway() as harness:
        controls = harness.gateway.controls
        await controls.erase(sender="telegram:2")
        assert move.texts == ["heron", "on heron"]
        await harness.clock.advance(2 * DAY)
        await controls.prune(transcripts_days=1)
        await controls.revoke("telegram", "3")

    await move.run()

    assert move.texts == move.sql("SELECT 1 FROM pairings WHERE approved_at") == []


async def test_a_failure_midway_leaves_nothing_and_the_next_import_is_whole(move, folder):
    log = Log()
    for number in range(400):
        log.turn(str(number))
    folder.in_sqlite(MAIN, log)

    def fail(stage, entries):
        if (stage, entries) == ("Written", 700):
            raise RuntimeError

    with pytest.raises(RuntimeError):
        await move.run(progress=fail)
    assert move.texts == []
    assert (await move.run()).entries == len(move.texts) == 800


async def test_a_hot_wal_is_read_and_the_folder_is_not_touched(move, folder, log, tmp_path):
    crashed = Folder(tmp_path / "crashed")
    with closing(sqlite3.connect(folder.database, isolation_level=None)) as running:
        running.execute("PRAGMA journal_mode = wal")
        running.execute("UPDATE transcript_events SET event_json = replace(event_json, 'pel', 'P')")
        for suffix in ("", "-wal"):
            shutil.copy(f"{folder.database}{suffix}", crashed.database.parent)
    move.folder, before = crashed, crashed.snapshot()

    await move.run()

    assert move.texts == ["Pican", "on Pican"]
    assert crashed.snapshot() == before


async def test_settings_carry_over_unless_they_are_set_here_or_not_offered(move, store):
    move.config["commands"]["allowFrom"] = {"*": ["*"]}
    async with move.gateway() as harness:
        await harness.person("2").says("/usage full")
    settings = {"verboseLevel": "on", "responseUsage": "on", "queueMode": "steer+backlog"}
    settings |= {"queueDebounceMs": 0, "queueCap": 5, "thinkingLevel": "ultra"}
    settings |= {"providerOverride": "anthropic", "modelOverride": "big", "sendPolicy": "deny"}
    store(GUEST, Log(), **settings)

    report = await move.run()

    assert json.loads(*move.sql("SELECT overrides FROM sessions")) == {
        "model": "anthropic/big",
        "verbose": "on",
        "usage": "full",
        "queue_mode": "steer-backlog",
        "queue_debounce_ms": 0,
        "queue_cap": 5,
    }
    assert [s.examples for s in report.skipped.values()] == [[f"/think ultra in {GUEST}"]]
    assert "session.sendPolicy" in report.warnings[0]


async def test_paired_people_are_admitted_on_their_own_account_and_own_nothing(move, folder):
    folder.write("credentials/telegram-work-bot-allowFrom.json", {"allowFrom": ["3", "*"]})
    (folder.path / "state").mkdir()
    with closing(sqlite3.connect(folder.path / "state/openclaw.sqlite")) as state:
        state.execute(
            "CREATE TABLE channel_pairing_allow_entries AS "
            "SELECT 'telegram' AS channel_key, 'default' AS account_id, '2' AS entry"
        )
    accounts = {"default": {}, "Work-Bot": {}}
    move.config["channels"] = {
        "telegram": {"dmPolicy": "pairing", "allowFrom": [], "accounts": accounts}
    }

    assert (await move.run()).pairings == 2
    assert move.sql("SELECT account FROM pairings WHERE sender_id = '3'") == ["Work-Bot"]

    async with move.gateway() as harness:
        for sender in "23":
            await harness.person(sender).says("hello")
    assert move.sql("SELECT session_key, status FROM v_messages") == [
        (GUEST, "answered"),
        ("agent:main:telegram:direct:3", "rejected"),
    ]


async def test_what_does_not_carry_over_is_named_with_a_cure(cli, folder):
    (log := Log()).call("exec", "done")
    log.call("files__read", "done")
    folder.in_files(MAIN, log)
    heartbeat = {"defaults": {"heartbeat": {"every": "30m"}}}
    folder.write("openclaw.json", {"agents": heartbeat, "channels": {"signal": {}}})
    folder.write("cron/jobs.json", {"jobs": [{"name": "news"}, {"name": "off", "enabled": False}]})
    folder.write("workspace/skills/weather/SKILL.md", b"")
    folder.write("agents/main/agent/auth-profiles.json", {"profiles": {"a": {"key": "hunter2"}}})
    folder.write("credentials/whatsapp/default/creds.json", {})

    ran = await cli("import", folder.path, "--json")

    assert [*ran.json["not_carried_over"]] == [
        "cron job news",
        "the heartbeat",
        "skills (weather)",
        "built-in tools (exec)",
        "stored credentials",
        "WhatsApp QR sessions",
        "channels (signal)",
    ]
    assert "schedules add" in (await cli("import", folder.path)).out
    assert "hunter2" not in ran.out


async def test_a_dry_run_reports_the_same_and_creates_nothing(cli, folder, log, tmp_path):
    new = tmp_path / "new" / "gateway.db"
    dry = await cli("import", folder.path, "--db", new, "--dry-run", "--json")
    assert not new.parent.exists()
    real = await cli("import", folder.path, "--db", new, "--json")
    assert real.json == dry.json | {"dry_run": False}
    assert real.json["sessions"] == [{"key": GUEST, "entries": 2, "sources": [GUEST]}]


async def test_with_no_config_yet_the_old_one_says_who_the_owner_is(cli, folder):
    folder.write("openclaw.json", {"channels": {"telegram": {"allowFrom": [2]}}})
    (log := Log()).turn("mine", "2")
    folder.in_files(MAIN, log, **origin("telegram", 2))
    report = (await cli("import", folder.path, "--json")).json
    assert [session["key"] for session in report["sessions"]] == [MAIN]


async def test_an_old_config_that_cannot_stand_in_asks_for_a_new_one(cli, folder, log):
    folder.write("openclaw.json", {"channels": {"telegram": {"allowFrom": ["${OWNER}"]}}})
    ran = await cli("import", folder.path)
    assert (ran.status, "OWNER" in ran.err, "--config" in ran.err) == (1, True, True)


async def test_a_running_gateway_is_named_as_the_obstacle(cli, start, folder, log):
    await start()
    ran = await cli("import", folder.path)
    assert (ran.status, "Stop it first" in ran.err) == (1, True)
    assert "Would import: entries 2" in (await cli("import", folder.path, "--dry-run")).out


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("agents/main/sessions/sessions.json", "sessions.json is not valid JSON"),
        ("agents/main/agent/openclaw-agent.sqlite", "cannot be read"),
        ("openclaw.json", "openclaw.json"),
    ],
)
async def test_a_damaged_index_stops_the_import(cli, move, folder, log, name, complaint):
    folder.write(name, b'{"cut off": ' * 100)
    ran = await cli("import", folder.path)
    assert (ran.status, complaint in ran.err, move.texts) == (1, True, [])


async def test_another_folder_is_refused(cli, tmp_path):
    ran = await cli("import", tmp_path / "nowhere")
    assert (ran.status, "not an OpenClaw state folder" in ran.err) == (1, True)
