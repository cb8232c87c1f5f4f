"""A run that is crashed, steered or interrupted in the middle of its steps."""

import asyncio

import pytest

from openclaw_store.agent.functions import tool
from openclaw_store.agent.tool import ToolContext
from openclaw_store.clock import SECOND
from openclaw_store.errors import RunError
from tests.agent.scripts import call, config, photo, png, results_in
from tests.outbound.scenes import PREVIEW, SlowChannel

BLOCKS = config(
    blockStreamingDefault="on",
    blockStreamingChunk={"minChars": 1, "maxChars": 100},
    blockStreamingCoalesce={"minChars": 1, "idleMs": 10},
)


class Workshop:
    """Tools that log what they start. The job named `slow` waits to be released."""

    def __init__(self):
        self.started, self.keys = [], []
        self.release = asyncio.Event()
        self.tools = [self.work, tool(self.work, name="look", idempotent=True)]

    async def work(self, job: str, context: ToolContext):
        self.started.append(job)
        self.keys.append(context.call_id)
        if job == "slow":
            await self.release.wait()
        return f"{job} done"


@pytest.fixture
def shop():
    return Workshop()


async def test_after_a_crash_only_the_call_in_flight_is_in_doubt(start, shop):
    harness = await start(tools=shop.tools)
    harness.model.will(*(call("work", job=job) for job in ("first", "slow", "last")))
    ada = harness.person("ada")
    await ada.says("go")
    await harness.crash_and_restart()
    assert shop.started == ["first", "slow", "last"]
    first, slow, last = results_in(harness.model.requests[1])
    assert (first, last) == ("first done", "last done") and "outcome is unknown" in slow
    await ada.says("more")
    assert ada.replies == ["re: go", "re: more"]


async def test_an_idempotent_call_is_repeated_with_the_same_key(start, shop):
    harness = await start(tools=shop.tools)
    harness.model.will(call("look", job="slow"), call("look", job="slow"))
    await harness.person("ada").says("go")
    await harness.crash_and_restart()
    shop.release.set()
    await harness.clock.advance()
    assert results_in(harness.model.requests[1]) == ["slow done"] * 2
    assert shop.keys[0] == shop.keys[1] != shop.keys[2]


async def test_a_call_planned_after_a_restart_is_not_in_doubt(start, shop):
    harness = await start(tools=shop.tools)
    harness.model.will(call("work", job="first"))
    harness.model.hold()
    harness.model.will(call("work", job="second"))
    await harness.person("ada").says("go")
    await harness.crash_and_restart()
    assert results_in(harness.model.requests[-1]) == ["first done", "second done"]


async def test_the_step_limit_counts_calls_from_before_a_crash(start, shop):
    harness = await start(config(maxModelCalls=2), tools=shop.tools)
    harness.model.will(call("work", job="slow"))
    harness.model.script = lambda request: [call("work", job="again")]
    await harness.person("ada").says("go")
    await harness.crash_and_restart()
    assert shop.started == ["slow", "again"]
    assert harness.sql("SELECT status FROM v_runs") == ["failed"]


@pytest.mark.parametrize("rest", [["Second part."], []])
@pytest.mark.parametrize("crash", [True, False], ids=["crash", "dropped stream"])
async def test_the_model_continues_after_the_blocks_that_were_sent(start, crash, rest):
    harness = await start(BLOCKS)
    harness.model.will("First part.\n\nSec", 5 * SECOND, RunError("other", "cut", retryable=True))
    harness.model.will(*rest)
    ada = harness.person("ada")
    await ada.says("go")
    await harness.clock.advance(SECOND)
    if crash:
        await harness.crash_and_restart()
    await harness.clock.advance(10 * SECOND)
    assert ada.replies == ["First part.", *rest]
    said, nudge = harness.model.requests[1].entries[-2:]
    assert (said.role, said.content.strip(), nudge.role) == ("assistant", "First part.", "user")


async def test_a_steer_and_its_photo_come_after_all_the_results(start, shop):
    harness = await start(config({"input": ["text", "image"]}), tools=shop.tools)
    harness.model.will(call("work", job="slow"), call("work", job="next"))
    ada = harness.person("ada")
    await ada.says("go")
    await ada.says("like this", **photo(harness))
    shop.release.set()
    await harness.clock.advance(SECOND)
    _, request = harness.model.requests
    assert [e.content for e in request.entries[2:]] == ["slow done", "next done", "like this"]
    assert list(request.images.values()) == [png()]
    assert ada.replies == ["re: go + like this"]


