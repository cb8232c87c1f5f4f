import asyncio

import pytest

from openclaw_store import (
    InboundMessage,
    InvalidRequest,
    NotFound,
    Refused,
    RetryLater,
    Route,
    ToolContext,
)
from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND
from openclaw_store.runtime import scheduler
from tests.waiting.calls import ADA, call, results, seen_by_model


async def test_text_is_sent_once_at_its_time_and_can_be_traced(shop):
    harness = await shop()
    schedule = await harness.gateway.schedule("Tea!", ADA, kind="text", after_ms=HOUR)
    await harness.clock.advance(HOUR - 1)
    assert harness.person("ada").replies == []
    await harness.clock.advance(DAY)

    assert harness.person("ada").replies == ["Tea!"]
    assert harness.sql("SELECT status, next_at, last_at, created_by FROM v_schedules") == [
        ("done", None, "2027-01-01T13:00:00.000Z", "library")
    ]
    assert harness.sql("SELECT schedule_id, status FROM v_messages") == [(schedule.id, "answered")]


async def test_a_prompt_is_answered_in_its_chat(shop):
    harness = await shop()
    await harness.gateway.schedule("The weather?", ADA, cron="0 9 * * *", tz="Asia/Seoul")
    await harness.clock.advance(2 * DAY)
    assert harness.person("ada").replies == ["re: The weather?"] * 2


async def test_after_downtime_it_fires_once_says_how_late_and_goes_on(shop):
    harness = await shop()
    await harness.gateway.schedule("Tea!", ADA, kind="text", every_ms=HOUR)
    await harness.crash_and_restart(downtime_ms=5 * HOUR + 30 * MINUTE)
    await harness.clock.advance(30 * MINUTE)
    assert harness.person("ada").replies == ["Tea!\n\n(This is 4 h 30 min late.)", "Tea!"]


async def test_it_follows_the_wall_clock_when_that_is_set(shop):
    harness = await shop()
    await harness.gateway.schedule("Tea!", ADA, kind="text", every_ms=DAY)
    await harness.clock.advance()
    harness.clock.jump(DAY)
    await harness.clock.advance()
    harness.clock.jump(-2 * HOUR)
    await harness.clock.advance(3 * HOUR)
    assert harness.person("ada").replies == ["Tea!"]


async def test_it_never_piles_up_behind_its_own_run_and_records_what_it_skips(shop):
    harness = await shop()
    release = harness.model.hold()
    await harness.gateway.schedule("tick", ADA, every_ms=SECOND)
    await harness.clock.advance(3 * SECOND)
    release.set()
    await harness.clock.advance(SECOND)
    assert harness.sql("SELECT status FROM v_messages") == [
        "answered",
        "dropped",
        "dropped",
        "answered",
    ]


async def test_text_does_not_pile_up_while_the_platform_is_down(shop):
    harness = await shop()
    harness.channel.faults.append(RetryLater("down", 10 * SECOND + 500))
    await harness.gateway.schedule("tick", ADA, kind="text", every_ms=SECOND)
    await harness.clock.advance(11 * SECOND + 600)
    assert harness.person("ada").replies == ["tick"]


@pytest.mark.parametrize("kind", ["prompt", "text"])
async def test_one_that_keeps_failing_backs_off_and_shows_in_health(shop, kind):
    harness = await shop()
    harness.channel.faults += [Refused("the bot was blocked")] * 5
    await harness.gateway.schedule("tick", ADA, kind=kind, every_ms=SECOND)
    await harness.clock.advance(30 * SECOND)
    assert len(harness.sql("SELECT id FROM v_messages")) == 5
    assert harness.gateway.health().problems == ("Schedules that keep failing: 1.",)
    await harness.clock.advance(2 * MINUTE)
    assert harness.gateway.health().problems == ()


async def test_an_id_adds_one_schedule_even_once_its_time_is_past(shop):
    harness = await shop()

    def add():
        return harness.gateway.schedule("Tea!", ADA, kind="text", at="2027-01-01T12:01Z", id="tea")

    first, second = await asyncio.gather(add(), add())
    await harness.clock.advance(HOUR)
    assert first.id == second.id == (await add()).id
    assert harness.person("ada").replies == ["Tea!"]


async def test_a_cancelled_one_does_not_fire(shop):
    harness = await shop()
    controls = harness.gateway.controls
    schedule = await harness.gateway.schedule("Tea!", ADA, every_ms=MINUTE)
    assert [await controls.cancel_schedule(schedule.id) for _ in range(2)] == [True, False]
    await harness.clock.advance(HOUR)
    assert harness.person("ada").replies == []
    with pytest.raises(NotFound):
        await controls.cancel_schedule(99)


