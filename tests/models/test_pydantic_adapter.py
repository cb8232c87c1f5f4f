"""Models reached through pydantic-ai, here by its own clients for OpenAI and Anthropic."""

import json

import pytest

from openclaw_service.models import Providers, endpoint
from openclaw_store import CutOff, Entry, Media
from tests.models.calls import CALL, KEY, QUESTION, RESULT, WEATHER, config_of, outcome_of, request
from tests.models.server import Refusal

NAMES = {"openai-completions": "openai-chat", "anthropic-messages": "anthropic"}


@pytest.fixture(params=NAMES)
def api(request):
    return request.param


@pytest.fixture
async def providers(api, server):
    settings = {"api": "pydantic-ai", "baseUrl": server.url, "apiKey": KEY}
    return Providers(config_of(**{NAMES[api]: settings}))


@pytest.fixture
def ask(ask, api):
    return lambda reply, *entries, **fields: ask(reply, *entries, provider=NAMES[api], **fields)


async def test_a_conversation_with_a_tool_and_a_picture(ask, stream, server):
    look = Entry("user", "Look", media=(Media("a.png", "image/png"),))
    fields = {"tools": [WEATHER], "images": {"a.png": b"pixels"}, "params": {"maxTokens": 900}}
    first = await ask(stream("Wait.", thought="Hm.", call=CALL), look, **fields)
    assert (first.text, first.reasoning) == ("Wait.", "Hm.")
    assert first.calls == [CALL._replace(arguments='{"city":"Seoul"}')]
    assert (first.usage.tokens, first.usage.cache_read, first.usage.output) == (120, 60, 20)
    second = await ask(stream("Rain"), look, first.entry, RESULT, QUESTION, **fields)
    assert (second.text, second.error) == ("Rain", None)
    sent = json.dumps(server.body)
    for part in ("Be brief.", "cGl4ZWxz", "Hm.", "Seoul", "Sunny", "The weather.", "900"):
        assert part in sent
    assert KEY in str(server.asked[-1].headers)


async def test_a_cut_off_answer_is_said_to_be(ask, stream):
    assert (await ask(stream("Once", ending="length"))).events[-1] == CutOff()


@pytest.mark.parametrize("api", ["anthropic-messages"])
async def test_a_stream_that_just_stops_is_a_failure(ask, stream):
    assert (await ask(stream("Once", ending=None))).error.retryable


async def test_a_failure_is_classified_and_not_retried(ask, server):
    refusal = Refusal(429, {"error": {"message": f"Slow down, {KEY}"}}, {"Retry-After": "9"})
    failure = (await ask(refusal)).error
    assert (failure.kind, failure.retry_after_ms, len(server.asked)) == ("rate_limit", 9000, 1)
    assert KEY not in failure.detail


@pytest.mark.parametrize(("is_installed", "cure"), [(True, "acme"), (False, "`pydantic-ai` extra")])
async def test_a_provider_that_cannot_be_set_up_says_why(monkeypatch, is_installed, cure):
    monkeypatch.setattr(endpoint, "find_spec", lambda name: is_installed)
    providers = Providers(config_of(acme={"api": "pydantic-ai"}))
    failure = (await outcome_of(providers, request())).error
    assert (failure.kind, cure in failure.detail) == ("model_not_found", True)
