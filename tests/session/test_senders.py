"""One sender cannot spend, occupy or spoil the gateway for the others."""

import asyncio

import pytest

from openclaw_store import NotFound, Run, RunError, ToolCall, Usage
from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND
from openclaw_store.engine import engine, memory, slots

PEOPLE = {
    "commands": {"ownerAllowFrom": ["boss"]},
    "channels": {"memory": {"allowFrom": ["*", "ada"]}},
}
LIMIT_REACHED = "You have reached today's limit. Please write again after midnight UTC."


def defaults(**keys):
    return PEOPLE | {"agents": {"defaults": keys}}


async def test_a_stranger_has_a_million_tokens_a_day_across_chats_resets_and_restarts(start):
    harness = await start(PEOPLE)
    harness.model.script = lambda request: ["ok", Usage(cache_read=0, output=0, input=100_000)]
    eve, in_club = harness.person("eve"), harness.person("eve", group="club")
    for _ in range(5):
        await eve.says("hello")
        await in_club.says("hello", mentioned=True)
    await eve.says("/new")
    for _ in range(2):
        await eve.says("more")
        await harness.crash_and_restart()
    await harness.person("zed").says("hello")

    assert len(harness.model.requests) == 11
    assert eve.replies[6:] == [LIMIT_REACHED]
    await harness.clock.advance(DAY)
    await eve.says("tomorrow")
    assert eve.replies[-1] == "ok"


@pytest.mark.parametrize(("name", "answers"), [("eve", 1), ("ada", 1), ("boss", 3)])
async def test_a_configured_budget_holds_for_all_but_owners(start, name, answers):
    harness = await start(defaults(budget={"perSender": {"dailyUsd": 1}}))
    harness.model.script = lambda request: ["ok", Usage(input=1, cost=1.5)]
    for _ in range(3):
        await harness.person(name).says("hello")
    assert harness.person(name).replies.count("ok") == answers


async def test_the_budget_stops_a_run_between_its_calls_and_what_was_queued(start):
    def look() -> None:
        """Look."""

    config = defaults(budget={"perSender": {"dailyTokens": 100}})
    harness = await start(config | {"messages": {"queue": {"mode": "followup"}}}, tools=[look])
    harness.model.script = lambda request: [SECOND, ToolCall("c", "look"), Usage(input=60)]
    eve = harness.person("eve")
    await eve.says("one")
    await eve.says("two")
    await harness.clock.advance(MINUTE)
    assert (len(harness.model.requests), eve.replies) == (2, [LIMIT_REACHED])
    assert harness.gateway.health().problems == ()


async def test_owners_hear_once_that_the_agents_budget_is_nearly_spent(start):
    harness = await start(defaults(budget={"dailyTokens": 1000}))
    harness.model.script = lambda request: ["ok", Usage(input=150)]
    for _ in range(8):
        await harness.person("eve").says("hello")
    [warning] = harness.person("boss").replies
    assert "900 of today's budget of 1,000 tokens" in warning
    assert "(budget)" in harness.gateway.health().problems[0]
    await harness.clock.advance(DAY)
    assert harness.gateway.health().problems == ()


async def test_health_says_while_the_model_answers_nobody(start):
    harness = await start()
    for name in ("ada", "bob", "cy"):
        harness.model.will(RunError("timeout", "no answer"))
        assert harness.gateway.health().problems == ()
        await harness.person(name).says("hello")
    assert harness.gateway.health().problems[0].startswith("People are not being answered")
    await harness.person("ada").says("hello")
    assert harness.gateway.health().problems == ()


async def test_blocking_cancels_their_work_and_rejects_the_rest_until_it_is_lifted(start):
    harness = await start(PEOPLE | {"messages": {"queue": {"mode": "followup"}}})
    ada = harness.person("ada")
    harness.model.will(ToolCall("c", "schedule", '{"action":"add","text":"x","afterSeconds":60}'))
    harness.model.hold()
    await ada.says("running")
    await ada.says("queued")
    blocked = harness.gateway.controls.acting_as("kim").block("memory", "ADA")
    await asyncio.gather(blocked, harness.gateway.receive(ada.message("on its way")))
    await harness.crash_and_restart(downtime_ms=HOUR)
    await ada.says("later")

    assert ada.replies == []
    assert harness.sql("SELECT status FROM v_messages") == ["cancelled"] * 2 + ["rejected"] * 2
    assert harness.sql("SELECT status FROM v_schedules") == ["cancelled"]
    assert await harness.gateway.controls.unblock("memory", "ada")
    await ada.says("again")
    assert len(ada.replies) == 1
    assert harness.sql("SELECT actor, action FROM v_audit") == [
        ("kim", "block"),
        ("library", "unblock"),
    ]