async def test_a_steer_during_the_last_answer_gets_a_turn_of_its_own(start):
    harness = await start(config({"input": ["text", "image"]}))
    harness.model.will("Half", SECOND, " and half.")
    ada = harness.person("ada")
    await ada.says("go")
    await ada.says("like this", **photo(harness))
    await harness.clock.advance(2 * SECOND)
    assert ada.replies == ["Half and half.", "re: like this"]
    assert [len(request.images) for request in harness.model.requests] == [0, 1]


@pytest.mark.parametrize("passes", [0, 2, 6])
async def test_a_steer_that_races_the_end_of_the_run_is_answered_once(start, passes):
    harness = await start(config({"input": ["text", "image"]}))
    ada, release = harness.person("ada"), harness.model.hold()
    await ada.says("go")
    release.set()
    for _ in range(passes):  # Before the run's last commit, in it, or while it is written.
        await asyncio.sleep(0)
    await ada.says("like this", **photo(harness))
    await harness.clock.advance(SECOND)
    assert ada.replies == ["re: go", "re: like this"]
    assert [len(request.images) for request in harness.model.requests] == [0, 1]


async def test_a_steer_between_the_answer_and_its_commit_is_answered_once(start):
    channel = SlowChannel()
    harness = await start(config({"input": ["text", "image"]}) | PREVIEW, channels=[channel])
    ada, opened = harness.person("ada"), channel.stall()
    harness.model.will("Half", SECOND, " and half.")
    await ada.says("go")
    await harness.clock.advance(SECOND)  # The answer is whole, and the run waits for its preview.
    await ada.says("like this", **photo(harness))
    assert harness.sql("SELECT status FROM v_messages ORDER BY id") == ["running", "queued"]
    opened.set()
    await harness.clock.advance(SECOND)
    assert ada.replies == ["Half and half.", "re: like this"]
    assert [len(request.images) for request in harness.model.requests] == [0, 1]


async def test_an_interrupt_before_the_first_token_answers_only_the_new_message(start):
    harness = await start({"messages": {"queue": {"mode": "interrupt"}}})
    ada = harness.person("ada")
    await ada.says("old")
    release = harness.model.hold()
    await ada.says("one")
    await ada.says("two")
    release.set()
    await harness.clock.advance(SECOND)
    assert ada.replies == ["re: old", "re: one + two"]


async def test_an_interrupt_starts_no_further_tool_and_both_calls_get_a_result(start, shop):
    harness = await start({"messages": {"queue": {"mode": "interrupt"}}}, tools=shop.tools)
    harness.model.will(call("work", job="slow"), call("work", job="next"))
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("two")
    shop.release.set()
    await harness.clock.advance(SECOND)
    assert shop.started == ["slow"] and ada.replies == ["re: one + two"]
    assert harness.sql("SELECT is_error FROM v_transcript WHERE role = 'tool'") == [1, 1]


async def test_nothing_of_a_run_lands_in_the_session_that_a_reset_begins(start, shop):
    harness = await start(tools=shop.tools)
    harness.model.will(call("work", job="slow"))
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("/new")
    shop.release.set()
    await ada.says("two")
    await harness.clock.advance(SECOND)
    assert [entry.content for entry in harness.model.requests[-1].entries] == ["two"]
    assert ada.replies[1:] == ["re: two"]


async def test_a_text_delivered_before_a_crash_is_not_taken_for_the_answer(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hello")
    await harness.gateway.deliver("Backup finished.", ada.message("").route)
    await harness.clock.advance()
    await harness.crash_and_restart()

    assert ada.replies == ["Backup finished.", "re: hello"]


async def test_a_text_delivered_during_a_call_does_not_disturb_the_run(start, shop):
    harness = await start(tools=shop.tools)
    harness.model.will(call("work", job="slow"), call("work", job="next"))
    harness.model.will("Done.")
    ada = harness.person("ada")
    await ada.says("go")
    await harness.gateway.deliver("Backup finished.", ada.message("").route)
    await harness.clock.advance()
    await harness.crash_and_restart()
    assert shop.started == ["slow", "next"] and ada.replies == ["Backup finished.", "Done."]
    roles = [entry.role for entry in harness.model.requests[1].entries]
    assert roles[:4] == ["user", "assistant", "tool", "tool"] and roles[-1] != "assistant"
