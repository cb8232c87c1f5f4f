import pytest

from openclaw_store import Refused, RetryLater, Route, RunError, ToolCall, Usage, tool
from openclaw_store.clock import HOUR, MINUTE
from openclaw_store.errors import NotFound
from tests.agent.scripts import with_fallback

RUN = ["run created", "run started", "model called", "run completed", "reply stored", "reply sent"]


def steps(story):
    return [step["step"] for step in story["steps"]]


def clock() -> str:
    """The time."""
    return "noon"


async def test_an_answered_message_is_followed_to_its_delivery(start, reader):
    harness = await start(tools=[clock])
    harness.model.will(ToolCall("c1", "clock"))
    harness.model.will(1500, "Noon.")
    receipt = await harness.person("ada").says("time?")
    await harness.clock.advance(1500)
    story = reader.trace(receipt.id)
    assert steps(story) == ["received", *RUN[:3], "tool returned", *RUN[2:]]
    assert [step["at"][17:] for step in story["steps"]] == ["00.000Z"] * 6 + ["01.500Z"] * 3
    assert story["verdict"] == "Answered, and the reply was sent"


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        (Refused("blocked"), "could not be sent: blocked"),
        (RetryLater("down"), "is not sent yet: down"),
    ],
)
async def test_an_answer_that_did_not_arrive_says_why(start, reader, fault, ending):
    harness = await start()
    harness.channel.faults.append(fault)
    receipt = await harness.person("ada").says("hi")
    assert reader.trace(receipt.id)["verdict"] == f"Answered, but reply 1 {ending}"


async def test_a_failed_or_rejected_message_gives_its_reason(start, reader):
    harness = await start()
    harness.model.will(RunError("auth", "the key was refused"))
    failed = reader.trace((await harness.person("ada").says("hi")).id)
    assert failed["verdict"].startswith("Failed: ") and "key was refused" in failed["verdict"]
    assert "run failed" in steps(failed)

    harness.reconfigure({"channels": {"memory": {"dmPolicy": "disabled"}}})
    rejected = reader.trace((await harness.person("eve").says("hi")).id)
    assert rejected["verdict"].startswith("Rejected: ") and "dmPolicy" in rejected["verdict"]
    with pytest.raises(NotFound):
        reader.trace(99)


async def test_context_leads_on_to_the_run_that_took_it(start, reader):
    harness = await start()
    chatter = await harness.person("bob", group="club").says("chatter")
    assert reader.trace(chatter.id)["verdict"].startswith("Kept as context")
    await harness.person("ada", group="club").says("well?", mentioned=True)
    story = reader.trace(chatter.id)
    assert steps(story) == ["received", *RUN]
    assert story["steps"][1]["detail"] == "run 1 took it as context"


async def test_each_summarized_message_leads_on_to_the_run_of_its_own_summary(start, reader):
    harness = await start({"messages": {"queue": {"mode": "followup", "cap": 1}}})
    ada, summarized = harness.person("ada"), {}
    for round_ in "xy":
        release = harness.model.hold()
        for text in ("busy", f"{round_}1", f"{round_}2", "last"):
            summarized[text] = (await ada.says(text)).id
        assert steps(reader.trace(summarized["last"])) == ["received", "queued", "waiting"]
        assert reader.trace(summarized[f"{round_}1"])["run"] is None
        release.set()
        await harness.clock.advance(10_000)
    for text in ("x1", "x2", "y1", "y2"):
        [reply] = reader.trace(summarized[text])["replies"]
        assert text[0] + "2" in reply["text"]


async def test_a_steered_message_is_told_from_where_it_joined(start, reader):
    harness = await start(tools=[clock])
    harness.model.will(1000, ToolCall("c1", "clock"))
    await harness.person("ada").says("time?")
    await harness.clock.advance(100)
    receipt = await harness.person("ada").says("in Oslo")
    await harness.clock.advance(5000)
    told = [step for step in steps(reader.trace(receipt.id)) if not step.startswith("tool")]
    assert told == ["received", "queued", "steered", *RUN[2:]]


def details(story, kind):
    return [(step["step"], step["detail"]) for step in story["steps"] if kind in step["step"]]


async def test_retries_and_fallbacks_are_told_with_their_cost(start, reader):
    harness = await start(with_fallback())
    harness.model.will(300, RunError("overloaded", "503", retryable=True))
    harness.model.will(RunError("auth", "bad key"))
    harness.model.will(1000, "Hi.", 500, Usage(1200, 7, cache_read=300, cost=0.25))
    receipt = await harness.person("ada").says("hi")
    await harness.clock.advance(MINUTE)
    story = reader.trace(receipt.id)
    assert details(story, "model") == [
        ("model called", "call 1 to acme/big; failed after 0.3 s; overloaded: 503"),
        ("model retried", "call 2 to acme/big; failed after 0 s; auth: bad key"),
        (
            "model fallback",
            "call 3 to spare/small; ok after 1.5 s; first token at 1 s; "
            "1,500 tokens in, 7 out; $0.2500",
        ),
    ]
    assert [call["status"] for call in story["model_calls"]] == ["failed", "failed", "ok"]


async def test_an_approval_is_told_in_the_turn_that_asked_and_the_one_that_ran(start, reader):
    harness = await start(tools=[tool(clock, approval=True)])
    harness.model.will(ToolCall("c1", "clock", "{}"))
    asking = await harness.person("ada").says("time?")
    assert steps(reader.trace(asking.id))[-1] == "approval pending"
    await harness.clock.advance(MINUTE)
    await harness.gateway.controls.approve_call(1)
    await harness.clock.advance()
    assert details(reader.trace(asking.id), "approval") == [
        ("approval asked", "approval 1: clock with {}"),
        ("approval approved", "approval 1; by library"),
    ]
    ran = reader.trace(asking.id + 1)
    assert [(call["tool"], call["result"]) for call in ran["tool_calls"]] == [("clock", "noon")]
    assert [approval["status"] for approval in ran["approvals"]] == ["approved"]


async def test_a_firing_names_its_schedule_its_due_time_and_how_late_it_was(start, reader):
    harness = await start()
    ada = Route("memory", "default", "ada")
    await harness.gateway.schedule("Tea!", ada, kind="text", after_ms=HOUR)
    await harness.crash_and_restart(downtime_ms=HOUR + 5 * MINUTE)
    await harness.clock.advance()
    assert details(reader.trace(1), "fired") == [
        ("fired", "schedule 1, due at 2027-01-01T13:00:00.000Z, 0:05:00 late, for memory chat ada")
    ]


@pytest.mark.parametrize("group", [None, "club"])
async def test_an_erased_message_is_not_put_down_to_the_owner(start, reader, group):
    harness = await start()
    await harness.person("bob", group=group).says("hello", mentioned=True)
    receipt = await harness.person("zelda", group=group).says("hi", mentioned=True)
    await harness.gateway.controls.erase(sender="memory:zelda")
    story = reader.trace(receipt.id)
    assert story["erased"] and story["verdict"] == "Answered, and erased since"
    assert story["steps"][0]["detail"].startswith("from an erased person in memory chat")
    assert "zelda" not in str(story).lower() and "owner" not in str(story)
