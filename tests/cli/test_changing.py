import asyncio
import io
import json
import sys

import pytest

from openclaw_service.cli import changing
from openclaw_store import Refused, RetryLater, RunError
from openclaw_store.clock import SECOND, Clock
from openclaw_store.reading.invariants import violations
from openclaw_store.reading.snapshot import snapshot
from openclaw_store.testing import MemoryChannel


async def catch_up(harness):
    """A command goes by the real time."""
    await harness.clock.advance(max(0, Clock().now() - harness.clock.now()) + 10 * SECOND)


@pytest.fixture(params=["running", "stopped"])
def operate(request, cli, serve):
    """Runs a command that must succeed, with the gateway serving or between two of its lives."""

    async def operate(harness, *command):
        if request.param == "running":
            await serve(harness)
            ran = await cli(*command)
        else:
            await harness.gateway.crash()
            ran = await cli(*command)
            with snapshot(harness.database) as database:
                assert violations(database) == []
            await harness.start()
        await catch_up(harness)
        assert ran.status == 0, ran.err
        return ran

    return operate


async def test_a_failed_reply_is_sent_on_retry(start, operate):
    harness = await start()
    harness.channel.faults.append(Refused("blocked"))
    await (ada := harness.person("ada")).says("hi")
    await operate(harness, "outbox", "retry", 1)
    assert ada.replies == ["re: hi"]


async def test_a_cancelled_reply_is_never_sent(start, operate):
    harness = await start()
    harness.channel.faults.append(RetryLater("down"))
    await (ada := harness.person("ada")).says("hi")
    await operate(harness, "outbox", "cancel", 1)
    assert (ada.replies, harness.sql("SELECT status FROM v_outbox")) == ([], ["cancelled"])


async def test_a_failed_message_is_answered_on_retry(start, operate):
    harness = await start()
    harness.model.will(RunError("auth", "no key"))
    await (ada := harness.person("ada")).says("hi")
    await operate(harness, "queue", "retry", 1)
    assert ada.replies[-1].startswith("re: hi")


async def test_a_cancelled_message_gets_no_turn(start, operate):
    harness = await start({"messages": {"inbound": {"debounceMs": 1000}}})
    await (ada := harness.person("ada")).says("never mind")
    await operate(harness, "queue", "cancel", 1)
    assert (ada.replies, harness.sql("SELECT status FROM v_messages")) == ([], ["cancelled"])


async def test_the_command_that_a_stranger_is_given_lets_them_in(start, operate, cli):
    harness = await start({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    await catch_up(harness)
    await (eve := harness.person("eve")).says("hi")
    _, *command = eve.replies[0].splitlines()[-1].split()
    assert command[-1] in (await cli("pairing")).out
    await operate(harness, *command, "--owner")
    await eve.says("now?")
    assert eve.replies[-1] == "re: now?"
    assert [row["owner"] for row in (await cli("pairing", "list", "--json")).json] == [1]
    await operate(harness, "pairing", "revoke", "memory", "eve")
    await eve.says("and now?")
    assert harness.sql("SELECT status FROM v_messages")[-1] == "rejected"


async def test_text_and_the_answer_to_a_prompt_are_delivered(start, operate):
    harness = await start()
    chat = ["--channel", "local", "--to", "main"]
    receipt = (await operate(harness, "deliver", "exact", *chat, "--json")).json
    assert receipt == {"id": 1, "sessionKey": "agent:main:main", "duplicate": False}
    await operate(harness, "deliver", "remind me", "--prompt", *chat)
    assert harness.sql("SELECT text FROM v_outbox") == ["exact", "re: remind me"]


async def test_a_delivery_that_names_no_account_uses_the_default_one(start, cli, serve, tmp_path):
    accounts = {"home": {"botToken": "1:a"}, "work": {"botToken": "2:b"}}
    settings = {"channels": {"telegram": {"accounts": accounts, "defaultAccount": "work"}}}
    (config := tmp_path / "config.json5").write_text(json.dumps(settings))
    chat = ["--channel", "telegram", "--to", 42, "--config", config]
    await cli("deliver", "while stopped", *chat)
    harness = await start(settings, channels=[MemoryChannel("telegram", name) for name in accounts])
    await serve(harness)
    await cli("deliver", "while running", *chat)
    await cli("deliver", "named", *chat, "--account", "home")
    await harness.clock.advance()
    shown = [[bubble.text for bubble in channel.bubbles] for channel in harness.channels]
    assert shown == [["named"], ["while stopped", "while running"]]


async def test_with_no_gateway_a_change_starts_nothing_and_ends_nothing(start, cli, tmp_path):
    harness = await start({"agents": {"defaults": {"timeoutSeconds": 1}}})
    harness.model.hold()
    await harness.person("ada").says("running")
    await harness.person("ada").says("queued")
    await harness.gateway.crash()
    (config := tmp_path / "config.json5").write_text("{channels: {telegram: {botToken: '1:a'}}}")
    deliver = [
        "deliver",
        "hi",
        "--channel",
        "telegram",
        "--to",
        42,
        "--id",
        "x",
        "--config",
        config,
    ]

    assert "waits for `openclaw-store serve`" in (await cli(*deliver)).err
    assert (await cli(*deliver)).out.startswith("Already stored")
    assert (await cli("deliver", "think", "--prompt")).status == 0
    assert (await cli("queue", "cancel", 2)).status == 0
    assert harness.sql("SELECT status, attempts FROM v_runs") == [("running", 1), ("running", 0)]
    assert harness.sql("SELECT status, attempts FROM v_outbox") == [("pending", 0)]


async def test_a_program_that_holds_the_lock_and_serves_nothing_is_named(start, cli, monkeypatch):
    monkeypatch.setattr(changing, "PATIENCE_SECONDS", 0)
    await start()
    ran = await cli("outbox", "retry", 1)
    assert ran.status == 1 and "serves no HTTP API" in ran.err


async def test_send_prints_the_reply_or_fails_with_the_reason(start, serve, cli, monkeypatch):
    await serve(harness := await start())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"hi \x1b[2J\n")))
    assert await cli("send", "-") == (0, "re: hi \ufffd[2J\n", "")
    assert (await cli("send", "hi", "--sender", "bob", "--json")).json["reply"] == "re: hi"
    harness.model.will(RunError("auth", "the key was refused"))
    failed = await cli("send", "hi")
    assert failed.status == 1 and "the key was refused" in failed.err


async def test_send_waits_through_a_crash(start, serve, cli):
    await serve(harness := await start())
    harness.model.hold()
    with harness.gateway.events() as events:
        sending = asyncio.create_task(cli("send", "hi"))
        await anext(events)
    await harness.clock.advance()
    await harness.crash_and_restart()
    await serve(harness)
    ran = await sending
    assert (ran.status, ran.out) == (0, "re: hi\n") and "Waiting for it" in ran.err
    assert harness.sql("SELECT count(*) FROM v_messages") == [1]
