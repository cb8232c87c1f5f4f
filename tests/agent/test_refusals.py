"""Whatever a provider refuses, and in whatever words, the session goes on."""

from random import Random

import pytest

from openclaw_store.agent.model import Replay
from openclaw_store.agent.recovery import MAX_ACCEPTED_PROBES, MAX_PROBES
from openclaw_store.clock import MINUTE
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import Usage
from tests.agent.scripts import call, config, is_summarising, photo, png, text_of, with_fallback

BAD = "zugzwang"


async def look_up(query: str = "", found: str = "nothing"):
    return found[::-1]


def everything_in(request):
    calls = [call.arguments for entry in request.entries for call in entry.tool_calls]
    return repr([text_of(request), calls, [e.replay for e in request.entries], request.images])


def refusing(rule, kind="rejected"):
    def script(request):
        if rule(request):
            return [" " if kind == "empty" else RunError(kind, "no", retryable=kind == "other")]
        return ["SUMMARY" if is_summarising(request) else "ok"]

    return script


async def say(harness, text, **fields):
    """The replies to one message."""
    ada = harness.person("ada")
    before = len(ada.replies)
    await ada.says(text, **fields)
    await harness.clock.advance(MINUTE)
    return ada.replies[before:]


async def plant(harness, place):
    """A turn that leaves the bad word in that place."""
    beats = {
        "answer": [f"It is {BAD}."],
        "replay": ["Signed.", Replay({"signature": BAD})],
        "arguments": [call("look_up", query=BAD)],
        "result": [call("look_up"), call("look_up", found=BAD[::-1])],
        "summary": [f"They spoke of {BAD}."],
    }
    if place in beats:
        harness.model.will(*beats[place])
    text = {"message": f"what is {BAD}", "summary": "/compact"}.get(place, "this")
    await say(harness, text, **(photo(harness, BAD.encode()) if place == "image" else {}))