async def test_a_bad_one_is_refused_and_not_stored(shop):
    harness = await shop()
    with pytest.raises(InvalidRequest, match="past"):
        await harness.gateway.schedule("Tea!", ADA, at="2020-01-01")
    with pytest.raises(NotFound, match="nowhere"):
        await harness.gateway.schedule("Tea!", Route("nowhere", "default", "1"), every_ms=HOUR)
    assert harness.sql("SELECT id FROM v_schedules UNION SELECT id FROM v_audit") == []


async def test_more_than_a_batch_due_at_one_instant_all_fire(shop):
    harness = await shop()
    chats = [ADA._replace(conversation=str(number)) for number in range(450)]
    await asyncio.gather(
        *(harness.gateway.schedule("Hi", c, kind="text", after_ms=HOUR) for c in chats)
    )
    await harness.clock.advance(HOUR)
    assert sorted(bubble.message.route for bubble in harness.channel.bubbles) == sorted(chats)


@pytest.mark.parametrize("kind", ["prompt", "text"])
async def test_the_model_knows_what_was_said_although_the_daily_reset_came_between(shop, kind):
    harness = await shop({"session": {"reset": {"mode": "daily", "atHour": 4}}})
    ada = harness.person("ada")
    await ada.says("an old matter")
    await harness.gateway.schedule("Taken your pill?", ADA, kind=kind, after_ms=HOUR)
    await harness.clock.advance(DAY)
    await harness.crash_and_restart()
    await ada.says("yes")
    await harness.crash_and_restart()
    await ada.says("and now?")
    assert "Taken your pill?" in seen_by_model(harness)
    assert "an old matter" not in seen_by_model(harness)


@pytest.mark.parametrize(
    "queue", [{"mode": "interrupt"}, {"mode": "followup", "cap": 1, "drop": "old"}]
)
async def test_a_reminder_outlasts_a_flood_in_its_chat(shop, queue):
    harness = await shop({"messages": {"queue": queue}})
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("one")
    await harness.gateway.schedule("Tea!", ADA, after_ms=SECOND)
    await harness.clock.advance(SECOND)
    for text in ("two", "three"):
        await ada.says(text)
    release.set()
    await harness.clock.advance(MINUTE)
    assert sum("Tea!" in reply for reply in ada.replies) == 1


async def remind(harness, person, **arguments):
    harness.model.will(call("schedule", **{"action": "add", "text": "tea"} | arguments))
    harness.model.will("Done.")
    await person.says("remind me", mentioned=True)


async def test_the_tool_is_offered_to_owners_and_listed_people_only(shop):
    harness = await shop()
    for name in ("boss", "ada", "eve"):
        await harness.person(name).says("hello")
    offered = [[tool.name for tool in request.tools] for request in harness.model.requests]
    assert offered == [["schedule"], ["schedule"], []]
    await remind(harness, harness.person("eve"), afterSeconds=60)
    assert harness.sql("SELECT id FROM v_schedules") == []


async def test_a_reminder_fires_with_the_rights_of_whoever_asked(shop):
    askers = []

    def who(context: ToolContext) -> None:
        """Note who asks."""
        askers.append((context.sender.id, context.is_owner))

    harness = await shop(tools=[who])
    for name in ("ada", "boss"):
        await remind(harness, harness.person(name), afterSeconds=60, at="", cron=None)
        harness.model.will(call("who"))
        harness.model.will("Tea time.")
        await harness.clock.advance(MINUTE)
        assert harness.person(name).replies == ["Done.", "Tea time."]
    assert askers == [("ada", False), ("boss", True)]
    assert results(harness)[0] == "Scheduled. #1 Fri 2027-01-01 12:01:00 UTC: tea"


async def test_a_reminder_is_silent_once_its_person_is_no_longer_admitted(shop):
    harness = await shop()
    await remind(harness, ada := harness.person("ada"), afterSeconds=60)
    harness.reconfigure({"channels": {"memory": {"dmPolicy": "allowlist", "allowFrom": ["bob"]}}})
    await harness.clock.advance(HOUR)
    assert ada.replies == ["Done."]
    assert harness.sql("SELECT status FROM v_messages WHERE schedule_id") == ["rejected"]


