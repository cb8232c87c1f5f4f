"""What surrounds an answer: reasoning, prefix, reference, tool summaries and usage."""

import asyncio
import threading

import pytest

from openclaw_store import Agent, Reasoning, RunError, Text, ToolCall, Traits, Usage
from openclaw_store.clock import MINUTE
from openclaw_store.outbound import fitting
from openclaw_store.outbound.markup import chunk
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import (
    CLIP,
    LOOK,
    PREVIEW,
    SPEAK,
    TOOLS,
    blocks,
    defaults,
    ever_shown,
    on_channel,
)

COST = {"input": 10, "output": 100}
MODELS = [
    {"id": "org/big-20270101", "contextWindow": 100_000, "cost": COST},
    {"id": "small-latest"},
]
PROVIDER = {"baseUrl": "http://127.0.0.1:9/v1", "api": "openai-completions", "models": MODELS}
ACME = {
    "models": {"providers": {"acme": PROVIDER}},
    "agents": {
        "defaults": {
            "model": {"primary": "acme/org/big-20270101", "fallbacks": ["acme/small-latest"]}
        },
        "list": [{"id": "main", "identity": {"name": "Max"}}],
    },
}


async def answer(harness, *beats, to="hi"):
    ada = harness.person("ada")
    harness.model.will(*beats)
    await ada.says(to)
    await harness.clock.advance(MINUTE)
    return ada.replies


def references(harness):
    return [bubble.message.reply_to for bubble in harness.channel.bubbles]


@pytest.mark.parametrize(
    ("mode", "replies"),
    [("off", ["Hi"]), ("on", ["Thinking\n\n_One._\n\n_Two._\n_Three._", "Hi"]), ("stream", ["Hi"])],
)
async def test_reasoning_is_shown_on_request_and_always_stored_and_counted(start, mode, replies):
    harness = await start()
    thoughts = (Reasoning("One.\n\n Two.\n"), "<think>Three.</think>")
    usage = Usage(5, 30, reasoning=28)
    assert await answer(harness, *thoughts, "Hi", usage, to=f"/reasoning {mode} hi") == replies
    await harness.person("ada").says("again")
    entry = harness.model.requests[1].entries[1]
    assert (entry.content, entry.reasoning) == ("Hi", "One.\n\n Two.\nThree.")
    assert harness.sql("SELECT output_tokens FROM v_runs ORDER BY id")[0] == 30


@pytest.mark.parametrize("config", [PREVIEW, blocks(1)], ids=["preview", "blocks"])
@pytest.mark.parametrize("tag", ["think", "thinking", "thought"])
async def test_no_request_ever_holds_a_piece_of_a_think_span(start, config, tag):
    harness = await start(config)
    slowly = [beat for character in f"<{tag}>SECRET</{tag}>Hi" for beat in (character, 1000)]
    assert await answer(harness, *slowly) == ["Hi"]
    assert set(ever_shown(harness)) <= {"H", "Hi"}


async def test_code_in_reasoning_stays_readable(start):
    channel = MemoryChannel(traits=Traits(markup="telegram"))
    harness = await start(defaults(reasoningDefault="on"), channels=[channel])
    replies = await answer(harness, Reasoning("Try:\n```py\nx = 1\n```\nYes."), "Hi")
    assert replies == ["Thinking\n\nTry:\n\nx = 1\n\nYes.", "Hi"]


async def test_text_before_a_lone_closing_tag_is_not_sent(start):
    assert await answer(await start(), "SECRET", 5000, "</think>Hi") == ["Hi"]


@pytest.mark.parametrize(
    ("channel", "reply"),
    [
        ({}, "[all] Hi"),
        ({"responsePrefix": "[chan]"}, "[chan] Hi"),
        ({"responsePrefix": "[chan]", "accounts": {"default": {"responsePrefix": "»"}}}, "» Hi"),
        ({"responsePrefix": ""}, "Hi"),
        ({"responsePrefix": "auto"}, "[Max] Hi"),
        ({"responsePrefix": "{MODEL}/{provider}/{think}"}, "big/acme/off Hi"),
        ({"responsePrefix": "{modelFull} {thinkingLevel}"}, "acme/org/big-20270101 off Hi"),
        ({"responsePrefix": "{identity.name}{identityName}{what}"}, "MaxMax{what} Hi"),
        ({"responsePrefix": "H"}, "Hi"),
    ],
)
async def test_the_most_specific_prefix_is_filled_in(start, channel, reply):
    harness = await start(ACME | {"messages": {"responsePrefix": "[all]"}} | on_channel(**channel))
    assert await answer(harness, "Hi") == [reply]


