"""Summaries: after a full turn, on request, and when a provider finds the context too long."""

import sqlite3
from contextlib import closing

import pytest

from openclaw_store.agent.loop import ToolLoop
from openclaw_store.clock import MINUTE
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.values.transcript import Usage
from tests.agent.scripts import call, config, is_summarising, results_in, text_of

PROVIDER_LIMIT = 20_000


async def read(size: int):
    return "r" * size


def strict_provider(request, summary="SUMMARY"):
    """Its window is far smaller than the config says."""
    if len(text_of(request)) > PROVIDER_LIMIT:
        return [RunError("context_overflow", "context length exceeded")]
    return [summary if is_summarising(request) else "ok"]


async def chat(harness, count, size=0):
    ada = harness.person("ada")
    for n in range(count):
        await ada.says(f"note{n}." + "x" * size)
    return ada


def summarising(harness):
    return list(filter(is_summarising, harness.model.requests))


@pytest.mark.parametrize(("tokens", "compactions"), [(180_000, 0), (180_001, 1)])
async def test_a_turn_past_the_window_minus_the_reserve_is_followed_by_a_summary(
    start, tokens, compactions
):
    harness = await start(config())
    ada = await chat(harness, 3)
    harness.model.will("full", Usage(input=tokens))
    await ada.says("last")
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT compactions FROM v_sessions") == [compactions]
    assert len(ada.replies) == 4


async def test_a_summary_replaces_older_turns_for_the_model_only_and_survives_a_restart(start):
    harness = await start(config(compaction={"notifyUser": True, "model": "spare/small"}))
    ada = await chat(harness, 5, size=500)
    harness.model.will("full", Usage(input=190_000))
    harness.model.will("<think>hm</think>SUMMARY", Usage(70, 7))
    await ada.says("latest")
    await harness.clock.advance(MINUTE)
    await harness.crash_and_restart()
    await ada.says("next")
    [request] = summarising(harness)
    assert request.model.id == "small" and "verbatim" in request.system
    seen = text_of(harness.model.requests[-1])
    assert "SUMMARY" in seen and "latest" in seen and "note0." not in seen
    assert all((f"note{n}." in seen) != (f"note{n}." in text_of(request)) for n in range(5))
    assert ada.replies[-2].startswith("Compacted")
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'user'") == [7]
    query = "SELECT content, model FROM v_transcript WHERE role = 'summary'"
    assert harness.sql(query) == [("SUMMARY", "spare/small")]


async def test_compact_passes_instructions_on_and_leaves_only_the_summary(start):
    harness = await start()
    harness.model.script = strict_provider
    ada = await chat(harness, 2)
    await ada.says("/compact keep the dates")
    await ada.says("/compact")
    await ada.says("next")
    [request] = summarising(harness)
    assert "keep the dates" in text_of(request)
    assert [e.content.split("\n")[-1] for e in harness.model.requests[-1].entries] == [
        "SUMMARY",
        "next",
    ]
    assert ada.replies[2].startswith("Compacted") and "nothing to compact" in ada.replies[3]


async def test_compact_keeps_recent_turns_when_that_is_configured(start):
    harness = await start(config(compaction={"keepRecentTokens": 1500}))
    harness.model.script = strict_provider
    ada = await chat(harness, 3, size=4000)
    await ada.says("/compact")
    await ada.says("next")
    seen = text_of(harness.model.requests[-1])
    assert [f"note{n}." in seen for n in range(3)] == [False, False, True]


@pytest.mark.parametrize("beats", [[RunError("other", "400")], [" "], [100_000, "a", 100_000, "b"]])
async def test_a_failed_compact_says_so_and_changes_nothing(start, beats):
    harness = await start()
    ada = await chat(harness, 1)
    harness.model.will(*beats)
    await ada.says("/compact")
    await harness.clock.advance(3 * MINUTE)
    await ada.says("next")
    assert ada.replies[1].startswith("⚠️") and "note0." in text_of(harness.model.requests[-1])


async def test_a_history_larger_than_the_summarisers_window_goes_in_pieces(start):
    settings = config(compaction={"model": "spare/small"})
    settings["models"]["providers"]["spare"]["models"][0]["contextWindow"] = 4000
    harness = await start(settings)
    harness.model.script = lambda request: [f"part{len(summarising(harness))}", Usage(10, 1)]
    ada = await chat(harness, 8, size=3000)
    await ada.says("/compact")
    pieces = [text_of(request) for request in summarising(harness)]
    assert len(pieces) > 1 and all(len(piece) < 3 * 4000 for piece in pieces)
    assert all(f"part{n}" in piece for n, piece in enumerate(pieces[1:], 1))
    assert all(f"note{n}." in "".join(pieces) for n in range(8))
    query = "SELECT input_tokens FROM v_model_calls WHERE purpose = 'summary'"
    assert harness.sql(query) == [10] * len(pieces)


