import asyncio

import pytest

from openclaw_store import Attachment, ToolCall
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.media.samples import picture


def queue(**settings):
    return {"messages": {"queue": settings}}


async def while_busy(harness, *texts):
    """Ada's `m1` is being answered while she writes the rest. Then all of it plays out."""
    ada, release = harness.person("ada"), harness.model.hold()
    for text in ("m1", *texts):
        await ada.says(text)
    release.set()
    await harness.clock.advance(10_000)
    return ada


async def in_a_tool(start, config=None):
    """Ada's `m1` has led to a tool call, which lasts until the returned event is set."""
    finish = asyncio.Event()

    async def work() -> str:
        await finish.wait()
        return "done"

    harness = await start(config, tools=[work])
    harness.model.will(ToolCall("c1", "work"))
    ada = harness.person("ada")
    await ada.says("m1")
    return harness, ada, finish


async def test_followup_gives_each_message_its_own_turn_in_order(start):
    harness = await start(queue(mode="followup"))
    ada = await while_busy(harness, "m2", "m3")

    assert ada.replies == ["re: m1", "re: m2", "re: m3"]
    assert harness.sql("SELECT to_state FROM v_transitions") == [
        *("running", "draining") * 2,
        *("running", "idle"),
    ]


async def test_collect_makes_one_later_turn_of_numbered_messages(start):
    harness = await start(queue(mode="collect"))
    await while_busy(harness, "m2", "m3")

    _, collected = harness.model.requests
    assert collected.entries[-1].model_text == (
        "[Queued messages while agent was busy]\n\n"
        "---\nQueued #1 (from Ada)\n[Fri 2027-01-01 12:00 UTC] m2\n\n"
        "---\nQueued #2 (from Ada)\n[Fri 2027-01-01 12:00 UTC] m3"
    )
    assert harness.sql("SELECT run_id FROM v_messages") == [1, 2, 2]


async def test_collect_merges_only_neighbours_from_one_sender(start):
    harness = await start(queue(mode="collect"))
    ada, bob = harness.person("ada", group="club"), harness.person("bob", group="club")
    release = harness.model.hold()
    for person in (ada, ada, ada, bob, ada):
        await person.says("hello", mentioned=True)
    release.set()
    await harness.clock.advance(500)

    assert harness.sql("SELECT run_id FROM v_messages") == [1, 2, 2, 3, 4]


async def test_interrupt_abandons_the_run_but_keeps_its_input(start):
    harness = await start(queue(mode="interrupt"))
    ada = await while_busy(harness, "m2")

    assert ada.replies == ["re: m1 + m2"]
    assert harness.sql("SELECT status FROM v_runs") == ["interrupted", "completed"]
    assert harness.sql("SELECT status, reason FROM v_messages") == [
        ("superseded", "interrupted by message 2"),
        ("answered", None),
    ]


async def test_text_that_a_photo_flushes_is_not_lost_when_both_interrupt(start):
    messages = {"queue": {"mode": "interrupt"}, "inbound": {"debounceMs": 1000}}
    harness = await start({"messages": messages})
    harness.channel.files["p"] = picture()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("m1")
    await harness.clock.advance(1000)
    await ada.says("what is this?")
    await ada.says("look", attachments=[Attachment(ref="p", mime="image/png")])

    assert ada.replies == ["re: m1 + what is this? + look"]


async def test_an_interrupt_with_no_live_run_supersedes_the_queue(start):
    harness = await start(queue(mode="followup"))
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("m1")
    await ada.says("m2")
    release.set()
    await harness.clock.advance()
    await ada.says("/queue interrupt m3")

    assert ada.replies == ["re: m1", "re: m3"]
    assert harness.sql("SELECT status FROM v_messages") == ["answered", "superseded", "answered"]


async def test_steers_join_the_run_after_its_tool_and_one_quiet_window(start):
    harness, ada, finish = await in_a_tool(start)
    await ada.says("m2")
    finish.set()
    await harness.clock.advance(400)
    await ada.says("m3")
    await harness.clock.advance(99)
    assert len(harness.model.requests) == 1

    await harness.clock.advance(1)
    assert [entry.content for entry in harness.model.requests[1].entries] == [
        *("m1", "", "done", "m2", "m3")
    ]
    assert harness.sql("SELECT DISTINCT run_id, reply FROM v_exchanges") == [
        (1, "re: m1 + m2 + m3")
    ]


