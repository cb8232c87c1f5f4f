"""Answers that are cut off, empty, or written in an odd place."""

import pytest

from openclaw_store.agent.loop import ToolLoop
from openclaw_store.agent.model import CutOff, Reasoning, Replay, Text
from openclaw_store.agent.protocol import CompactNext, Notice, OffersMessageTool
from openclaw_store.clock import SECOND
from openclaw_store.errors import RunError
from openclaw_store.testing.model import ScriptedModel
from tests.agent.scripts import call, config, text_of, with_fallback

BLOCKS = config(blockStreamingDefault="on") | {"channels": {"memory": {"blockStreaming": True}}}


async def work():
    return "done"


@pytest.mark.parametrize("settings", [{}, BLOCKS])
async def test_a_cut_off_answer_is_marked(start, settings):
    harness = await start(settings)
    harness.model.will("Above all, do not", CutOff())
    ada = harness.person("ada")
    await ada.says("how?")
    await harness.clock.advance(5 * SECOND)
    answer, notice = ada.replies
    assert answer == "Above all, do not" and "cut off" in notice
    assert harness.sql("SELECT status FROM v_model_calls") == ["cut_off"]


@pytest.mark.parametrize("beats", [[call("work")], ["<think>Hm"]])
async def test_an_answer_cut_off_in_a_call_or_in_thought_goes_to_the_fallback(start, beats):
    harness = await start(with_fallback(), tools=[work])
    harness.model.will(*beats, CutOff())
    ada = harness.person("ada", group="team")
    await ada.says("hi", mentioned=True)
    assert ada.replies == ["re: hi"] and not harness.sql("SELECT * FROM v_tool_calls")


async def test_a_cut_off_summary_says_so_to_the_model(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("note")
    harness.model.will("They want", CutOff())
    await ada.says("/compact")
    await ada.says("next")
    assert "summary was cut off" in text_of(harness.model.requests[-1])


async def test_an_empty_answer_after_a_tool_is_asked_for_once_more(start):
    harness = await start(tools=[work])
    harness.model.will("Let me look.", call("work"))
    harness.model.will()
    harness.model.will("It is done.")
    ada = harness.person("ada")
    await ada.says("go")
    assert ada.replies == ["It is done."]


@pytest.mark.parametrize("second", [" ", RunError("rejected", "a user cannot follow a tool")])
@pytest.mark.parametrize(("settings", "group"), [({}, None), ({}, "team"), (BLOCKS, None)])
async def test_an_answer_written_before_a_last_call_arrives_once(start, settings, group, second):
    harness = await start(settings, tools=[work])
    harness.model.will("It leaves at 8:15.", call("work"))
    harness.model.will()
    harness.model.will(second)
    ada = harness.person("ada", group=group)
    await ada.says("when?", mentioned=True)
    await harness.clock.advance(5 * SECOND)
    assert ada.replies == ["It leaves at 8:15."]


async def test_a_model_that_stays_empty_after_a_tool_gives_way_to_the_fallback(start):
    harness = await start(with_fallback(), tools=[work])
    harness.model.will(call("work"))
    harness.model.script = lambda request: [] if request.model.id == "big" else ["Done."]
    ada = harness.person("ada")
    await ada.says("go")
    assert ada.replies == ["Done."] and len(harness.model.requests) == 4


@pytest.mark.parametrize("beat", ["한" * 400_000, call("f" * 1_100_000)], ids=["text", "name"])
async def test_an_answer_is_bounded_in_bytes(start, beat):
    harness = await start()
    harness.model.will(beat)
    await harness.person("ada").says("hi")
    assert "1,000,000 bytes" in harness.sql("SELECT error FROM v_runs")[0]


async def test_replay_data_past_the_bound_is_not_kept(start):
    harness = await start()
    harness.model.will("Hi.", Replay("x" * 5_000_000))
    ada = harness.person("ada")
    await ada.says("hi")
    assert ada.replies == ["Hi."] and harness.sql("SELECT count(replay) FROM transcript") == [0]


async def test_a_wrapped_agent_keeps_its_text_private(start):
    class Wrapper:
        async def run(self, turn):
            model = ScriptedModel(turn.clock)
            model.will("Private.", call("message", action="send", text="Public."))
            async for event in ToolLoop(model).run(turn):
                yield event

    harness = await start({"messages": {"visibleReplies": "message_tool"}}, agent=Wrapper())
    ada = harness.person("ada")
    await ada.says("hi")
    assert ada.replies == ["Public."]


def test_no_two_kinds_of_event_are_equal():
    events = [Text("a"), Reasoning("a"), Notice("a"), CompactNext(), OffersMessageTool(), CutOff()]
    assert [events.count(event) for event in events] == [1] * len(events)
