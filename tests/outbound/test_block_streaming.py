"""Blocks as a chat gets them: when, how merged, how paced, and only once."""

from itertools import pairwise

import pytest

from openclaw_store import Reasoning, RetryLater, RunError, Traits
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import LOOK, TOOLS, blocks, defaults, ever_shown, on_channel


def coalescing(preference="paragraph", **coalesce):
    chunk = {"minChars": 3, "maxChars": 30, "breakPreference": preference}
    return blocks(blockStreamingChunk=chunk, blockStreamingCoalesce=coalesce)


async def timeline(harness, *beats):
    """Each reply, with how long after the question it came."""
    ada, began = harness.person("ada"), harness.clock.now()
    harness.model.will(*beats)
    await ada.says("go")
    await harness.clock.advance(MINUTE)
    return [(bubble.at - began, bubble.text) for bubble in ada.bubbles]


SMALL = {"blockStreamingChunk": {"minChars": 5, "maxChars": 10}}
SWITCHED_ON = defaults(**SMALL) | on_channel(streaming={"block": {"enabled": True}})


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (blocks(), [(0, "First."), (5000, "Second.")]),
        (SWITCHED_ON, [(1000, "First."), (5000, "Second.")]),
        (blocks(blockStreamingBreak="message_end"), [(5000, "First."), (5000, "Second.")]),
        (defaults(**SMALL), [(5000, "First.\n\nSecond.")]),
        (blocks() | on_channel(blockStreaming=False), [(5000, "First.\n\nSecond.")]),
    ],
)
async def test_blocks_go_out_while_the_model_writes_only_where_asked(start, config, expected):
    assert await timeline(await start(config), "First.\n\nSec", 5000, "ond.") == expected


async def test_no_block_is_longer_than_the_channel_takes(start):
    channel = MemoryChannel(traits=Traits(text_limit=12))
    harness = await start(blocks(100, 200), channels=[channel])
    assert await timeline(harness, "a" * 13, 5000) == [(0, "a" * 12), (5000, "a")]


async def test_merged_blocks_wait_for_enough_text_and_a_pause(start):
    harness = await start(coalescing(minChars=8, maxChars=100, idleMs=1000))
    beats = ("One\n\n", 5000, "Two\n\n", 900, "Six\n\n", 5000, "End\n\n", 5000)
    assert await timeline(harness, *beats) == [(6900, "One\n\nTwo\n\nSix"), (15_900, "End")]


async def test_merged_blocks_go_out_at_once_when_they_are_full(start):
    harness = await start(coalescing(minChars=8, maxChars=10))
    assert await timeline(harness, "One\n\nTwo\n\nSix\n\n", 5000) == [
        *((0, "One\n\nTwo"), (5000, "Six"))
    ]


@pytest.mark.parametrize(
    ("preference", "text", "merged"),
    [
        ("newline", "One.\n\nTwo.", "One.\nTwo."),
        ("sentence", "One.\n\nTwo.", "One. Two."),
        ("sentence", "One.\n```\nx\n```\nTwo.", "One.\n```\nx\n```\nTwo."),
    ],
)
async def test_merged_blocks_are_joined_as_they_were_cut(start, preference, text, merged):
    assert await timeline(await start(coalescing(preference)), text) == [(0, merged)]


@pytest.mark.parametrize(
    ("delay", "shortest", "longest"),
    [({"mode": "natural"}, 800, 2500), ({"mode": "custom", "minMs": 50, "maxMs": 60}, 50, 60)],
)
async def test_a_human_pause_comes_between_blocks(start, delay, shortest, longest):
    harness = await start(blocks(humanDelay=delay))
    times = [at for at, _ in await timeline(harness, "Block.\n\n" * 6)]
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert times[0] == 0 and len(pauses) == 5 and len(set(pauses)) > 1
    assert all(shortest <= pause <= longest for pause in pauses)


@pytest.mark.parametrize(
    ("streaming", "paused"), [("on", [False, False, True]), ("off", [False] * 2)]
)
async def test_there_is_no_pause_before_a_tool_summary_or_a_whole_answer(start, streaming, paused):
    settings = {"humanDelay": {"mode": "natural"}, "verboseDefault": "on"}
    harness = await start(blocks(blockStreamingDefault=streaming, **settings), tools=TOOLS)
    harness.model.will("Looking.", LOOK)
    assert [at > 0 for at, _ in await timeline(harness, "Blue.")] == paused


