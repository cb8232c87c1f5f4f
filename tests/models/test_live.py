"""A conversation with a real server that speaks all three protocols, such as llama.cpp.

LIVE_MODEL_URL=http://127.0.0.1:8080/v1 pytest -m live tests/models
"""

import os

import pytest

from openclaw_service.models import Providers
from openclaw_store.agent.model import Text
from openclaw_store.values.transcript import Entry
from tests.models.calls import CALL, QUESTION, RESULT, WEATHER, config_of, outcome_of, request

URL = os.environ.get("LIVE_MODEL_URL")

pytestmark = [pytest.mark.live, pytest.mark.skipif(not URL, reason="LIVE_MODEL_URL is not set")]


@pytest.fixture
async def ask(api):
    providers = Providers(config_of(acme={"api": api, "baseUrl": URL}))
    settings = {
        "model": os.environ.get("LIVE_MODEL_ID", "default"),
        "params": {"temperature": 0, "maxTokens": 24},
    }
    yield lambda *entries, **fields: outcome_of(providers, request(*entries, **settings, **fields))
    await providers.close()


async def test_a_streamed_conversation(ask):
    question = Entry("user", "What is the capital of France?")
    first = await ask(question)
    assert first.error is None
    assert "Paris" in first.text
    assert len(first.all(Text)) > 1
    second = await ask(question, first.entry, Entry("user", "And of Italy?"))
    assert second.error is None
    assert "Rome" in second.text
    assert second.usage.tokens > first.usage.tokens > first.usage.output > 0


async def test_a_history_with_another_models_tool_call_is_accepted(ask):
    calling = Entry("assistant", "", tool_calls=(CALL,), model="another/model")
    outcome = await ask(QUESTION, calling, RESULT, tools=[WEATHER])
    assert outcome.error is None
    assert outcome.text or outcome.calls


async def test_a_prompt_that_is_too_long_is_an_overflow(ask):
    outcome = await ask(Entry("user", "one two " * 150_000))
    assert outcome.error.kind == "context_overflow"
