import pytest

from openclaw_store import RunError
from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND
from tests.waiting.calls import seen_by_model


@pytest.fixture
def beating(shop, tmp_path):
    async def beating(**heartbeat):
        heartbeat = {"every": "30m", "target": "last"} | heartbeat
        defaults = {"heartbeat": heartbeat, "workspace": str(tmp_path), "userTimezone": "UTC"}
        harness = await shop({"agents": {"defaults": defaults}})
        await harness.person("boss").says("hello")
        harness.model.script = lambda request: ["HEARTBEAT_OK"]
        return harness

    return beating


async def test_there_is_none_unless_it_is_configured(shop):
    harness = await shop()
    await harness.clock.advance(DAY)
    assert harness.sql("SELECT id FROM v_schedules") == []


async def test_a_silent_beat_reaches_neither_the_chat_nor_the_context(beating):
    harness = await beating()
    await harness.clock.advance(2 * HOUR)
    assert len(harness.model.requests) == 5
    await harness.crash_and_restart()
    harness.model.will("Still here.")
    await harness.person("boss").says("and?")
    assert harness.person("boss").replies == ["re: hello", "Still here."]
    assert "HEARTBEAT" not in seen_by_model(harness)


async def test_the_model_is_given_the_tasks_and_its_alert_goes_to_the_last_chat(beating, tmp_path):
    (tmp_path / "HEARTBEAT.md").write_text("\ufeff# Tasks\r\n- check the oven\r\n")
    harness = await beating()
    await harness.person("eve").says("a stranger's chat is never the last")
    harness.model.will("The oven is on!")
    await harness.clock.advance(30 * MINUTE)
    assert "- check the oven" in seen_by_model(harness)
    assert harness.person("boss").replies[-1] == "The oven is on!"


@pytest.mark.parametrize(
    "blank", ["", "\ufeff\r\n", "# Tasks\r\n\r\n- [ ]\r\n<!-- add\nsome -->\n---\n"]
)
async def test_an_empty_file_costs_no_model_call(beating, tmp_path, blank):
    (tmp_path / "HEARTBEAT.md").write_text(blank)
    harness = await beating()
    await harness.clock.advance(HOUR)
    assert len(harness.model.requests) == 1
    assert harness.sql("SELECT status FROM v_messages WHERE schedule_id") == ["silent"] * 2


@pytest.mark.parametrize(
    ("target", "told"), [({"target": "none"}, []), ({"target": "memory", "to": "ada"}, ["ada"])]
)
async def test_the_target_says_who_is_told(beating, target, told):
    harness = await beating(**target)
    harness.model.will("Alert")
    await harness.clock.advance(30 * MINUTE)
    assert [
        b.message.route.conversation for b in harness.channel.bubbles if b.text == "Alert"
    ] == told


async def test_it_beats_only_in_its_active_hours(beating):
    harness = await beating(every="1h", activeHours={"start": "08:00", "end": "10:00"})
    await harness.clock.advance(DAY)
    times = harness.sql("SELECT received_at FROM v_messages WHERE schedule_id")
    assert [time[11:16] for time in times] == ["08:00", "09:00"]


async def test_restarts_keep_its_time_and_the_config_ends_it(beating):
    harness = await beating()
    for _ in range(3):
        await harness.crash_and_restart(downtime_ms=10 * MINUTE)
    assert len(harness.model.requests) == 2
    harness.reconfigure({})
    await harness.clock.advance(DAY)
    assert len(harness.model.requests) == 2
    assert harness.sql("SELECT kind, status FROM v_schedules") == [("heartbeat", "cancelled")]


async def test_a_failed_beat_does_not_bother_the_chat(beating):
    harness = await beating()
    harness.model.will(RunError("auth", "bad key"))
    await harness.clock.advance(30 * MINUTE)
    assert harness.person("boss").replies == ["re: hello"]


async def test_a_beat_that_downtime_carried_past_its_hours_waits_for_them(beating):
    harness = await beating(every="1h", activeHours={"start": "08:00", "end": "14:00"})
    await harness.crash_and_restart(downtime_ms=15 * HOUR)
    await harness.clock.advance(5 * HOUR)
    times = harness.sql("SELECT received_at FROM v_messages WHERE schedule_id")
    assert [time[11:16] for time in times] == ["08:00"]


async def test_wider_hours_apply_without_waiting_for_the_old_ones(beating):
    harness = await beating(activeHours={"start": "08:00", "end": "10:00"})
    harness.reconfigure({"agents": {"defaults": {"heartbeat": {"every": "30m"}}}})
    await harness.clock.advance(30 * MINUTE)
    assert len(harness.model.requests) == 2


async def test_a_beat_neither_pushes_a_message_out_of_a_full_queue_nor_is_summarized(beating):
    harness = await beating(every="10s")
    boss = harness.person("boss")
    await boss.says("/queue followup cap:1")
    finish = harness.model.hold()
    for text in ("first", "second"):
        await boss.says(text)
    await harness.clock.advance(10 * SECOND)
    assert harness.sql("SELECT status FROM v_messages")[-2:] == ["queued", "queued"]
    await boss.says("third")
    finish.set()
    await harness.clock.advance(5 * SECOND)
    assert harness.sql("SELECT status FROM v_messages WHERE schedule_id") == ["silent"]