async def test_a_crash_after_the_call_does_not_add_it_again(shop):
    harness = await shop()
    harness.model.will(call("schedule", action="add", text="tea", cron="0 17 * * *"))
    harness.model.hold()
    await harness.person("ada").says("remind me")
    await harness.crash_and_restart()
    assert harness.sql("SELECT cron, created_by FROM v_schedules") == [("0 17 * * *", "memory:ada")]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({}, "exactly one"),
        ({"afterSeconds": -5}, "in the past"),
        ({"afterSeconds": "soon"}, "a number"),
        ({"afterSeconds": float("nan")}, "a number"),
        ({"afterSeconds": 1e300}, "100 years"),
        ({"cron": "*/5 * * * * *"}, "once a minute"),
        ({"at": "2020-01-01"}, "it is Fri 2027-01-01 12:00:00 UTC now"),
        ({"afterSeconds": 5, "text": ""}, "`text`"),
    ],
)
async def test_the_model_is_told_what_is_wrong_with_its_call(shop, arguments, told):
    harness = await shop()
    await remind(harness, harness.person("ada"), **arguments)
    assert told in results(harness)[0]
    assert harness.sql("SELECT id FROM v_schedules") == []


async def test_a_session_has_at_most_100(shop):
    harness = await shop()
    harness.model.will(
        *(call("schedule", action="add", text="tea", afterSeconds=60) for _ in range(101))
    )
    await harness.person("ada").says("remind me")
    assert harness.sql("SELECT count(*) FROM v_schedules") == [100]
    assert "100 active schedules" in results(harness)[-1]


async def test_the_tool_reaches_only_its_own_chat(shop):
    harness = await shop({"session": {"dmScope": "main"}})
    await remind(harness, harness.person("boss"), afterSeconds=60)
    harness.model.will(call("schedule", action="list"), call("schedule", action="cancel", id=1))
    await harness.person("ada").says("what is there?")
    assert results(harness)[1:] == [
        "This chat has no schedules.",
        "This person has no active schedule 1 in this chat.",
    ]


async def test_reminders_are_listed_and_cancelled_without_a_model(shop):
    harness = await shop()
    ada, bob = harness.person("ada", group="club"), harness.person("bob", group="club")
    await remind(harness, ada, cron="0 17 * * *")
    calls = len(harness.model.requests)
    for person, text in (
        (bob, "/reminders"),
        (bob, "/reminders cancel 1"),
        (ada, "/reminders cancel #1"),
        (ada, "/reminders"),
    ):
        await person.says(text)
    assert [reply.splitlines()[0] for reply in ada.replies[1:]] == [
        "#1 Fri 2027-01-01 17:00:00 UTC (↻ 0 17 * * *): tea",
        "You have no reminder 1 in this chat. /reminders lists them.",
        "Reminder 1 is cancelled.",
        "No reminders are set in this chat.",
    ]
    assert len(harness.model.requests) == calls


async def test_one_failed_read_does_not_make_a_reminder_a_minute_late(shop, monkeypatch):
    harness, load, errors = await shop(), scheduler.load_outlook, [OSError("a passing fault")]

    async def load_or_fail(connection):
        if errors:
            raise errors.pop()
        return await load(connection)

    monkeypatch.setattr(scheduler, "load_outlook", load_or_fail)
    await harness.gateway.schedule("Tea!", ADA, kind="text", after_ms=SECOND)
    await harness.clock.advance(SECOND)
    assert (errors, harness.person("ada").replies) == ([], ["Tea!"])


async def test_one_whose_agent_and_channel_are_gone_does_not_hold_up_the_others(shop):
    harness = await shop({"agents": {"list": [{"id": "main"}, {"id": "cook"}]}})
    harness.model.will(call("schedule", action="add", text="Stir", afterSeconds=60))
    await harness.gateway.receive(
        InboundMessage(channel="local", conversation="main", text="remind me", agent="cook")
    )
    await harness.gateway.schedule("Tea!", ADA, after_ms=MINUTE)
    await harness.gateway.schedule("Cake!", Route("local", "default", "main"), after_ms=MINUTE)
    await harness.clock.advance()
    harness.channels, harness.config = [], {}
    await harness.crash_and_restart(downtime_ms=MINUTE)
    await harness.clock.advance(SECOND)
    assert harness.sql("SELECT status FROM v_schedules") == ["done"] * 3
    assert "re: Cake!" in harness.sql("SELECT text FROM v_outbox")


async def test_what_outlasts_a_reset_brings_no_old_summary_back_at_a_restart(shop):
    compaction = {"defaults": {"compaction": {"keepRecentTokens": 30}}}
    harness = await shop({"session": {"reset": {"mode": "daily"}}, "agents": compaction})
    boss = harness.person("boss")
    await boss.says("an old matter " * 100)
    await harness.gateway.prompt("Taken your pill?", Route("memory", "default", "boss"))
    await harness.clock.advance()
    harness.model.will("They spoke of an old matter.")
    await boss.says("/compact")
    await harness.clock.advance(DAY)
    await boss.says("yes")
    await harness.crash_and_restart()
    await boss.says("and now?")
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'summary'") == [1]
    assert "old matter" not in seen_by_model(harness)
