"""Signs that an answer is coming: typing, and the reaction to an accepted message."""

import pytest

from openclaw_store import Reasoning, ToolCall, Traits
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import defaults, on_channel

ANSWERS_ALL = on_channel(groups={"*": {"requireMention": False}})
BY_TOOL = {"messages": {"visibleReplies": "message_tool"}}


async def typing_times(harness, *beats, group=None, mentioned=False):
    began = harness.clock.now()
    harness.model.will(*beats)
    await harness.person("ada", group=group).says("hi", mentioned=mentioned)
    await harness.clock.advance(10 * MINUTE)
    return [at - began for at in harness.channel.typing_at]


@pytest.mark.parametrize(
    ("config", "group", "mentioned", "times"),
    [
        ({}, None, False, [0]),
        ({}, "club", True, [0]),
        (ANSWERS_ALL, "club", False, [3000]),
        (ANSWERS_ALL | BY_TOOL, "club", False, [0]),
        (defaults(typingMode="thinking"), None, False, [1000]),
        (defaults(typingMode="message"), None, False, [3000]),
        (defaults(typingMode="instant") | {"session": {"typingMode": "never"}}, None, False, []),
    ],
)
async def test_typing_starts_when_the_mode_says(start, config, group, mentioned, times):
    beats = (1000, Reasoning("Hm."), 1000, "NO", 1000, "TED", 1000)
    harness = await start(config)
    assert await typing_times(harness, *beats, group=group, mentioned=mentioned) == times


async def test_a_think_span_counts_as_thinking(start):
    harness = await start(defaults(typingMode="thinking"))
    assert await typing_times(harness, 1000, "<think>Hm", 1000, "</think>Hi") == [1000]


async def test_a_group_sees_no_typing_before_silence(start):
    harness = await start(ANSWERS_ALL)
    assert await typing_times(harness, "NO_", 1000, "REPLY", 1000, group="club") == []


async def test_typing_is_refreshed_until_the_run_ends(start):
    harness = await start(defaults(typingIntervalSeconds=4))
    assert await typing_times(harness, 10_000, "Hi") == [0, 4000, 8000]


async def test_typing_pauses_after_two_quiet_minutes_until_the_run_moves(start):
    async def think() -> str:
        """Take a long time."""
        await harness.clock.sleep(5 * MINUTE)
        return "done"

    config = defaults(typingIntervalSeconds=60) | {"tools": {"timeoutSeconds": 600}}
    harness = await start(config, tools=[think])
    harness.model.script = lambda request: [1000, "Hi"]
    assert await typing_times(harness, ToolCall("call-1", "think")) == [0, MINUTE, 5 * MINUTE]


async def test_a_stop_ends_the_typing(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    await ada.says("hi")
    await ada.says("/stop")
    await harness.clock.advance(MINUTE)
    assert len(harness.channel.typing_at) == 1


async def test_a_channel_without_typing_is_not_asked(start):
    harness = await start(channels=[MemoryChannel(traits=Traits())])
    assert await typing_times(harness, 1000, "Hi") == []


async def test_typing_that_fails_is_ignored(start, caplog):
    harness = await start()
    harness.channel.typing = None
    await typing_times(harness, 1000, "Hi")
    assert harness.person("ada").replies == ["Hi"]
    assert "failed" not in caplog.text


@pytest.mark.parametrize(
    ("scope", "reacted_to"),
    [
        ({}, ["2"]),
        ({"ackReactionScope": "group-all"}, ["2", "3"]),
        ({"ackReactionScope": "direct"}, ["1"]),
        ({"ackReactionScope": "all"}, ["1", "2", "3"]),
        ({"ackReactionScope": "off"}, []),
    ],
)
async def test_the_scope_says_which_messages_get_a_reaction(start, scope, reacted_to):
    harness = await start(ANSWERS_ALL | {"messages": scope})
    await harness.person("ada").says("direct")
    await harness.person("ada", group="club").says("mention", mentioned=True)
    await harness.person("ada", group="club").says("chatter")
    assert harness.channel.reactions == [(message_id, "👀") for message_id in reacted_to]


@pytest.mark.parametrize(
    ("messages", "channel", "emoji"),
    [
        ({}, {}, ["🦞"]),
        ({"ackReaction": "👍"}, {}, ["👍"]),
        ({"ackReaction": "👍"}, {"ackReaction": "✅"}, ["✅"]),
        ({}, {"ackReaction": "✅", "accounts": {"default": {"ackReaction": "🔥"}}}, ["🔥"]),
        ({"ackReaction": "👍"}, {"ackReaction": ""}, []),
    ],
)
async def test_the_most_specific_reaction_is_used(start, messages, channel, emoji):
    agents = {"list": [{"id": "main", "identity": {"emoji": "🦞"}}]}
    harness = await start({"agents": agents, "messages": messages} | on_channel(**channel))
    await harness.person("ada", group="club").says("hi", mentioned=True)
    assert [reaction for _, reaction in harness.channel.reactions] == emoji


async def test_chatter_that_starts_no_run_gets_no_reaction(start):
    harness = await start({"messages": {"ackReactionScope": "all"}})
    await harness.person("ada", group="club").says("chatter")
    assert harness.channel.reactions == []
