import asyncio

import pytest

from openclaw_store import Route, RunError
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.runtime.feed import Delta
from openclaw_store.values.session import Transition

MAIN = "agent:main:main"


async def test_the_operator_stops_a_session_and_cancels_a_waiting_message(start):
    harness = await start()
    ada, controls = harness.person("ada"), harness.gateway.controls
    harness.model.hold()
    running, queued = await ada.says("m1"), await ada.says("m2")
    with pytest.raises(InvalidRequest, match="stop its session"):
        await controls.cancel_message(running.id)
    await controls.cancel_message(queued.id)

    assert await controls.stop(running.session_key)
    assert not await controls.stop(running.session_key)
    assert harness.sql("SELECT reason FROM v_messages") == [
        *("stopped by the operator", "cancelled by the operator")
    ]
    with pytest.raises(NotFound):
        await controls.stop("agent:main:nobody")


async def test_a_failed_message_can_be_tried_again_but_an_answered_one_cannot(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.will(RunError("auth", "bad key"))
    receipt = await ada.says("hello")
    await harness.gateway.controls.retry_message(receipt.id)
    await harness.clock.advance()

    assert ada.replies[1].endswith("hello")
    assert harness.sql("SELECT status, reason FROM v_messages") == [("answered", None)]
    with pytest.raises(InvalidRequest, match="is answered"):
        await harness.gateway.controls.retry_message(receipt.id)


async def test_a_caller_can_await_an_outcome_before_or_after_it_is_known(start):
    harness = await start()
    release = harness.model.hold()
    receipt = await harness.person("ada").says("hello")
    waiting = asyncio.create_task(harness.gateway.outcome(receipt.id))
    await harness.clock.advance()
    assert not waiting.done()

    release.set()
    assert await waiting == await harness.gateway.outcome(receipt.id)
    assert await waiting == ("answered", None, "re: hello")


async def test_a_caller_can_follow_a_turn_until_the_gateway_closes(start):
    harness = await start()
    harness.model.will("Hel", "lo")
    with harness.gateway.events() as feed:
        await harness.person("ada").says("hello")
        await harness.gateway.close()
        events = [event async for event in feed]

    assert [e.text for e in events if isinstance(e, Delta) and e.kind == "text"] == ["Hel", "lo"]
    assert [e.to_state for e in events if isinstance(e, Transition)] == ["running", "idle"]


async def test_an_internal_turn_answers_in_a_chat_with_that_chats_context(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("my name is Ada")
    for _ in range(2):
        await harness.gateway.prompt("remind her", Route("memory", "default", "ada"), id="r")
    await harness.clock.advance()

    assert ada.replies == ["re: my name is Ada", "re: remind her"]
    assert harness.model.requests[-1].entries[0].content == "my name is Ada"


@pytest.mark.parametrize(("answer", "forwarded"), [("found it", [["found it"]]), ("NO_REPLY", [])])
async def test_an_internal_answer_goes_to_the_parent_unless_silent(start, answer, forwarded):
    harness = await start()
    harness.model.will(answer)
    await harness.gateway.prompt("search", session_key="agent:main:child", parent_key=MAIN)
    await harness.clock.advance()

    assert harness.model.prompts == [["search"], *forwarded]


async def test_an_internal_turn_for_an_unknown_agent_is_refused_by_name(start):
    harness = await start()
    with pytest.raises(InvalidRequest, match="agents are main"):
        await harness.gateway.prompt("hello", session_key="agent:ghost:main")
