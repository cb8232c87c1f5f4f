"""Model calls that fail, stall or cost too much."""

import asyncio
from itertools import pairwise

import pytest

from openclaw_store.agent.model import Reasoning, Text, Working
from openclaw_store.agent.protocol import Agent
from openclaw_store.agent.requests import MAX_IMAGES
from openclaw_store.clock import DAY, MINUTE, SECOND
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import Usage
from tests.agent.scripts import call, config, photo, png, text_of, with_fallback

SEEING = config({"input": ["text", "image"]})
PRICED = {"cost": {"input": 2, "output": 10, "cacheRead": 1, "cacheWrite": 4}}


def models_asked(harness):
    return [request.model.id for request in harness.model.requests]


def busy(after_ms=None):
    return RunError("rate_limit", "429", retryable=True, retry_after_ms=after_ms)


async def test_only_the_complete_answer_of_a_retried_call_is_delivered(start):
    harness = await start()
    harness.model.will("The total is", RunError("other", "cut off", retryable=True))
    harness.model.will(RunError("overloaded", "500", retryable=True))
    harness.model.will("The total is 12.")
    ada = harness.person("ada")
    await ada.says("sum?")
    await harness.clock.advance(2 * SECOND)
    assert ada.replies == ["The total is 12."]
    assert [[e.content for e in r.entries] for r in harness.model.requests] == [["sum?"]] * 3
    assert harness.sql("SELECT content FROM v_transcript") == ["sum?", "The total is 12."]


async def test_a_requested_wait_is_honoured(start):
    harness = await start(with_fallback())
    harness.model.will(busy(MINUTE))
    await harness.person("ada").says("hi")
    await harness.clock.advance(MINUTE - 1)
    assert models_asked(harness) == ["big"]
    await harness.clock.advance(1)
    assert models_asked(harness) == ["big", "big"]


@pytest.mark.parametrize(
    "beat",
    [busy(MINUTE + 1), RunError("auth", "401"), RunError("billing", "402"), KeyError("odd"), " "],
    ids=["long wait", "auth", "billing", "unrecognised", "empty"],
)
async def test_the_fallback_takes_over_for_the_rest_of_the_run(start, beat):
    harness = await start(with_fallback())
    harness.model.will(beat)
    harness.model.will(call("anything"))
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("two")
    assert models_asked(harness) == ["big", "small", "small", "big"]
    assert harness.sql("SELECT model FROM v_runs") == ["spare/small", "acme/big"]


async def test_when_every_model_fails_the_notice_is_about_the_first(start):
    harness = await start(with_fallback() | {"commands": {"ownerAllowFrom": ["memory:ada"]}})
    harness.model.will(RunError("auth", "bad key"))
    harness.model.script = lambda request: [busy()]
    ada = harness.person("ada")
    await ada.says("hi")
    await harness.clock.advance(MINUTE)
    assert models_asked(harness) == ["big", "small", "small", "small"]
    [notice] = ada.replies
    assert "acme" in notice and "bad key" not in notice
    assert harness.sql("SELECT error FROM v_runs") == ["acme/big: bad key; spare/small: 429"]


@pytest.mark.parametrize(
    "beats",
    [[asyncio.Event], [50 * SECOND, "", Reasoning("")] * 9],
    ids=["nothing", "empty deltas"],
)
async def test_a_stream_without_progress_is_ended_and_the_queue_moves_on(start, beats):
    harness = await start({"messages": {"queue": {"mode": "followup"}}})
    ada = harness.person("ada")
    await ada.says("old")
    for _ in range(2):
        harness.model.will(*(beat() if callable(beat) else beat for beat in beats))
    await ada.says("one")
    await ada.says("two")
    await harness.clock.advance(4 * MINUTE)
    assert ada.replies == ["re: old"]
    await harness.clock.advance(SECOND)
    _, notice, answer = ada.replies
    assert "took too long" in notice and answer.endswith("two")


async def test_a_slow_stream_that_keeps_moving_is_left_alone(start):
    harness = await start()
    pause = 2 * MINUTE - 1
    harness.model.will(pause, Reasoning("hm"), pause, Working(), pause, "Done.")
    ada = harness.person("ada")
    await ada.says("hi")
    await harness.clock.advance(6 * MINUTE)
    assert ada.replies == ["Done."]


@pytest.mark.parametrize(
    "beats",
    [[], ["<think>never closed"], ["x" * 100_000] * 11, [call("f")] * 129],
    ids=["empty", "only reasoning", "endless", "too many calls"],
)
async def test_a_useless_answer_gets_one_notice_and_the_next_message_works(start, beats):
    harness = await start()
    harness.model.script = lambda request: beats if "two" not in text_of(request) else ["two"]
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("two")
    notice, answer = ada.replies
    assert notice.startswith("⚠️") and answer.endswith("two")
    assert harness.sql("SELECT status FROM v_messages") == ["failed", "answered"]


async def test_an_empty_answer_in_a_group_is_silence(start):
    harness = await start(with_fallback())
    harness.model.will()
    await harness.person("ada", group="team").says("hi", mentioned=True)
    assert models_asked(harness) == ["big"]
    assert harness.sql("SELECT status FROM v_messages") == ["silent"]


async def test_cost_follows_the_rates_and_a_failed_call_is_paid_for_too(start):
    harness = await start(config(PRICED))
    harness.model.will(Usage(input=500_000), busy(0))
    harness.model.will("Hi.", Usage(1000, 2000, 3000, 4000, reasoning=1500))
    await harness.person("ada").says("hi")
    assert harness.sql("SELECT cost FROM v_transcript WHERE role = 'assistant'") == [0.041]
    assert harness.sql("SELECT reasoning_tokens, round(cost, 3) FROM v_usage") == [(1500, 1.041)]


