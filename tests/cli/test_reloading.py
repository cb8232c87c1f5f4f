"""Edits of the config's files reach a gateway that is running."""

import asyncio
import json
from functools import partial

import pytest

from openclaw_service import home
from openclaw_service.channels.contract import until
from openclaw_service.client import Client
from openclaw_service.reload import follow_edits
from openclaw_service.serve import serve
from openclaw_store.clock import SECOND
from openclaw_store.config import load_config
from openclaw_store.errors import GatewayError
from openclaw_store.tasks import Tasks
from openclaw_store.testing import ManualClock


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "config.json5"


@pytest.fixture
async def ports(config):
    """`await ports(seconds)` lets that time pass, and gives each port that has been applied."""
    config.write_text("{ gateway: { port: 1 } }")
    config.with_name(".env").write_text("UNUSED=1")
    load = partial(load_config, None, config.parent, {})
    applied, clock, tasks = [], ManualClock(), Tasks()
    tasks.spawn(follow_edits(load(), load, applied.append, clock))
    await clock.advance()

    async def ports(seconds):
        await clock.advance(seconds * SECOND)
        return [each.gateway.port for each in applied]

    yield ports
    await tasks.close()


async def test_an_edit_is_applied_once(config, ports):
    assert await ports(3) == []
    config.write_text("{ gateway: { port: 22 } }")
    assert await ports(3) == [22]


async def test_a_bad_edit_is_reported_once_and_a_later_one_is_applied(config, ports, caplog):
    config.write_text("{ gateway: ")
    assert await ports(3) == []
    assert caplog.text.count("The running config stays") == 1
    config.write_text("{ gateway: { port: 22 } }")
    assert await ports(1) == [22]


async def test_a_file_may_be_included_before_it_is_written(config, ports, caplog):
    config.write_text('{ gateway: { $include: "./gateway.json5" } }')
    assert await ports(3) == []
    config.with_name("gateway.json5").write_text("{ port: ")
    assert await ports(3) == []
    assert caplog.text.count("The running config stays") == 2
    config.with_name("gateway.json5").write_text("{ port: 22 }")
    assert set(await ports(3)) == {22}


async def test_the_defaults_never_replace_a_config_that_has_gone(config, ports):
    config.unlink()
    assert await ports(5) == []


async def test_a_file_that_has_gone_is_given_a_moment_and_holds_up_no_later_edit(config, ports):
    config.with_name(".env").unlink()
    assert await ports(1) == []
    config.write_text("{ gateway: { port: 22 } }")
    assert set(await ports(3)) == {22}


async def test_a_new_token_ends_the_old_one(config, database, monkeypatch):
    def write(**gateway):
        config.write_text(json.dumps({"gateway": {"port": 0} | gateway}))

    monkeypatch.setattr("openclaw_service.reload.SECOND", 10)
    monkeypatch.setattr("openclaw_service.serve.configure_logging", lambda *settings: None)
    write()
    ready, tasks = [], Tasks()
    tasks.spawn(serve(config, database, None, ready.append))
    try:
        await until(lambda: ready, "the gateway")
        await asyncio.sleep(0)
        old = Client.find(database, config)
        write(auth={"token": "a-token-that-has-not-leaked"})
        await until(lambda: not home.token_file(database).exists(), "the edit")
        with pytest.raises(GatewayError, match="token is missing or wrong"):
            await asyncio.to_thread(old.status)
        assert (await asyncio.to_thread(Client.find(database, config).status))["canStore"]
    finally:
        await tasks.close()