async def test_steers_do_not_overtake_the_summary_of_those_dropped_before_them(start):
    harness, ada, finish = await in_a_tool(start, queue(cap=1))
    await ada.says("m2")
    await ada.says("m3")
    finish.set()
    await harness.clock.advance(MINUTE)

    summary = "[Queue overflow] Dropped 1 message due to cap.\nSummary:\n- m2"
    assert harness.model.prompts == [["m1"], ["m1"], [summary], ["m3"]]


async def test_a_steer_that_comes_too_late_gets_a_turn_of_its_own(start):
    ada = await while_busy(await start(), "m2", "m3")

    assert ada.replies == ["re: m1", "re: m2", "re: m3"]


@pytest.mark.parametrize(
    ("third", "replies"),
    [("m3", ["re: m2 + m3 + m4"]), ("/queue followup m3", ["re: m2 + m4", "re: m3"])],
)
async def test_a_steer_does_not_overtake_one_that_missed_the_run_before(start, third, replies):
    harness = await start(tools=[nothing])
    ada, release = harness.person("ada"), harness.model.hold()
    harness.model.will(1000, ToolCall("c1", "nothing"))
    for text in ("m1", "m2", third):
        await ada.says(text)
    release.set()
    await harness.clock.advance(500)
    await ada.says("m4")
    await harness.clock.advance(MINUTE)

    assert ada.replies == ["re: m1", *replies]


@pytest.mark.parametrize("spelling", ["steer-backlog", "steer+backlog", "steer_backlog"])
async def test_a_backlog_steer_also_gets_a_turn_of_its_own(start, spelling):
    harness, ada, finish = await in_a_tool(start, queue(mode=spelling))
    await ada.says("m2")
    finish.set()
    await harness.clock.advance(500)

    assert ada.replies == ["re: m1 + m2", "re: m2"]


async def test_a_message_keeps_the_mode_that_it_arrived_under(start):
    harness, ada, finish = await in_a_tool(start, queue(mode="followup"))
    await ada.says("m2")
    await ada.says("/queue steer")
    finish.set()
    await harness.clock.advance(500)

    assert ada.replies[1:] == ["re: m1", "re: m2"]


async def test_draining_waits_for_quiet_but_five_windows_at_most(start):
    harness = await start(queue(mode="collect", debounceMs=1000))
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("m1")
    await ada.says("m2")
    release.set()
    began = harness.clock.now()
    for _ in range(6):
        await harness.clock.advance(900)
        await ada.says("more")

    assert [bubble.at - began for bubble in ada.bubbles][:2] == [0, 5000]


@pytest.mark.parametrize(
    ("drop", "answered", "lost"),
    [("old", ["m4", "m5", "m6"], ["m2", "m3"]), ("new", ["m2", "m3", "m4"], ["m5", "m6"])],
)
async def test_a_full_queue_drops_what_the_policy_says_and_records_why(start, drop, answered, lost):
    harness = await start(queue(mode="followup", cap=3, drop=drop))
    await while_busy(harness, "m2", "m3", "m4", "m5", "m6")

    assert harness.model.prompts == [[text] for text in ("m1", *answered)]
    reason = f'queue full: messages.queue.cap is 3, drop is "{drop}"'
    dropped = harness.sql("SELECT text, reason FROM v_messages WHERE status = 'dropped'")
    assert dropped == [(text, reason) for text in lost]


async def test_an_overflow_summary_runs_first_even_after_a_crash_and_a_change_of_policy(start):
    harness = await start(queue(mode="followup", cap=3))
    ada = harness.person("ada")
    harness.model.hold()
    for text in ("m1", "m2", "m3\n  and  more", "m4", "m5", "m6", "/queue drop:old"):
        await ada.says(text)
    await harness.crash_and_restart(downtime_ms=500)

    summary = "[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- m2\n- m3 and more"
    assert harness.model.prompts[1:] == [["m1"], [summary], ["m4"], ["m5"], ["m6"]]
    assert harness.sql("SELECT text FROM v_messages WHERE status = 'summarized'") == [
        *("m2", "m3\n  and  more")
    ]


