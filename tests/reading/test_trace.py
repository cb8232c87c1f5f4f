import pytest

from openclaw_store import Refused, RetryLater, RunError, ToolCall
from openclaw_store.errors import NotFound

RUN = ["run created", "run started", "run completed", "reply stored", "reply sent"]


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
    assert steps(story) == ["received", *RUN[:2], "tool returned", *RUN[2:]]
    assert [step["at"][17:] for step in story["steps"]] == ["00.000Z"] * 4 + ["01.500Z"] * 3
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
