"""When a chat hears nothing: the silent token, empty answers and the message tool."""

import json

import pytest

from openclaw_store import Reasoning, ToolCall
from openclaw_store.clock import MINUTE
from openclaw_store.values.inbound import Route
from tests.outbound.scenes import LOOK, PREVIEW, SPEAK, TOOLS, blocks, defaults, ever_shown

STREAMING = pytest.mark.parametrize("config", [PREVIEW, blocks(1)], ids=["preview", "blocks"])
MUST_ANSWER = defaults(silentReply={"group": "disallow"})
BY_TOOL = {"messages": {"visibleReplies": "message_tool"}}


def send(text, **more):
    return ToolCall("call-3", "message", json.dumps({"action": "send", "text": text, **more}))


@pytest.mark.parametrize("group", [None, "club"])
@pytest.mark.parametrize("text", [" no_reply ", '{"action":"NO_REPLY"}'])
async def test_the_token_is_silence_even_where_an_answer_is_required(start, text, group):
    harness = await start(MUST_ANSWER)
    harness.model.will(text)
    await harness.person("ada", group=group).says("hi", mentioned=True)
    assert harness.channel.requests == []
    assert harness.sql("SELECT status FROM v_messages") == ["silent"]
    assert "NO_REPLY" not in harness.model.requests[0].system


@STREAMING
@pytest.mark.parametrize(
    ("deltas", "replies"),
    [
        (["N", "O", "_RE", "PLY"], []),
        (["NO", "TE: hi"], ["NOTE: hi"]),
        (["No"], ["No"]),
        (["Done.\n\n", "NO_", "REPLY"], ["Done."]),
        (["The NO_REPLY", " token."], ["The NO_REPLY token."]),
    ],
)
async def test_a_slow_stream_shows_no_part_of_the_token(start, config, deltas, replies):
    harness = await start(config)
    ada = harness.person("ada")
    harness.model.will(*(beat for delta in deltas for beat in (delta, 1000)))
    await ada.says("hi")
    await harness.clock.advance(MINUTE)
    assert ada.replies == replies
    assert all(replies and replies[0].startswith(text) for text in ever_shown(harness))
    assert len(harness.channel.typing_at) == 1


async def test_a_silent_turn_still_delivers_what_its_tools_made(start):
    harness = await start(tools=TOOLS)
    ada = harness.person("ada")
    harness.model.will(SPEAK)
    harness.model.will("NO_REPLY")
    await ada.says("say it")
    assert [(b.text, b.message.file.content) for b in ada.bubbles] == [("", b"audio")]


async def test_a_silent_turn_shows_no_prefix_reasoning_or_footer(start):
    config = {"messages": {"responsePrefix": "[bot]", "responseUsage": "full"}}
    harness = await start(config | defaults(reasoningDefault="on"))
    harness.model.will(Reasoning("Not for me."), "NO_REPLY")
    await harness.person("ada").says("hi")
    assert harness.channel.requests == []


@pytest.mark.parametrize(
    ("config", "group", "status"),
    [
        ({}, "club", "silent"),
        (MUST_ANSWER, "club", "failed"),
        ({"surfaces": {"memory": {"silentReply": {"group": "disallow"}}}}, "club", "failed"),
        ({}, None, "failed"),
    ],
)
async def test_an_empty_answer_is_silence_only_where_that_is_allowed(start, config, group, status):
    harness = await start(config)
    ada = harness.person("ada", group=group)
    harness.model.script = lambda request: ["<think>Hello"]
    await ada.says("hi", mentioned=True)
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == [status]
    assert ["could not work out" in text for text in ada.replies] == [True] * (status == "failed")
    assert ("NO_REPLY" in harness.model.requests[0].system) == (status == "silent")


@pytest.mark.parametrize(("policy", "status"), [("allow", "silent"), ("disallow", "failed")])
async def test_an_empty_internal_turn_follows_its_own_setting(start, policy, status):
    harness = await start(defaults(silentReply={"internal": policy}))
    harness.model.script = lambda request: [" "]
    await harness.gateway.prompt("check the oven", Route("memory", "default", "ada"))
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == [status]
    assert harness.channel.typing_at == []


@pytest.mark.parametrize(
    ("answer", "forwarded"), [("NO_REPLY", []), ("[[reply_to_current]] Hot. NO_REPLY", ["Hot."])]
)
async def test_a_parent_session_gets_the_visible_answer_or_nothing(start, answer, forwarded):
    harness = await start()
    harness.model.will(answer)
    await harness.gateway.prompt(
        "check the oven", session_key="agent:main:oven", parent_key="agent:main:main"
    )
    await harness.clock.advance(MINUTE)
    query = "SELECT text FROM v_messages WHERE session_key = 'agent:main:main'"
    assert harness.sql(query) == forwarded


@STREAMING
async def test_in_message_tool_mode_only_its_calls_are_delivered(start, config):
    harness = await start(config | BY_TOOL, tools=TOOLS)
    ada = harness.person("ada")
    harness.model.will("Private.\n\nVery.", 2000, LOOK, SPEAK, send("[[reply_to_current]] Public"))
    harness.model.will("Private too.", 2000)
    await ada.says("/verbose full /reasoning on hi")
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == ["Public"]
    assert harness.sql("SELECT status FROM v_messages") == ["answered"]


async def test_in_message_tool_mode_making_no_call_is_silence(start):
    harness = await start(BY_TOOL)
    await harness.person("ada", group="club").says("hi", mentioned=True)
    assert harness.channel.requests == []
    assert harness.sql("SELECT status FROM v_messages") == ["silent"]
    assert "NO_REPLY" not in harness.model.requests[0].system


async def test_replies_are_automatic_when_the_message_tool_is_denied(start):
    harness = await start(BY_TOOL | {"tools": {"deny": ["message"]}})
    ada = harness.person("ada")
    await ada.says("hi")
    assert ada.replies == ["re: hi"]


@pytest.mark.parametrize(("name", "files"), [("clip.ogg", [b"audio"]), ("../gateway.db", [])])
async def test_the_message_tool_sends_only_the_sessions_own_files(start, name, files):
    harness = await start(BY_TOOL, tools=TOOLS)
    ada = harness.person("ada")
    harness.model.will(SPEAK)
    harness.model.will(send("", media=[name]))
    await ada.says("say it")
    assert [bubble.message.file.content for bubble in ada.bubbles] == files


async def test_a_stop_is_not_a_failure(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hi")
    await ada.says("/stop")
    assert len(ada.replies) == 1 and "⚠️" not in ada.replies[0]
    assert harness.sql("SELECT status FROM v_runs") == ["stopped"]