async def test_others_in_a_blocked_senders_run_are_still_answered(start):
    harness = await start({"messages": {"queue": {"mode": "followup"}}})
    harness.model.hold()
    await harness.person("eve", group="club").says("spam", mentioned=True)
    await harness.person("ada", group="club").says("question", mentioned=True)
    await harness.gateway.controls.block("memory", "eve")
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == ["cancelled", "answered"]


async def test_revoking_a_pairing_cancels_their_run(start):
    harness = await start({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    eve, controls = harness.person("eve"), harness.gateway.controls
    await eve.says("hello")
    await controls.approve("memory", *harness.sql("SELECT code FROM v_pairings"))
    harness.model.hold()
    await eve.says("running")
    await controls.revoke("memory", "eve")
    assert harness.sql("SELECT status FROM v_runs") == ["stopped"]


async def test_a_block_on_a_misspelt_channel_is_refused(start):
    harness = await start()
    with pytest.raises(NotFound, match="only local, memory"):
        await harness.gateway.controls.block("memroy", "eve")


async def test_one_sender_in_many_chats_leaves_a_slot_for_another(start):
    harness = await start(defaults(maxConcurrent=4))
    harness.model.script = lambda request: [MINUTE, "ok"]
    for number in range(10):
        await harness.person("eve", group=f"club{number}").says("flood", mentioned=True)
    await harness.person("ada").says("hello")
    assert harness.model.prompts == [["flood"]] * 3 + [["hello"]]
    assert harness.gateway.health().waiting_messages == 7


async def test_senders_take_turns_for_the_slots(start):
    harness = await start(defaults(maxConcurrent=1))
    harness.model.script = lambda request: [SECOND, "ok"]
    for name in ("eve", "ada"):
        for number in range(3):
            await harness.person(name, group=f"{name}{number}").says(name, mentioned=True)
    await harness.clock.advance(MINUTE)
    assert [text for [text] in harness.model.prompts] == ["eve", "eve", "ada", "eve", "ada", "ada"]


@pytest.mark.parametrize("crash", [False, True])
async def test_runs_beyond_what_memory_holds_are_answered_from_disk_in_order(
    start, monkeypatch, crash
):
    for module in (slots, engine):
        monkeypatch.setattr(module, "MAX_WAITING_SENDERS", 4)
    monkeypatch.setattr(memory, "CACHE_BYTES", 0)
    harness = await start(defaults(maxConcurrent=1))
    harness.model.script = lambda request: [SECOND, "ok"]
    names = [f"p{number}" for number in range(20)]
    for name in names:
        await harness.person(name).says("hello")
    if crash:
        await harness.crash_and_restart()
    assert harness.gateway.health().waiting_messages == 19
    await harness.clock.advance(MINUTE)
    assert [bubble.message.route.conversation for bubble in harness.channel.bubbles] == names


async def test_a_flood_that_outlasts_its_budget_is_refused_a_few_runs_at_a_time(start):
    harness = await start(defaults(maxConcurrent=2, budget={"perSender": {"dailyTokens": 100}}))
    harness.model.script = lambda request: [SECOND, "ok", Usage(100)]
    for number in range(40):
        await harness.person("eve", group=f"g{number}").says("spam", mentioned=True)
    ended_at_once = []
    harness.gateway._engine.subscribe(lambda commit: ended_at_once.append(len(commit.records[Run])))
    await harness.clock.advance(2 * SECOND)
    assert harness.sql("SELECT status FROM v_messages") == ["answered"] * 2 + ["failed"] * 38
    assert not harness.gateway.health().problems
    assert max(ended_at_once) <= 4
