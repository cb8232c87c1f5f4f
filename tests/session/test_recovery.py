import asyncio

import pytest

from openclaw_store import Agent, Text, ToolCall
from openclaw_store.clock import DAY, MINUTE
from openclaw_store.errors import StoreError

FOLLOWUP = {"messages": {"queue": {"mode": "followup"}, "inbound": {"debounceMs": 2000}}}


@pytest.mark.parametrize("how", ["kill", "shutdown"])
async def test_running_queued_and_debouncing_messages_go_on_in_order(start, how):
    harness = await start(FOLLOWUP)
    ada = harness.person("ada")
    harness.model.hold()
    for text in ("m1", "m2", "m3"):
        await ada.says(text)
        await harness.clock.advance(2000)
    await ada.says("m4")
    assert harness.sql("SELECT status FROM v_messages") == [
        *("running", "queued", "queued", "debouncing")
    ]
    await (harness.gateway.crash() if how == "kill" else harness.gateway.close(grace_ms=0))
    await harness.start()
    await harness.clock.advance(5000)

    assert ada.replies == ["re: m1", "re: m2", "re: m3", "re: m4"]
    assert harness.sql("SELECT content FROM v_transcript WHERE role = 'user'") == [
        *("m1", "m2", "m3", "m4")
    ]


async def test_a_shutdown_refuses_new_work_and_waits_for_the_run_and_its_reply(start):
    harness = await start({"messages": {"queue": {"mode": "followup"}}})
    ada = harness.person("ada")
    harness.model.will(3000, "done")
    await ada.says("m1")
    await ada.says("m2")
    closing = asyncio.create_task(harness.gateway.close())
    await harness.clock.advance()
    with pytest.raises(StoreError, match="stopping"):
        await ada.says("m3")
    await harness.clock.advance(3000)
    await closing
    assert ada.replies == ["done"]

    await harness.start()
    assert ada.replies == ["done", "re: m2"]
    assert harness.sql("SELECT attempts FROM v_runs") == [1, 1]


async def test_a_shutdown_waits_no_longer_than_its_grace(start):
    harness = await start()
    harness.model.hold()
    await harness.person("ada").says("hello")
    closing = asyncio.create_task(harness.gateway.close())
    await harness.clock.advance(9999)
    assert harness.gateway.health().sessions == {"running": 1} and not closing.done()
    await harness.clock.advance(1)
    await closing

    assert harness.sql("SELECT status FROM v_runs") == ["running"]


@pytest.mark.parametrize("downtime", [1000, 10 * MINUTE])
async def test_a_message_that_keeps_killing_the_gateway_is_set_aside_alone(start, downtime):
    exploded = asyncio.Event()

    async def explode() -> str:
        exploded.set()
        await asyncio.Event().wait()

    async def script(request):
        if request.entries[-1].content == "later":
            return ["fine"]
        if request.entries[0].content == "poison":
            return [ToolCall(f"c{len(request.entries)}", "explode")]
        return [100, "innocent answer"]

    harness = await start(tools=[explode])
    harness.model.script = script
    eve, bob = harness.person("eve"), harness.person("bob")
    await eve.says("poison")
    await bob.says("innocent")
    for _ in range(5):
        if not exploded.is_set():
            await harness.clock.advance(100)
        assert exploded.is_set() and eve.replies == []
        exploded.clear()
        await harness.crash_and_restart(downtime_ms=downtime)
    await harness.clock.advance(100)
    await eve.says("later")

    assert bob.replies == ["innocent answer"]
    assert len(eve.replies) == 2 and eve.replies[1] == "fine"
    assert harness.sql("SELECT status, attempts FROM v_runs")[:2] == [
        ("failed", 5),
        ("completed", 3),
    ]


async def test_clean_shutdowns_use_none_of_the_budget(start):
    harness = await start()
    ada = harness.person("ada")
    for _ in range(8):
        harness.model.hold()
    await ada.says("hello")
    for _ in range(8):
        await harness.gateway.close(grace_ms=0)
        await harness.start()

    assert ada.replies == ["re: hello"]


async def test_downtime_does_not_count_against_a_runs_timeout(start):
    harness = await start({"agents": {"defaults": {"timeoutSeconds": 60}}})
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hello")
    await harness.crash_and_restart(downtime_ms=DAY)

    assert ada.replies == ["re: hello"]


async def test_a_stopped_run_stays_stopped(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hello")
    await ada.says("/stop")
    await harness.crash_and_restart()

    assert len(harness.model.requests) == len(ada.replies) == 1
    assert harness.sql("SELECT status FROM v_runs") == ["stopped"]


class Patient(Agent):
    """Answers once it is let go."""

    def __init__(self, resumable=False):
        self.resumable = resumable
        self.let_go = asyncio.Event()
        self.turns = []

    async def run(self, turn):
        self.turns.append((turn.run_id, turn.attempt, turn.text))
        await self.let_go.wait()
        yield Text(f"answer to {turn.text}")


@pytest.mark.parametrize("resumable", [True, False])
async def test_an_agent_is_run_again_only_if_it_says_it_may_be(start, resumable):
    agent = Patient(resumable)
    harness = await start({"agents": {"defaults": {"maxConcurrent": 1}}}, agent=agent)
    ada, bob = harness.person("ada"), harness.person("bob")
    await ada.says("begun")
    await bob.says("never begun")
    await harness.crash_and_restart()
    agent.let_go.set()
    await harness.clock.advance()

    assert ((1, 2, "begun") in agent.turns) == resumable
    assert len(ada.replies) == 1 and (ada.replies == ["answer to begun"]) == resumable
    assert bob.replies == ["answer to never begun"]


async def test_the_late_answer_of_a_stopped_run_changes_nothing(start):
    class Deaf(Agent):
        async def run(self, turn):
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                yield Text("too late")

    harness = await start(agent=Deaf())
    ada = harness.person("ada")
    await ada.says("hello")
    await ada.says("/new")

    assert len(ada.replies) == 1
    assert harness.sql("SELECT role FROM v_transcript") == ["user"]


async def test_an_agent_that_cancels_itself_does_not_leave_its_session_running(start):
    class Quitter(Agent):
        async def run(self, turn):
            yield Text("so")
            raise asyncio.CancelledError

    harness = await start(agent=Quitter())
    await harness.person("ada").says("hello")

    assert harness.sql("SELECT status FROM v_messages") == ["failed"]
    assert harness.sql("SELECT state FROM v_sessions") == ["idle"]


async def test_a_group_is_told_that_its_message_was_given_up(start):
    harness = await start()
    harness.model.script = lambda request: [asyncio.Event()]
    ada = harness.person("ada", group="g")
    await ada.says("poison", mentioned=True)
    for _ in range(5):
        await harness.crash_and_restart()

    [notice] = ada.replies
    assert "could not be answered" in notice