@pytest.mark.parametrize(
    ("prefix", "reply"), [("auto", "Hi"), ("{identityName}", "{identityName} Hi")]
)
async def test_a_prefix_for_an_agent_without_a_name(start, prefix, reply):
    assert await answer(await start(on_channel(responsePrefix=prefix)), "Hi") == [reply]


async def test_the_prefix_names_the_fallback_that_answered(start):
    harness = await start(ACME | on_channel(responsePrefix="[{model}]"))
    harness.model.will("Half", RunError("auth", "bad key"))
    assert await answer(harness, "Hi") == ["[small] Hi"]


async def test_the_prefix_is_on_the_first_chunk_only_and_leaves_a_fence_a_fence(start):
    harness = await start(on_channel(responsePrefix="[bot]", textChunkLimit=20))
    assert await answer(harness, "```\nx\n```\n\nAnd more.") == ["[bot]\n```\nx\n```", "And more."]


async def test_a_failure_notice_has_the_prefix_and_the_reference(start):
    harness = await start(on_channel(responsePrefix="[bot]", replyToMode="first"))
    [notice] = await answer(harness, RunError("other", "broken"))
    assert notice.startswith("[bot] ⚠️") and references(harness) == ["1"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["1", "1"]),
        ({"replyToMode": "off"}, [None, None]),
        ({"replyToMode": "first"}, ["1", None]),
        ({"replyToMode": "batched"}, [None, None]),
        ({"replyToMode": "off", "replyToModeByChatType": {"direct": "first"}}, ["1", None]),
    ],
)
async def test_chunks_refer_to_the_question_by_the_mode_and_stay_in_its_thread(
    start, settings, expected
):
    harness = await start(on_channel(textChunkLimit=8, **settings))
    harness.model.will("First.\n\nSecond.")
    await harness.person("ada").says("hi", thread="t1")
    assert references(harness) == expected
    assert [bubble.message.route.thread for bubble in harness.channel.bubbles] == ["t1", "t1"]


async def test_batched_refers_to_the_last_of_several_messages(start):
    debounce = {"messages": {"inbound": {"debounceMs": 1000}}}
    harness = await start(debounce | on_channel(replyToMode="batched"))
    await harness.person("ada").says("one")
    await answer(harness, "Hi")
    assert references(harness) == ["2"]


async def test_only_the_first_block_refers_to_the_question_even_across_a_crash(start):
    harness = await start(blocks() | on_channel(replyToMode="first"))
    harness.model.will("First.\n\nSecond.\n\n", MINUTE)
    harness.model.will("Third.")
    await harness.person("ada").says("hi")
    await harness.crash_and_restart()
    assert references(harness) == ["1", None, None]


@pytest.mark.parametrize(
    ("channel", "tag", "reference"),
    [
        ("telegram", "[[reply_to_current]]", "1"),
        ("telegram", "[[ Reply_To: 42 ]]", "42"),
        ("slack", "[[reply_to_current]]", None),
    ],
)
async def test_a_tag_is_removed_and_obeyed_except_on_slack(start, channel, tag, reference):
    harness = await start(channels=[MemoryChannel(channel)])
    assert await answer(harness, f"{tag} Hi") == ["Hi"]
    assert references(harness) == [reference]


class Singer(Agent):
    def __init__(self, text):
        self.text = text

    async def run(self, turn):
        for event in (Text(self.text), CLIP, CLIP):
            yield event


@pytest.mark.parametrize(("text", "voice"), [("[[audio_as_voice]]", True), ("NO_REPLY", False)])
async def test_audio_is_sent_once_with_no_prefix_and_as_a_voice_note_if_tagged(start, text, voice):
    harness = await start(on_channel(responsePrefix="[bot]"), agent=Singer(text))
    ada = harness.person("ada")
    await ada.says("sing")
    assert [(b.text, b.message.voice) for b in ada.bubbles] == [("", voice)]


