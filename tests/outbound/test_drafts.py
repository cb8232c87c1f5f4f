"""Temporary messages: the preview of an answer, and the reasoning bubble."""

import pytest

from openclaw_store import Reasoning, Refused, RetryLater, RunError, Sent, ToolCall, Traits, Unknown
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel
from tests.outbound.scenes import (
    LOOK,
    PREVIEW,
    SPEAK,
    TOOLS,
    SlowChannel,
    blocks,
    defaults,
    ever_shown,
    on_channel,
)

BUBBLE = defaults(reasoningDefault="stream")


async def previewing(harness, *rest, group=None):
    """Someone who sees the preview `One`. The model goes on with `rest` a second after it began."""
    ada = harness.person("ada", group=group)
    harness.model.will("One", 1000, *rest)
    await ada.says("count", mentioned=True)
    await harness.clock.advance(500)
    assert ada.replies == ["One"]
    return ada


def kinds(harness):
    return [kind for kind, _ in harness.channel.requests]


async def test_a_preview_is_edited_once_a_second_and_becomes_the_answer(start):
    harness = await start(PREVIEW)
    ada = harness.person("ada")
    harness.model.will(*(beat for word in "abcdefghi" for beat in (word, 300)), "!")
    await ada.says("spell")
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == ["ab", "abcde", "abcdefghi", "abcdefghi!"]
    assert kinds(harness) == ["send", "edit", "edit", "edit"]
    assert ada.replies == ["abcdefghi!"]
    assert harness.sql("SELECT text, status FROM v_outbox") == [("abcdefghi!", "sent")]


@pytest.mark.parametrize(
    ("config", "traits", "pause"),
    [(PREVIEW, None, 400), (PREVIEW, Traits(), 5000), ({}, None, 5000)],
    ids=["a quick answer", "a channel that cannot edit", "not asked for"],
)
async def test_otherwise_an_answer_is_one_request(start, config, traits, pause):
    harness = await start(config, channels=[MemoryChannel(traits=traits)])
    harness.model.will("One", pause, " two")
    await harness.person("ada").says("count")
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == ["One two"]


async def test_a_turn_with_blocks_has_no_preview(start):
    harness = await start(PREVIEW | blocks())
    harness.model.will("First.\n\nSec", 5000, "ond.")
    await harness.person("ada").says("count")
    await harness.clock.advance(MINUTE)
    assert ever_shown(harness) == ["First.", "Second."]


async def test_a_preview_has_the_prefix_and_the_reference_of_its_answer(start):
    settings = {"streaming": {"mode": "partial"}, "responsePrefix": "[bot]", "replyToMode": "first"}
    harness = await start(on_channel(**settings))
    harness.model.will("One", 1000, " two")
    await harness.person("ada").says("count")
    await harness.clock.advance(MINUTE)
    assert [(m.text, m.reply_to) for _, m in harness.channel.requests] == [
        *(("[bot] One", "1"), ("[bot] One two", "1"))
    ]


async def test_what_does_not_fit_the_preview_follows_it(start):
    harness = await start(on_channel(streaming={"mode": "partial"}, textChunkLimit=12))
    ada = await previewing(harness, " two\n\nthree four", 3000)
    await harness.clock.advance(MINUTE)
    assert [(b.id, b.text) for b in ada.bubbles] == [("b0", "One two"), ("b1", "three four")]


async def test_if_the_last_edit_fails_the_answer_is_sent_and_the_preview_deleted(start):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two")
    harness.channel.faults.append(Refused("too old to edit"))
    await harness.clock.advance(MINUTE)
    assert [(b.id, b.text) for b in ada.bubbles] == [("b1", "One two")]


class Broken(MemoryChannel):
    """It can send, but neither edit nor delete."""

    fault = RetryLater("500")
    mended = False

    async def edit(self, platform_id, message):
        return self.fault

    async def delete(self, route, platform_id):
        return await super().delete(route, platform_id) if self.mended else self.fault


@pytest.mark.parametrize("fault", [RetryLater("500"), Unknown("no answer")])
async def test_edits_and_deletions_that_keep_failing_hold_up_no_reply(start, fault):
    harness = await start(PREVIEW, channels=[Broken()])
    harness.channel.fault = fault
    ada = await previewing(harness, " two")
    await harness.clock.advance(1000)
    await ada.says("next")
    await harness.clock.advance(5000)
    assert ada.replies == ["One", "One two", "re: next"]
    harness.channel.mended = True
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["One two", "re: next"]