async def test_the_footer_shows_the_turns_tokens_and_the_last_calls_context(start):
    harness = await start(config() | {"messages": {"responseUsage": "full"}})
    harness.model.will(call("anything"), Usage(100, 10))
    harness.model.will("Hi.", Usage(150, 20))
    ada = harness.person("ada")
    await ada.says("hi")
    assert ada.replies == ["Hi.\n\nUsage: 250 in / 30 out · acme/big · context 170/200000"]


@pytest.mark.parametrize("budget", [{"dailyUsd": 1}, {"dailyTokens": 100_000}])
async def test_a_spent_budget_stops_every_call_of_the_agent_until_the_next_day(start, budget):
    harness = await start(config(PRICED, budget=budget))
    harness.model.will(call("anything"), Usage(output=100_000))
    ada, bob = harness.person("ada"), harness.person("bob")
    await ada.says("spend it all")
    await harness.crash_and_restart()
    await bob.says("hi")
    await ada.says("/compact")
    assert len(harness.model.requests) == 1
    assert ["midnight UTC" in reply for reply in ada.replies + bob.replies] == [True] * 3
    await harness.clock.advance(DAY // 2)
    await bob.says("good morning")
    assert bob.replies[-1].endswith("good morning")


async def test_the_budget_binds_an_agent_of_your_own(start):
    class Lavish(Agent):
        async def run(self, turn):
            yield Text("Done.")
            yield Usage(output=10)

    harness = await start(config(budget={"dailyTokens": 10}), agent=Lavish())
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("two")
    assert ada.replies[0] == "Done." and "midnight UTC" in ada.replies[1]


async def test_a_dollar_budget_that_cannot_count_a_model_says_so_once(start, caplog):
    harness = await start(config(budget={"dailyUsd": 1}))
    for text in ("one", "two"):
        await harness.person("ada").says(text)
    assert caplog.text.count("dailyUsd cannot count acme/big") == 1


@pytest.mark.parametrize("kind", ["image_refused", "rejected", "other"])
async def test_a_refused_image_is_reported_once_and_never_sent_again(start, kind):
    harness = await start(SEEING)
    harness.model.script = lambda request: [
        RunError(kind, "400") if png(b"bad") in request.images.values() else "Seen."
    ]
    ada = harness.person("ada")
    await ada.says("good", **photo(harness, b"good"))
    await ada.says("bad", **photo(harness, b"bad"))
    await harness.crash_and_restart()
    await ada.says("and now?")
    assert ["image" in reply for reply in ada.replies] == [False, True, False, False]
    shown = [list(request.images.values()) for request in harness.model.requests]
    assert shown[-2:] == [[png(b"good")]] * 2
    assert "[image not shown: the provider refused it]" in text_of(harness.model.requests[-1])


async def test_each_request_begins_with_the_last_until_the_old_images_go_at_once(start):
    harness = await start(SEEING)
    ada = harness.person("ada")
    for n in range(MAX_IMAGES + 3):
        await ada.says("see", **photo(harness, bytes([n])))
        await ada.says("and?")
    requests = harness.model.requests
    breaks = [new for old, new in pairwise(requests) if new.entries[:-2] != old.entries]
    assert breaks == [requests[2 * MAX_IMAGES]]
    latest = range(MAX_IMAGES - 2, MAX_IMAGES + 3)
    assert list(requests[-1].images.values()) == [png(bytes([n])) for n in latest]


async def test_a_lost_file_becomes_a_placeholder(start):
    harness = await start(SEEING)
    ada = harness.person("ada")
    await ada.says("see", **photo(harness))
    for file in harness.gateway.files.folder.iterdir():
        file.unlink()
    await ada.says("again")
    assert "[image not shown]" in text_of(harness.model.requests[-1])
    assert ada.replies[-1] == "re: again"


async def test_a_model_without_image_input_is_sent_none(start):
    harness = await start(config({"input": ["text"]}))
    await harness.person("ada").says("see", **photo(harness))
    assert not harness.model.requests[0].images


async def test_a_model_that_yields_bare_strings_is_told_what_to_yield(start):
    class Bare:
        async def stream(self, request):
            yield "Hello."

    harness = await start(model=Bare())
    await harness.person("ada").says("hi")
    assert "cannot yield str; yield Text(...)" in harness.sql("SELECT error FROM v_runs")[0]


@pytest.mark.parametrize("text", ["<think>Hm.", "<think>Hm.</think>"])
async def test_an_answer_of_nothing_but_reasoning_goes_to_the_fallback(start, text):
    harness = await start(with_fallback())
    harness.model.will(text)
    ada = harness.person("ada")
    await ada.says("hi")
    assert (models_asked(harness), ada.replies) == (["big", "small"], ["re: hi"])


@pytest.mark.parametrize("first", [Reasoning("Hm."), '<tool_call>{"name": "f"}</tool_call>'])
async def test_without_a_fallback_a_model_that_showed_nothing_is_asked_once_more(start, first):
    harness = await start()
    harness.model.will(first)
    harness.model.will("Nine.")
    await harness.person("ada").says("when?")
    assert harness.person("ada").replies == ["Nine."]


@pytest.mark.parametrize("name", ["functions.find", "find<|channel|>commentary", " find:0"])
async def test_a_tool_is_run_though_a_template_has_left_marks_on_its_name(start, name):
    async def find():
        return "found"

    harness = await start(tools=[find])
    harness.model.will(call(name))
    await harness.person("ada").says("look")
    assert harness.model.requests[-1].entries[-1].content == "found"