@pytest.mark.parametrize("summary", ["SUMMARY", RunError("other", "400")], ids=["works", "fails"])
async def test_an_overflow_is_answered_from_a_smaller_request(start, summary):
    harness = await start(config(systemPrompt="RULES"), tools=[read])
    harness.model.script = lambda request: strict_provider(request, summary)
    ada = harness.person("ada")
    for n in range(4):
        harness.model.will(call("read", size=4000))
        await ada.says(f"note{n}.")
    await ada.says("newest " + "x" * 4000)
    request = harness.model.requests[-1]
    assert request.system.startswith("RULES") and request.entries[-1].content.startswith("newest")
    assert len(results_in(request)) == sum(len(entry.tool_calls) for entry in request.entries)
    assert len(harness.model.requests) <= 8 + 6
    await ada.says("next")
    notices = [reply for reply in ada.replies if reply != "ok"]
    assert ada.replies.count("ok") == 6 and len(notices) == (summary != "SUMMARY")
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'user'") == [6]


async def test_one_huge_result_is_cut_further_without_losing_the_history(start):
    harness = await start(tools=[read])
    harness.model.script = strict_provider
    ada = await chat(harness, 1)
    harness.model.will(call("read", size=1_000_000))
    await ada.says("read it")
    await harness.crash_and_restart()
    await ada.says("next")
    assert ada.replies == ["ok"] * 3
    assert len(harness.model.requests) == 5 and "note0." in text_of(harness.model.requests[-1])


async def test_a_long_run_that_overflows_keeps_its_request_word_for_word(start):
    steps = iter(range(45))

    def script(request):
        answer = strict_provider(request)
        return [call("read", size=900)] if answer == ["ok"] and next(steps, None) != 44 else answer

    harness = await start(tools=[read])
    harness.model.script = script
    ada = harness.person("ada")
    await ada.says("Find order 4417")
    assert ada.replies == ["ok"] and harness.sql("SELECT compactions FROM v_sessions")[0] > 1
    asked = [text_of(r) for r in harness.model.requests if not is_summarising(r)]
    assert all(text.count("Find order 4417") == 1 for text in asked)


async def test_a_message_that_can_never_fit_fails_and_the_next_one_works(start):
    harness = await start()
    harness.model.script = strict_provider
    ada = await chat(harness, 1)
    await ada.says("x" * 100_000)
    await ada.says("next")
    _, notice, answer = ada.replies
    assert "too long" in notice and answer == "ok" and len(harness.model.requests) < 15


async def test_a_context_that_plainly_cannot_fit_is_summarised_before_the_call(start):
    harness = await start(config())
    ada = await chat(harness, 3, size=8000)
    harness.reconfigure(config({"contextWindow": 5000}))
    harness.model.script = strict_provider
    await ada.says("next")
    *summaries, request = harness.model.requests[3:]
    assert summaries and all(map(is_summarising, summaries)) and "SUMMARY" in text_of(request)


async def pad_transcript(harness, rows):
    await harness.gateway.close()
    with closing(sqlite3.connect(harness.database)) as database, database:
        columns = "session_key, session_id, created_at, role, is_error, images_refused"
        database.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < ?) "
            f"INSERT INTO transcript ({columns}, content) "
            f"SELECT {columns}, '.' FROM n, transcript WHERE role = 'assistant'",
            [rows],
        )
    await harness.start()


async def test_many_small_entries_are_summarised_before_any_falls_out_of_view(start):
    harness = await start()
    ada = await chat(harness, 1)
    await pad_transcript(harness, MAX_CONTEXT_ENTRIES - 100)
    await ada.says("next")
    await harness.clock.advance(MINUTE)
    assert "note0." in text_of(summarising(harness)[0])


async def test_the_summary_stays_in_view_however_many_entries_follow_it(start):
    harness = await start()
    ada = await chat(harness, 1)
    harness.model.will("SUMMARY")
    await ada.says("/compact")
    await pad_transcript(harness, MAX_CONTEXT_ENTRIES + 100)
    await ada.says("next")
    request = harness.model.requests[2]
    assert "SUMMARY" in request.entries[0].content and request.entries[-1].content == "next"
    assert len(request.entries) == MAX_CONTEXT_ENTRIES + 1


async def test_a_turn_reads_only_the_end_of_a_very_long_transcript(start):
    harness = await start()
    ada = await chat(harness, 1)
    await pad_transcript(harness, 100_000)
    await ada.says("next")
    assert ada.replies[-1] == "re: next"
    assert len(harness.model.requests[1].entries) <= MAX_CONTEXT_ENTRIES + 1


async def test_a_summary_that_the_budget_cuts_short_is_counted_and_not_paid_for_again(start):
    harness = await start(config(budget={"dailyTokens": 1000}))
    harness.model.script = lambda request: ["ok", Usage()]
    ada = await chat(harness, 12, size=4000)
    harness.model.script = lambda request: (
        ["SUMMARY", Usage(input=1000)] if is_summarising(request) else strict_provider(request)
    )
    await ada.says("one")
    await ada.says("two")
    assert len(summarising(harness)) == 1
    assert harness.sql("SELECT sum(input_tokens) FROM v_usage") == [1000]
    assert ["midnight UTC" in reply for reply in ada.replies[-2:]] == [True, True]


async def test_a_wrapped_agent_compacts_when_it_has_asked_to_and_says_nothing_of_it(start):
    class Wrapper:
        def run(self, turn):
            return ToolLoop(harness.model).run(turn)

    harness = await start(config({"contextWindow": 20_000}), agent=Wrapper())
    harness.model.script = lambda request: ["ok"]
    ada = harness.person("ada")
    for _ in range(6):
        await ada.says("word " * 2000)
    assert ada.replies == ["ok"] * 6
    assert harness.sql("SELECT count(*) FROM v_transcript WHERE role = 'summary'")[0]