async def test_a_summary_keeps_the_latest_lines_but_counts_every_drop(start):
    harness = await start(queue(mode="followup", cap=1))
    await while_busy(harness, "m2", "m3", "x" * 200, "m5")

    line = "x" * 159 + "…"
    assert harness.model.prompts[1] == [
        f"[Queue overflow] Dropped 3 messages due to cap.\nSummary:\n- {line}"
    ]


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("mode", ["steer", "followup", "collect"])
async def test_two_chats_in_one_session_each_get_only_their_own_answers(start, mode, crash):
    one, two = MemoryChannel("one"), MemoryChannel("two")
    config = queue(mode=mode) | {"session": {"dmScope": "main"}}
    harness = await start(config, channels=[one, two], tools=[nothing])
    xia, yan = harness.person("xia", on=one), harness.person("yan", on=two)
    harness.model.will(release := asyncio.Event(), ToolCall("c1", "nothing"))
    await xia.says("x1")
    await yan.says("y1")
    await xia.says("x2")
    await harness.crash_and_restart() if crash else release.set()
    await harness.clock.advance(2000)

    assert yan.replies == ["re: y1"]
    assert xia.replies in (["re: x1", "re: x2"], ["re: x1 + x2"])


async def nothing() -> str:
    return ""


async def test_each_route_gets_its_own_overflow_summary(start):
    harness = await start(queue(mode="followup", cap=1) | {"session": {"dmScope": "main"}})
    ada, bob, release = harness.person("ada"), harness.person("bob"), harness.model.hold()
    for person, text in [(ada, "a1"), (ada, "a2"), (bob, "b1"), (ada, "a3")]:
        await person.says(text)
    release.set()
    await harness.clock.advance(500)

    heading = "re: [Queue overflow] Dropped 1 message due to cap.\nSummary:\n"
    assert ada.replies == ["re: a1", heading + "- a2", "re: a3"]
    assert bob.replies == [heading + "- b1"]


async def test_sessions_share_the_slots_first_come_first_served(start):
    harness = await start({"agents": {"defaults": {"maxConcurrent": 2}}})
    releases = [harness.model.hold() for _ in range(4)]
    for name in "abcd":
        await harness.person(name).says(name)
    assert harness.sql("SELECT attempts FROM v_runs") == [1, 1, 0, 0]

    releases[1].set()
    await harness.clock.advance()
    assert harness.model.prompts == [["a"], ["b"], ["c"]]

    harness.reconfigure({"agents": {"defaults": {"maxConcurrent": 3}}})
    await harness.clock.advance()
    assert harness.model.prompts[-1] == ["d"]


async def test_a_run_with_no_progress_is_shown_as_slow_until_it_moves(start, caplog):
    patient = {"baseUrl": "http://127.0.0.1:1", "timeoutSeconds": 3600, "api": "openai-completions"}
    config = {"models": {"providers": {"p": patient}}, "agents": {"defaults": {"model": "p/m"}}}
    harness = await start(config)
    harness.model.will(3 * MINUTE, "at last", MINUTE)
    ada = harness.person("ada")
    await ada.says("hello")
    await harness.clock.advance(2 * MINUTE)
    await ada.says("/status")

    assert harness.sql("SELECT slow FROM v_runs") == [1]
    assert harness.gateway.health().slow_runs == 1
    assert "slow" in ada.replies[0] and "is slow" in caplog.text

    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status, slow FROM v_runs") == [("running", 0)]


async def test_a_run_that_times_out_stays_ended_and_the_queue_goes_on(start):
    harness = await start({"agents": {"defaults": {"timeoutSeconds": 5}}})
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("m1")
    await ada.says("m2")
    await harness.clock.advance(5000)
    await harness.crash_and_restart()

    assert harness.sql("SELECT status FROM v_runs") == ["timed_out", "completed"]
    assert len(ada.replies) == 2 and ada.replies[1] == "re: m1 + m2"