PLACES = ["message", "answer", "replay", "arguments", "result", "summary", "image"]
LIMITS = {
    "size": lambda request, n: len(text_of(request)) > 6000 + 1000 * n,
    "entry size": lambda request, n: max(len(e.model_text) for e in request.entries) > 2500 + n,
    "entries": lambda request, n: len(request.entries) > 8 + n,
    "images": lambda request, n: len(request.images) > n % 3,
    "parameter": lambda request, n: request.thinking == "off" or len(text_of(request)) > 9000,
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cause", [*PLACES, *LIMITS])
async def test_for_any_rule_of_refusal_the_next_message_is_answered(start, cause, seed):
    random = Random(f"{cause}{seed}")
    kind = ["rejected", "filtered", "other", "empty"][seed]
    number = random.randrange(10)
    settings = config({"input": ["text", "image"]}, thinkingDefault="low")
    harness = await start(settings, tools=[look_up])
    accepting = refusing(lambda request: False)
    strict = refusing(
        lambda r: LIMITS[cause](r, number) if cause in LIMITS else BAD in everything_in(r), kind
    )
    turns = random.randint(2, 14)
    planted, enforced = random.randrange(1, turns), random.randrange(turns + 1)
    for turn in range(turns):
        harness.model.script = strict if turn >= enforced else accepting
        if turn == planted and cause in PLACES:
            await plant(harness, cause)
        if random.random() < 0.3:
            harness.model.will(call("look_up", found="r" * random.randrange(2000)))
        fields = photo(harness, bytes([turn])) if random.random() < 0.3 else {}
        await say(harness, f"note{turn}. " + "word " * random.randrange(600), **fields)
    harness.model.script = strict
    # Until a second turn fails, these pass for an outage, or for a filter on one question.
    if kind in ("other", "empty") or (kind == "filtered" and cause in LIMITS):
        await say(harness, "hello?")
    before = len(harness.model.requests)
    assert "ok" in await say(harness, "next")
    assert len(harness.model.requests) - before < 2 * MAX_PROBES


@pytest.mark.parametrize("enforced_from_the_start", [True, False])
@pytest.mark.parametrize("place", [place for place in PLACES if place != "summary"])
async def test_only_the_offender_is_left_out_and_it_is_never_tried_again(
    start, place, enforced_from_the_start
):
    harness = await start(config({"input": ["text", "image"]}), tools=[look_up])
    strict = refusing(lambda request: BAD in everything_in(request), "filtered")
    harness.model.script = strict if enforced_from_the_start else lambda request: ["ok"]
    for n in range(16):
        await (plant(harness, place) if n == 5 else say(harness, f"note{n}."))
    harness.model.script = strict
    assert (await say(harness, "next"))[-1] == "ok"
    assert harness.sql("SELECT count(*) FROM v_model_calls WHERE purpose = 'probe'")[0] <= 16
    await harness.crash_and_restart()
    before = len(harness.model.requests)
    await say(harness, "again")
    [request] = harness.model.requests[before:]
    assert all(f"note{n}." in text_of(request) for n in range(16) if n != 5)
    assert ("Signed." in text_of(request)) == (place == "replay")
    assert ("gnihton" in text_of(request)) == (place == "result")


async def test_a_refused_message_goes_to_the_fallback_whole(start):
    harness = await start(with_fallback())
    harness.model.script = refusing(lambda r: r.model.id == "big" and BAD in text_of(r))
    assert await say(harness, BAD) == ["ok"]
    assert BAD in text_of(harness.model.requests[-1])


async def test_a_question_that_is_filtered_only_with_its_history_does_not_cost_the_history(start):
    harness = await start()
    harness.model.script = refusing(
        lambda r: "locks" in text_of(r) and "pick" in text_of(r), "filtered"
    )
    await say(harness, "I sell locks")
    [notice] = await say(harness, "how do I pick one?")
    assert notice.startswith("⚠️")
    assert await say(harness, "never mind") == ["ok"]
    assert harness.model.requests[-1].entries[0].content == "I sell locks"


async def test_a_refusal_of_every_request_costs_one_probe_and_no_history(start):
    harness = await start()
    await say(harness, "note")
    harness.model.script = refusing(lambda request: True)
    [notice] = await say(harness, "one")
    assert notice.startswith("⚠️") and len(harness.model.requests) == 3
    harness.model.script = refusing(lambda request: False)
    await say(harness, "two")
    assert [e.content for e in harness.model.requests[-1].entries[::2]] == ["note", "one"]


async def test_a_passing_refusal_and_a_long_outage_cost_no_history(start):
    harness = await start()
    await say(harness, "note")
    harness.model.script = refusing(lambda request: True, "other")
    for text in ("one", "two"):
        await say(harness, text)
    harness.model.script = refusing(lambda request: False)
    harness.model.will(RunError("rejected", "400"))
    assert await say(harness, "three") == ["ok"]
    contents = [entry.content for entry in harness.model.requests[-1].entries]
    assert contents == ["note", "re: note", "one", "two", "three"]


async def test_a_window_that_was_found_by_trial_is_not_run_into_again(start):
    harness = await start()
    harness.model.script = refusing(lambda request: len(text_of(request)) > 20_000)
    for _ in range(30):
        assert await say(harness, "word " * 600) == ["ok"]
    assert harness.sql("SELECT count(DISTINCT run_id) FROM v_model_calls WHERE error > ''") == [1]


async def test_a_server_that_takes_one_image_is_shown_the_newest(start):
    harness = await start(config({"input": ["text", "image"]}))
    harness.model.script = refusing(lambda request: len(request.images) > 1, "image_refused")
    for mark in (b"old", b"new"):
        await say(harness, "see", **photo(harness, mark))
    assert list(harness.model.requests[-1].images.values()) == [png(b"new")]


def with_windows(primary, fallback):
    settings = with_fallback()
    for provider, window in (("acme", primary), ("spare", fallback)):
        settings["models"]["providers"][provider]["models"][0]["contextWindow"] = window
    return settings


@pytest.mark.parametrize("configured", [4000, 100_000])
async def test_a_message_above_the_window_goes_to_a_larger_fallback_with_the_history(
    start, configured
):
    harness = await start(with_windows(configured, 200_000))
    harness.model.script = refusing(
        lambda r: r.model.id == "big" and len(text_of(r)) > 16_000, "context_overflow"
    )
    await say(harness, "note")
    assert await say(harness, "word " * 8000) == ["ok"]
    [request] = [r for r in harness.model.requests if r.model.id == "small"]
    assert request.entries[0].content == "note"


@pytest.mark.parametrize("configured", [4000, 200_000])
async def test_a_smaller_fallback_gets_what_fits_and_the_primary_keeps_the_rest(start, configured):
    harness = await start(with_windows(200_000, configured))
    harness.model.script = answering = refusing(
        lambda r: r.model.id == "small" and len(text_of(r)) > 16_000, "context_overflow"
    )
    for n in range(30):
        await say(harness, f"note{n}." + "word " * 600)
    harness.model.script = lambda r: (
        [RunError("billing", "")] if r.model.id == "big" else answering(r)
    )
    for _ in range(2):
        assert await say(harness, "next") == ["ok"]
        assert "note29." in text_of(harness.model.requests[-1])
    overflows = harness.sql("SELECT count(*) FROM v_model_calls WHERE error LIKE 'context%'")
    assert bool(overflows[0]) == (configured > 4000)
    harness.model.script = answering
    await say(harness, "last")
    assert "note0." in text_of(harness.model.requests[-1])


async def test_a_model_that_must_think_can_compact(start):
    harness = await start(config({"reasoning": True}, thinkingDefault="high"))
    harness.model.script = refusing(lambda request: request.thinking == "off")
    await say(harness, "note")
    [notice] = await say(harness, "/compact")
    assert notice.startswith("Compacted")


@pytest.mark.parametrize("kind", ["other", "overloaded", "auth", "model_not_found", "empty"])
async def test_a_limit_on_size_under_any_status_costs_no_turn(start, kind):
    harness = await start()
    harness.model.script = refusing(lambda request: len(text_of(request)) > 20_000, kind)
    for _ in range(10):
        assert await say(harness, "word " * 600) == ["ok"]


async def test_a_server_that_fails_now_and_then_is_not_taken_to_refuse_an_entry(start):
    harness = await start()
    await say(harness, "note " * 2000)
    fails = iter([True, False, True, True, False])
    harness.model.script = refusing(lambda request: next(fails, False), "overloaded")
    assert await say(harness, "next") == ["ok"]
    await say(harness, "last")
    assert "not shown" not in text_of(harness.model.requests[-1])


async def test_a_history_full_of_offenders_costs_few_billed_probes(start):
    harness = await start()
    for n in range(64):
        await say(harness, BAD if n % 8 == 0 else "note")
    harness.model.script = refusing(lambda request: BAD in text_of(request))
    await say(harness, "next")
    billed = "SELECT count(*) FROM v_model_calls WHERE purpose = 'probe' AND status = 'ok'"
    assert harness.sql(billed)[0] <= MAX_ACCEPTED_PROBES + 1
    assert (await say(harness, "again"))[-1] == "ok"


async def test_a_budget_that_runs_out_before_a_summary_costs_no_history(start):
    harness = await start(config(budget={"dailyTokens": 1000}))
    await say(harness, "note")
    harness.model.will(Usage(2000), RunError("context_overflow", "too long"))
    [notice] = await say(harness, "next")
    assert "midnight" in notice
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'summary'") == [0]


async def test_an_answer_that_breaks_off_is_not_taken_for_a_limit_on_size(start):
    harness = await start(config())
    await say(harness, "note " * 2000)
    harness.model.will("A long beginning", RunError("other", "raise maxTokens"))
    [notice] = await say(harness, "next")
    assert notice.startswith("⚠️") and len(harness.model.requests) == 2
