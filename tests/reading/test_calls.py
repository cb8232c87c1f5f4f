"""A call's prompt, shown later, against what the model really got."""

import pytest

from openclaw_store import NotFound, RunError, Usage
from openclaw_store.clock import DAY, MINUTE, SECOND
from tests.agent.scripts import text_of, with_fallback
from tests.agent.test_calls import as_shown

FAILURE = RunError("auth", "bad key")


def prompts(harness, reader):
    return [*map(reader.prompt, harness.sql("SELECT id FROM v_model_calls ORDER BY id"))]


def assert_as_sent(harness, reader):
    for shown, sent in zip(prompts(harness, reader), harness.model.requests, strict=True):
        assert (shown["system"], shown["tools"], shown["messages"]) == as_shown(sent)
        assert shown["complete"] and shown["model"] == sent.model.ref


async def test_through_fallbacks_resets_compaction_and_a_new_system_prompt(start, reader, tmp_path):
    settings = with_fallback()
    settings["agents"]["defaults"]["workspace"] = str(tmp_path)
    harness = await start(settings)
    harness.model.will(RunError("overloaded", "503", retryable=True))
    harness.model.will(FAILURE)
    for number, text in enumerate(["one", "/new", "two", "x" * 9000, "/compact", "3", "/compact"]):
        (tmp_path / "SOUL.md").write_text("Be brief." * number)
        await harness.person("ada").says(text)
        await harness.clock.advance(MINUTE)
    await harness.crash_and_restart(downtime_ms=DAY)
    await harness.person("ada").says("after the daily reset")
    assert len({request.system for request in harness.model.requests}) > 4
    assert "summary" in {shown["purpose"] for shown in prompts(harness, reader)}
    assert_as_sent(harness, reader)


async def test_after_messages_are_tried_again_newest_first(start, reader):
    harness = await start()
    harness.model.script = lambda request: [FAILURE]
    failed = [await harness.person("ada").says(text) for text in ("first", "second")]
    harness.model.script = lambda request: ["Done."]
    for receipt in reversed(failed):
        await harness.clock.advance(MINUTE)
        await harness.gateway.controls.retry_message(receipt.id)
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status FROM v_messages") == ["answered"] * 2
    assert_as_sent(harness, reader)


async def test_after_one_message_of_a_turn_is_tried_again(start, reader):
    harness = await start({"messages": {"inbound": {"debounceMs": SECOND}}})
    harness.model.will(FAILURE)
    await harness.person("ada").says("apples")
    pears = await harness.person("ada").says("pears")
    await harness.clock.advance(MINUTE)
    await harness.gateway.controls.retry_message(pears.id)
    await harness.clock.advance(MINUTE)
    assert [text_of(request).count("pears") for request in harness.model.requests] == [1, 1]
    assert_as_sent(harness, reader)


@pytest.mark.parametrize("mentioned", [True, False])
async def test_an_erasure_takes_their_words_from_every_prompt_and_says_so(start, reader, mentioned):
    harness = await start()
    bob = harness.person("bob", group="club")
    await bob.says("before", mentioned=True)
    await harness.person("zelda", group="club").says("my zebrafish", mentioned=mentioned)
    for text in ("after", "later", "/compact"):
        await bob.says(text, mentioned=True)
    await harness.gateway.controls.erase(sender="memory:zelda")
    shown = prompts(harness, reader)
    assert "zebrafish" not in str(shown) and "zelda" not in str(shown).lower()
    held_it = ["zebrafish" in text_of(request) for request in harness.model.requests]
    assert [not request["complete"] for request in shown] == held_it and sum(held_it) >= 2


async def test_pruning_takes_old_calls_and_the_prompts_that_only_they_used(start, reader, tmp_path):
    workspace = {"agents": {"defaults": {"workspace": str(tmp_path)}}}
    harness = await start(workspace | {"session": {"reset": {"mode": "idle", "idleMinutes": 9999}}})
    for word in ("antique", "fresh!"):
        await harness.clock.advance(3 * DAY)
        (tmp_path / "SOUL.md").write_text(word)
        await harness.person("ada").says(word)
    await harness.gateway.controls.prune(transcripts_days=1)
    with pytest.raises(NotFound, match="no model call 1"):
        reader.prompt(1)
    assert "fresh!" in reader.prompt(2)["system"] and not reader.prompt(2)["complete"]
    assert "antique" not in str(reader.prompt(2)) + str(harness.sql("SELECT text FROM prompts"))


async def test_an_agent_of_your_own_keeps_its_prompts(start, reader):
    class Own:
        async def run(self, turn):
            yield Usage(3)

    await (await start(agent=Own())).person("ada").says("hi")
    with pytest.raises(NotFound, match="agent of your own"):
        reader.prompt(1)
