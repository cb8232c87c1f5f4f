"""The record of model calls and tool calls, and of what each model call was sent."""

import asyncio

from openclaw_store.agent.model import Text
from openclaw_store.agent.protocol import ModelUsed, ToolUsed
from openclaw_store.clock import MINUTE, SECOND
from openclaw_store.errors import RunError
from openclaw_store.reading import Reader
from openclaw_store.values.transcript import Usage
from tests.agent.scripts import call, config, is_summarising, photo, text_of, with_fallback

CALLS = "SELECT model, status, error, first_token_ms, duration_ms, input_tokens FROM v_model_calls"


async def read(size: int):
    return "r" * size


async def test_every_attempt_has_a_row(start):
    harness = await start(with_fallback())
    harness.model.will(200, "Hm", Usage(5), 100, RunError("overloaded", "503", retryable=True))
    harness.model.will(50, RunError("auth", "bad key sk-abcdefghijklmnopqrstuvwxyz"))
    harness.model.will(SECOND, "Hi.", SECOND, Usage(7))
    await harness.person("ada").says("hi")
    await harness.clock.advance(MINUTE)
    first, second, third = harness.sql(f"{CALLS} ORDER BY id")
    assert first == ("acme/big", "failed", "overloaded: 503", 200, 300, 5)
    assert second[3:] == (None, 50, None) and "bad key" in second[2] and "xyz" not in second[2]
    assert third == ("spare/small", "ok", None, 1000, 2000, 7)
    assert harness.sql("SELECT sum(input_tokens) FROM v_usage") == [12]


async def test_a_call_that_is_stopped_has_a_row(start):
    harness = await start(config())
    harness.model.will("Once", asyncio.Event())
    ada = harness.person("ada")
    await ada.says("hi")
    await harness.clock.advance(SECOND)
    await ada.says("/stop")
    [(*call, tokens)] = harness.sql(CALLS)
    assert call == ["acme/big", "cancelled", None, 0, 1000]
    # Or anyone could have answers for nothing, by stopping each just before its end.
    assert tokens > 0 and harness.sql("SELECT sum(input_tokens) FROM v_usage") == [tokens]


async def test_an_agent_of_your_own_reports_its_calls(start):
    class Own:
        async def run(self, turn):
            yield Text("It is ")
            yield ModelUsed("acme/big", Usage(3))
            yield ToolUsed("weather", {"city": "Oslo"}, "rain", duration_ms=40)
            yield ToolUsed("tides", error="no data")
            yield Text("raining.")
            yield ModelUsed("spare/small", Usage(4))

    harness = await start(config(), agent=Own())
    ada = harness.person("ada")
    await ada.says("hi")
    assert ada.replies == ["It is raining."]
    assert harness.sql("SELECT tool, arguments, result, error, duration_ms FROM v_tool_calls") == [
        ("weather", '{"city": "Oslo"}', "rain", None, 40),
        ("tides", "{}", None, "no data", None),
    ]
    for view in ("v_model_calls", "v_usage"):
        query = f"SELECT model, input_tokens FROM {view} ORDER BY model"
        assert harness.sql(query) == [("acme/big", 3), ("spare/small", 4)]


def as_shown(request):
    messages = [
        {
            "role": entry.role,
            "text": entry.model_text,
            "tool_calls": [call._asdict() for call in entry.tool_calls],
            "images": [media.file for media in entry.media if media.file in request.images],
        }
        for entry in request.entries
    ]
    return request.system, [tool._asdict() for tool in request.tools], messages


async def test_each_request_can_be_shown_as_it_was_whatever_was_revised_later(start, tmp_path):
    def script(request):
        if len(text_of(request)) > 20_000:
            return [RunError("context_overflow", "too long")]
        if strict and ("zugzwang" in text_of(request) or request.images):
            return [RunError("rejected", "400")]
        return ["SUMMARY" if is_summarising(request) else "ok"]

    strict = False
    settings = config({"input": ["text", "image"]}, workspace=str(tmp_path))
    harness = await start(settings, tools=[read])
    harness.model.script = script
    ada, bob = harness.person("ada"), harness.person("bob", group="team")
    for n in range(12):
        await ada.says("zugzwang" if n == 3 else "note", **(photo(harness) if n == 5 else {}))
        await bob.says("elsewhere", mentioned=True)
    strict = True
    (tmp_path / "TOOLS.md").write_text("Read sparingly.")
    harness.model.will(call("read", size=50_000))
    await ada.says("read")
    harness.model.will(call("read", size=10))
    harness.model.will()
    await ada.says("read again")
    for text in ["x" * 9000] * 4 + ["/compact the dates", "next"]:
        await ada.says(text)
        await harness.clock.advance(MINUTE)
    calls = harness.sql("SELECT id FROM v_model_calls ORDER BY id")
    shown = [*map(Reader(harness.database).prompt, calls)]
    assert {request["purpose"] for request in shown} == {"answer", "probe", "summary"}
    for stored, sent in zip(shown, harness.model.requests, strict=True):
        assert (stored["system"], stored["tools"], stored["messages"]) == as_shown(sent)
    assert "Read sparingly." in shown[-1]["system"] and all(r["complete"] for r in shown)
    distinct = {text for r in shown for text in (r["system"], str(r["tools"]))} - {"[]"}
    assert harness.sql("SELECT count(*) FROM prompts") == [len(distinct)]