async def test_a_tag_before_a_tool_call_makes_its_audio_a_voice_note(start):
    harness = await start(tools=TOOLS)
    harness.model.will("[[audio_as_voice]]", SPEAK)
    await answer(harness, "Here.")
    assert [b.message.voice for b in harness.channel.bubbles] == [True, False]


STARTED = '🛠️ look {"at": "the sky"}'
SUN = ToolCall("call-1", "look", '{\n"at": "the sun"}')


@pytest.mark.parametrize(
    ("level", "lines"),
    [("off", []), ("on", [STARTED]), ("full", [STARTED, "🛠️ look\nthe sky is blue"])],
)
async def test_verbosity_shows_tools_at_work(start, level, lines):
    harness = await start(tools=TOOLS, channels=[MemoryChannel(traits=Traits())])
    harness.model.will(LOOK)
    assert await answer(harness, "Blue.", to=f"/verbose {level} look") == [*lines, "Blue."]


async def test_a_tool_summary_is_short_and_holds_no_key(start):
    harness = await start(defaults(verboseDefault="full"), tools=TOOLS)
    harness.model.will(ToolCall("call-1", "look", f'{{"at": "sk-{"a" * 30} {"far " * 900}"}}'))
    started, result, _ = await answer(harness, "Blue.")
    assert len(started) < 200 and len(result) < 900
    assert "sk-" not in started + result


@pytest.mark.parametrize("suppress", [False, True])
async def test_a_tool_failure_can_be_hidden_from_the_chat_but_not_the_model(start, suppress):
    config = defaults(verboseDefault="on") | {"messages": {"suppressToolErrors": suppress}}
    harness = await start(config, tools=TOOLS)
    harness.model.will(SUN)
    started, *rest = await answer(harness, "Ouch.")
    assert "\n" not in started
    assert rest == ["⚠️ look failed"] * (not suppress) + ["Ouch."]
    assert "too bright" in harness.model.requests[1].entries[-1].content


@pytest.mark.parametrize(
    ("mode", "footer"),
    [
        ("off", ""),
        ("tokens", "\n\nUsage: 300 in / 30 out"),
        (
            "full",
            "\n\nUsage: 300 in / 30 out · acme/org/big-20270101 · context 220/100000 · $0.0060",
        ),
    ],
)
async def test_the_footer_sums_the_turn_and_stays_out_of_the_transcript(start, mode, footer):
    harness = await start(ACME | {"messages": {"responseUsage": mode}}, tools=TOOLS)
    harness.model.will(LOOK, Usage(100, 10))
    assert await answer(harness, "Blue.", Usage(200, 20)) == ["Blue." + footer]
    assert harness.sql("SELECT content FROM v_transcript ORDER BY id")[-1] == "Blue."


@pytest.mark.parametrize(
    ("config", "text", "replies"),
    [
        (blocks(), "Sent.\n\n", ["Sent.", "Usage: 1 in / 2 out"]),
        ({}, "```\ncut off", ["```\ncut off\n```\n\nUsage: 1 in / 2 out"]),
    ],
)
async def test_the_footer_follows_sent_blocks_and_unclosed_code(start, config, text, replies):
    harness = await start(config | {"messages": {"responseUsage": "on"}})
    assert await answer(harness, text, Usage(1, 2)) == replies


async def test_half_a_character_in_a_reply_tag_does_not_cost_the_answer(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.will("[[reply_to:\ud800]] Yes.")
    await ada.says("well?")
    assert ada.replies == ["Yes."]


async def test_other_chats_are_answered_while_a_long_reply_is_cut(start, monkeypatch):
    cutting, answered = threading.Event(), threading.Event()

    def held(*arguments, **options):
        cutting.set()
        answered.wait(10)
        return chunk(*arguments, **options)

    monkeypatch.setattr(fitting, "chunk", held)
    harness = await start()
    ada, bob = harness.person("ada"), harness.person("bob")
    lines = [f"Line **{number}**" for number in range(3000)]
    harness.model.will("\n".join(lines))
    await harness.gateway.receive(ada.message("go"))
    assert await asyncio.to_thread(cutting.wait, 10)
    receipt = await harness.gateway.receive(bob.message("hi"))
    assert (await harness.gateway.outcome(receipt.id)).reply == "re: hi"
    assert ada.replies == []
    answered.set()
    await harness.clock.advance()
    assert "\n".join(ada.replies).splitlines() == lines
