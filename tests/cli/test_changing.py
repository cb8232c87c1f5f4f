import asyncio
import io
import json
import sys
from datetime import UTC, datetime

import pytest

from openclaw_service.cli import changing
from openclaw_store import Refused, RetryLater, RunError, ToolCall, tool
from openclaw_store.clock import MINUTE, SECOND, Clock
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


async def test_a_failed_message_is_answered_on_retry(start, operate, tmp_path):
    (config := tmp_path / "config.json5").write_text('{channels: {memory: {allowFrom: ["ada"]}}}')
    harness = await start()
    harness.model.will(RunError("auth", "no key"))
    await (ada := harness.person("ada")).says("hi")
    await operate(harness, "queue", "retry", 1, "--config", config)
    assert ada.replies[-1].startswith("re: hi")


async def test_a_cancelled_message_gets_no_turn(start, operate):
    harness = await start({"messages": {"inbound": {"debounceMs": 1000}}})
    await (ada := harness.person("ada")).says("never mind")
    await operate(harness, "queue", "cancel", 1)
    assert (ada.replies, harness.sql("SELECT status FROM v_messages")) == ([], ["cancelled"])


async def test_the_code_that_a_stranger_is_given_lets_them_in(start, operate, cli):
    harness = await start({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    await catch_up(harness)
    await (eve := harness.person("eve")).says("hi")
    [code] = harness.sql("SELECT code FROM v_pairings")
    assert code in eve.replies[0] and code in (await cli("pairing")).out
    await operate(harness, "pairing", "approve", "memory", code, "--owner")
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


@pytest.fixture
async def shop(start, tmp_path):
    """A gateway with a tool that needs approval, whose channel is in the command's config too."""

    @tool(approval=True)
    def refund(order: int) -> str:
        """Refund an order."""
        return f"Refunded {order}."

    (tmp_path / ".openclaw-store").mkdir()
    (tmp_path / ".openclaw-store/config.json5").write_text("{channels: {memory: {}}}")
    harness = await start(tools=[refund])
    await catch_up(harness)
    return harness


ADA = ("--channel", "memory", "--to", "ada")


def audit(harness):
    return harness.sql("SELECT actor || ' ' || action FROM v_audit ORDER BY id")


async def test_schedules_are_added_listed_and_cancelled(shop, operate, cli):
    await operate(shop, "schedules", "add", "Tea", *ADA, "--in", "20m", "--kind", "text")
    year = datetime.now(UTC).year + 2
    at = "--at", f"{year}-03-01 17:00", "--tz", "Asia/Seoul"
    added = await operate(shop, "schedules", "add", "Plan", *ADA, *at, "--json")
    assert added.json == {"id": 2, "nextAt": f"{year}-03-01T08:00:00.000Z"}
    await shop.clock.advance(20 * MINUTE)
    assert shop.person("ada").replies == ["Tea"]
    listed = (await cli("schedules")).out
    assert "Plan" in listed and "Tea" not in listed
    await operate(shop, "schedules", "cancel", 2)
    assert (await cli("schedules", "list", "--json")).json == []
    assert audit(shop) == ["cli schedule", "cli schedule", "cli cancel"]


async def test_a_chat_may_be_named_with_its_channel(shop, operate, cli):
    await operate(shop, "deliver", "Now", "--to", "memory:ada")
    await operate(shop, "schedules", "add", "Soon", "--to=memory:ada", "--in=1s", "--kind=text")
    await operate(shop, "deliver", "Hi", "--channel", "memory", "--to", "memory:ada")
    assert shop.sql("SELECT conversation FROM v_outbox") == ["ada", "ada", "memory:ada"]
    assert "--channel" in (await cli("deliver", "Hi", "--to", "ada")).err


async def test_a_length_of_time_is_read_as_people_type_it(shop, cli, serve):
    await serve(shop)
    for length in ("90s", "1.5 min", "1H30m", "2 days", "1 hour 30 minutes"):
        await cli("schedules", "add", "hi", *ADA, "--every", length)
    for length in ("20", "0m", "-5m", "5ms", "3 months", "1h30", ""):
        assert "such as 90s" in (await cli("schedules", "add", "hi", *ADA, f"--in={length}")).err
    seconds = shop.sql("SELECT every_ms / 1000 FROM v_schedules ORDER BY id")
    assert seconds == [90, 90, 5400, 172_800, 5400]


@pytest.mark.parametrize(
    ("decision", "told"), [(["approve"], "Refunded 7."), (["deny", "--reason", "late"], "late")]
)
async def test_a_call_is_decided(shop, operate, cli, decision, told):
    shop.model.will(ToolCall("c1", "refund", '{"order": 7}'))
    await shop.person("eve").says("refund me")
    assert '{"order": 7}' in (await cli("approvals")).out
    await operate(shop, "approvals", *decision, 1)
    assert any(told in entry.model_text for entry in shop.model.requests[-1].entries)
    assert audit(shop) == [f"cli {decision[0]}"]


async def test_a_session_is_taken_over_answered_and_released(shop, operate):
    key = (await (ada := shop.person("ada")).says("hi")).session_key
    await operate(shop, "takeover", key)
    await ada.says("a person, please")
    await operate(shop, "deliver", "Refund?", *ADA, "--choice", "Yes", "--choice", "No")
    await operate(shop, "release", key)
    await ada.says("thanks")
    assert ada.replies[1].startswith("Refund?") and "No" in ada.replies[1]
    assert ada.replies[::2] == ["re: hi", "re: thanks"]
    assert shop.sql("SELECT author FROM v_transcript WHERE author IS NOT NULL") == ["cli"]
    assert audit(shop) == ["cli takeover", "cli deliver", "cli release"]


async def test_a_sender_is_blocked_and_unblocked(shop, operate, cli):
    await operate(shop, "senders", "block", "memory", "eve")
    await (eve := shop.person("eve")).says("spam")
    assert "eve" in (await cli("senders")).out
    await operate(shop, "senders", "unblock", "memory", "eve")
    await eve.says("sorry")
    assert eve.replies == ["re: sorry"]
    assert audit(shop) == ["cli block", "cli unblock"]


async def test_maintenance_is_audited(shop, operate):
    await operate(shop, "prune", "--outbox-days", 1)
    assert audit(shop) == ["cli prune"]


async def test_status_says_when_people_are_not_being_answered(shop, cli, serve):
    await serve(shop)
    shop.model.will(RunError("billing", "no credit"))
    await shop.person("ada").says("hi")
    status = (await cli("status")).out
    assert "1 failed since the last answer" in status and "not being answered" in status