async def test_a_reply_does_not_wait_for_a_deletions_next_try(start):
    harness = await start(PREVIEW, channels=[Broken()])
    ada = await previewing(harness, " two")
    await harness.clock.advance(10 * MINUTE)
    await ada.says("next")
    assert ada.replies == ["One", "One two", "re: next"]


async def test_a_deletion_that_gave_way_is_not_put_off_by_a_clock_set_back(start):
    harness = await start(PREVIEW, channels=[Broken()])
    ada = await previewing(harness, " two")
    await harness.clock.advance(4000)
    harness.channel.faults.append(RetryLater("429", after_ms=2 * MINUTE))
    await ada.says("next")
    await harness.clock.advance(MINUTE)
    harness.clock.jump(-60 * MINUTE)
    harness.channel.mended = True
    await harness.clock.advance(3 * MINUTE)
    assert ada.replies == ["One two", "re: next"]


async def test_a_preview_that_is_found_in_the_answers_stead_is_not_deleted(start):
    class Searched(MemoryChannel):
        async def send(self, message):
            return Unknown("no answer") if self.bubbles else await super().send(message)

        async def check(self, message):
            return Sent(next(b.id for b in self.bubbles if b.message.text == message.text))

    harness = await start(PREVIEW, channels=[Searched()])
    ada = await previewing(harness, " two")
    harness.channel.faults += [Unknown("no answer")] * 3
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["One two"]
    assert harness.sql("SELECT kind, status FROM outbox") == [
        ("answer", "sent"),
        ("cleanup", "cancelled"),
    ]


async def test_edits_pause_for_a_rate_limit_and_go_on_with_the_newest_text(start):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two", 1000, " three", 5000, " four")
    harness.channel.faults.append(RetryLater("slow down", after_ms=2000))
    await harness.clock.advance(2999)
    assert (ever_shown(harness), ada.replies) == (["One", "One two"], ["One"])
    await harness.clock.advance(1)
    assert ada.replies == ["One two three"]
    await harness.clock.advance(MINUTE)
    assert [(b.id, b.text) for b in ada.bubbles] == [("b0", "One two three four")]


async def test_an_answer_that_ends_during_a_rate_limit_waits_it_out(start):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two", 1000, " three")
    harness.channel.faults.append(RetryLater("slow down", after_ms=5000))
    await harness.clock.advance(5999)
    assert ever_shown(harness) == ["One", "One two"]
    await harness.clock.advance(1)
    assert [(b.id, b.text) for b in ada.bubbles] == [("b0", "One two three")]


async def test_a_preview_whose_markup_is_refused_goes_on_as_plain_text(start):
    channel = MemoryChannel(traits=Traits(markup="telegram", edits=True))
    harness = await start(PREVIEW, channels=[channel])
    ada = await previewing(harness, " **two**!", MINUTE)
    channel.faults.append(Refused("bad entity", bad_markup=True))
    await harness.clock.advance(2000)
    assert [(b.text, b.message.formatted) for b in ada.bubbles] == [("One two!", None)]


async def test_a_channel_that_raises_on_an_edit_does_not_fail_the_run(start, monkeypatch):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two", 1000, " three")
    with monkeypatch.context() as patch:
        patch.setattr(harness.channel, "edit", None)
        await harness.clock.advance(1200)
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["One two three"]


async def test_a_preview_that_arrived_without_an_answer_is_looked_up_and_used(start):
    harness = await start(PREVIEW)
    harness.channel.faults.append(Unknown("timed out"))
    harness.channel.checks.append(Sent("b0"))
    ada = await previewing(harness, " two")
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["One two"]


async def test_a_preview_does_not_overtake_a_reply_that_waits(start):
    harness = await start(PREVIEW)
    ada = harness.person("ada")
    harness.channel.faults.append(RetryLater("busy", after_ms=3000))
    await ada.says("hi")
    harness.model.will("One", 10_000, " two")
    await ada.says("count")
    await harness.clock.advance(2999)
    assert ada.replies == []
    await harness.clock.advance(1001)
    assert ada.replies == ["re: hi", "One"]


async def test_a_stop_deletes_the_preview(start):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two")
    await ada.says("/stop")
    await harness.clock.advance(MINUTE)
    assert len(ada.replies) == 1 and "One" not in ada.replies[0]


