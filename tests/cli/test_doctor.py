import sqlite3
from contextlib import closing

import pytest

from openclaw_store import Attachment
from tests.maintenance.looking import execute
from tests.store.test_released_data import RELEASED


def faults(ran):
    return {found["check"]: found["detail"] for found in ran.json if found["level"] == "fault"}


async def test_a_healthy_gateway_passes(start, serve, cli):
    await serve(harness := await start())
    await harness.person("ada").says("hi")
    ran = await cli("doctor")
    assert ran.status == 0 and "is intact" in ran.out and "Running at" in ran.out


@pytest.mark.parametrize(
    ("config", "check", "told"),
    [
        ("{messages: {inbound: {debounceMS: 1}}}", "config", "debounceMs"),
        ("{agents: {defaults: {model: 'openai/gpt-5'}}}", "model", "OPENAI_API_KEY"),
        ("{channels: {telegram: {enabled: true}}}", "channels", "botToken"),
    ],
)
async def test_a_fault_in_the_config_is_named(cli, tmp_path, monkeypatch, config, check, told):
    monkeypatch.delenv("TELEGRAM_BOT_TOKEN", raising=False)
    (file := tmp_path / "config.json5").write_text(config)
    ran = await cli("doctor", "--json", "--config", file)
    assert ran.status == 1 and told in faults(ran)[check]
    assert "invariants" in [found["check"] for found in ran.json]


async def test_a_broken_promise_and_an_open_file_are_faults(start, cli, database):
    harness = await start()
    await harness.person("ada").says("hi")
    await harness.gateway.close()
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE messages SET status = 'failed'")
    database.chmod(0o644)
    found = faults(await cli("doctor", "--json"))
    assert found["invariants"].endswith("is broken by message 1.")
    assert f"chmod go-rwx {database}" in found["files"]


async def test_no_database_yet_is_no_fault_but_one_that_has_gone_is(start, cli, database):
    ran = await cli("doctor", "--db", database.with_name("new.db"))
    assert ran.status == 0 and "None yet" in ran.out

    await (await start()).gateway.close()
    database.unlink()
    assert "a gateway has used it" in faults(await cli("doctor", "--json"))["database"]


async def test_a_database_that_awaits_its_upgrade_is_no_fault(cli, tmp_path):
    execute(old := tmp_path / "old.db", (RELEASED / "gateway.sql").read_text("utf-8"))
    ran = await cli("doctor", "--db", old)
    assert ran.status == 0 and "will upgrade" in ran.out


async def test_attachments_that_are_gone_or_cut_short_are_counted(start, cli):
    harness = await start()
    harness.channel.files |= {name: name.encode() for name in "abc"}
    await harness.person("ada").says("see", attachments=[Attachment(ref=name) for name in "abc"])
    assert faults(await cli("doctor", "--json")) == {}

    gone, cut, _ = harness.gateway.files.folder.iterdir()
    gone.unlink()
    cut.write_bytes(b"")
    assert "2 of 3 are missing" in faults(await cli("doctor", "--json"))["attachments"]


async def test_damage_deep_in_the_file_is_found(cli, database):
    with database.open("r+b") as file:
        file.seek(5 * 4096)
        file.write(b"\xff" * 4096)
    ran = await cli("doctor", "--json")
    assert ran.status == 1 and "damaged" in faults(ran)["database"]


async def test_a_channel_that_is_not_built_in_is_named(cli, tmp_path):
    (file := tmp_path / "config.json5").write_text(
        "{channels: {signal: {}, irc: {enabled: false}}}"
    )
    ran = await cli("doctor", "--json", "--config", file)
    [missing] = [found["detail"] for found in ran.json if "not connected" in found["detail"]]
    assert ran.status == 0 and missing.startswith("channels.signal ")