@pytest.mark.parametrize("fault", [None, RetryLater("503")])
@pytest.mark.parametrize(
    ("config", "replies"),
    [(blocks(), ["First.", "Second.", "Third.", "Fourth."]), ({}, ["Third.\n\nFourth."])],
)
async def test_each_paragraph_of_a_run_with_a_tool_is_sent_once(start, config, replies, fault):
    harness = await start(config, tools=TOOLS)
    ada = harness.person("ada")
    harness.model.will("First.\n\nSecond.", LOOK)
    harness.model.will("Third.\n\n", 1000, "Fourth.")
    await ada.says("go")
    harness.channel.faults.extend(filter(None, [fault]))
    await harness.clock.advance(MINUTE)
    assert ada.replies == replies
    assert harness.sql("SELECT content FROM v_transcript WHERE role = 'assistant'") == [
        *("First.\n\nSecond.", "Third.\n\nFourth.")
    ]


@pytest.mark.parametrize("how", ["crash", "broken stream"])
async def test_the_model_goes_on_after_the_blocks_that_were_sent(start, how):
    harness = await start(blocks())
    ada = harness.person("ada")
    broken = RunError("other", "cut off", retryable=True)
    harness.model.will("First.\n\nSecond.\n\nThi", 1000, broken)
    harness.model.will("Third.")
    await ada.says("go")
    if how == "crash":
        await harness.crash_and_restart()
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == ["First.", "Second.", "Third."]
    said = [e.content for e in harness.model.requests[1].entries if e.role == "assistant"]
    assert said == ["First.\n\nSecond."]


@pytest.mark.parametrize("how", ["crash", "broken stream"])
async def test_a_model_that_begins_again_does_not_repeat_the_blocks_that_were_sent(start, how):
    harness = await start(blocks())
    ada = harness.person("ada")
    code = "```py\none = 1111111111\ntwo = 2222222222\n```"
    text = f"First.\n\n{code}\n\nFirst.\n\nLast."
    for cut in ("two = 2222222222", "\nFirst."):
        sent = text[: text.index(cut) + len(cut)]
        harness.model.will(sent, 1000, RunError("other", "cut off", retryable=True))
    harness.model.will(text)
    await ada.says("go")
    for _ in range(2 if how == "crash" else 0):
        await harness.crash_and_restart()
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == [
        *("First.", "```py\none = 1111111111\n```", "```py\ntwo = 2222222222\n```"),
        *("First.", "Last."),
    ]


async def test_a_resumed_run_with_nothing_to_add_has_answered(start):
    harness = await start(blocks())
    ada = harness.person("ada")
    harness.model.will("All of it.\n\n", MINUTE)
    harness.model.script = lambda request: []
    await ada.says("go")
    await harness.crash_and_restart()
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["All of it."]
    assert harness.sql("SELECT status FROM v_messages") == ["answered"]


async def test_a_stop_drops_the_blocks_that_wait(start):
    harness = await start(coalescing(minChars=3, maxChars=100))
    ada = harness.person("ada")
    harness.model.will("Waiting.\n\n", MINUTE)
    await ada.says("go")
    await ada.says("/stop")
    await harness.clock.advance(MINUTE)
    assert "Waiting." not in ada.replies


@pytest.mark.parametrize(
    ("pause", "replies"), [(500, ["Hi"]), (2000, ["Early.", "Hi"])], ids=["unsent", "sent"]
)
async def test_a_lone_closing_tag_takes_back_what_has_not_been_sent(start, pause, replies):
    harness = await start(coalescing(minChars=3, maxChars=100))
    shown = await timeline(harness, "Early.\n\n", pause, "</think>", 5000, "Hi")
    assert [text for _, text in shown] == replies


async def test_reasoning_comes_before_the_first_block_and_each_block_has_the_prefix(start):
    config = blocks(reasoningDefault="on") | on_channel(responsePrefix="[bot]", replyToMode="first")
    harness = await start(config)
    await timeline(harness, Reasoning("Hm."), "First.\n\n", 1000, "Second.")
    assert [(b.text, b.message.reply_to) for b in harness.channel.bubbles] == [
        *(("Thinking\n\n_Hm._", "1"), ("[bot] First.", None), ("[bot] Second.", None))
    ]