@pytest.mark.parametrize(("group", "notices"), [(None, 1), ("club", 0)])
async def test_a_failure_leaves_no_half_answer(start, group, notices):
    harness = await start(PREVIEW)
    ada = await previewing(harness, RunError("other", "cut off"), group=group)
    await harness.clock.advance(MINUTE)
    assert [text[0] for text in ada.replies] == ["⚠"] * notices


@pytest.mark.parametrize(("answer", "replies"), [("NO_REPLY", []), ("Blue.", ["Blue."])])
async def test_text_before_a_tool_call_gives_way_to_the_answer_or_to_silence(
    start, answer, replies
):
    harness = await start(PREVIEW, tools=TOOLS)
    ada = await previewing(harness, LOOK)
    harness.model.will(answer)
    await harness.clock.advance(MINUTE)
    assert ada.replies == replies


@pytest.mark.parametrize(
    ("call", "between"),
    [(SPEAK, ""), (ToolCall("c", "message", '{"action": "send", "text": "Wait."}'), "Wait.")],
)
async def test_an_answer_comes_after_what_was_sent_below_its_preview(start, call, between):
    harness = await start(PREVIEW, tools=TOOLS)
    ada = await previewing(harness, call)
    harness.model.will("Done.")
    await harness.clock.advance(MINUTE)
    assert ada.replies == [between, "Done."]


async def test_after_a_crash_the_run_goes_on_in_the_same_preview(start):
    harness = await start(PREVIEW)
    ada = await previewing(harness, " two")
    harness.model.will("Uno", 1000, " dos")
    await harness.crash_and_restart()
    await harness.clock.advance(500)
    assert ada.replies == ["Uno"]
    await harness.clock.advance(MINUTE)
    assert [(b.id, b.text) for b in ada.bubbles] == [("b0", "Uno dos")]


async def test_a_slow_edit_cannot_overwrite_the_answer(start):
    harness = await start(PREVIEW, channels=[SlowChannel()])
    ada = await previewing(harness, " two", 1000, " three")
    stalled = harness.channel.stall()
    await harness.clock.advance(20_000)
    stalled.set()
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["One two three"]


@pytest.mark.parametrize("stop", [False, True])
async def test_a_preview_that_opens_after_the_run_has_ended_is_deleted(start, stop):
    harness = await start(PREVIEW, channels=[SlowChannel()])
    ada, stalled = harness.person("ada"), harness.channel.stall()
    harness.model.will("One", 1000, " two")
    await ada.says("count")
    await harness.clock.advance(600)
    if stop:
        await ada.says("/stop")
    await harness.clock.advance(4000)
    before = ada.replies
    stalled.set()
    await harness.clock.advance()
    assert len(before) == 1 and ada.replies == before
    assert (before == ["One two"]) != stop


@pytest.mark.parametrize(
    "thought",
    [
        [Reasoning("Hm."), 1000, Reasoning(" Yes."), 1000],
        ["<think>Hm.", 1000, " Yes.</think>", 1000],
    ],
)
async def test_streamed_reasoning_shows_in_a_bubble_that_goes_after_the_answer(start, thought):
    harness = await start(BUBBLE)
    ada = harness.person("ada")
    harness.model.will(*thought, "Answer.")
    await ada.says("think")
    await harness.clock.advance(1500)
    assert ever_shown(harness) == ["Thinking\n\n_Hm._", "Thinking\n\n_Hm. Yes._"]
    harness.channel.faults.append(RetryLater("busy", after_ms=5000))
    await harness.clock.advance(5000)
    assert ada.replies == ["Thinking\n\n_Hm. Yes._"]
    await harness.clock.advance(MINUTE)
    assert ada.replies == ["Answer."]


async def test_a_long_thought_shows_its_end(start):
    harness = await start(BUBBLE)
    ada = harness.person("ada")
    harness.model.will(Reasoning("so " * 5000 + "there"), 1000, "Answer.")
    await ada.says("think")
    await harness.clock.advance(500)
    assert ada.replies[0].endswith("so there_")


async def test_a_bubble_left_by_a_crash_is_deleted(start):
    harness = await start(BUBBLE)
    ada = harness.person("ada")
    harness.model.will(Reasoning("Hm."), MINUTE)
    await ada.says("think")
    await harness.clock.advance(500)
    assert ada.replies == ["Thinking\n\n_Hm._"]
    await harness.crash_and_restart()
    assert ada.replies == ["re: think"]
