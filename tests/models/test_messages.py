import pytest

from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.messages import body, headers
from openclaw_store.values.transcript import Entry
from tests.models.calls import CALL, QUESTION, RESULT, request
from tests.models.streams import block, message_event, messages

PROXY = Endpoint("acme", "anthropic-messages", "https://x.example", "", {})
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.fixture
def api():
    return "anthropic-messages"


async def test_the_version_is_sent(ask, server):
    await ask(messages("Hi"))
    assert server.asked[0].headers["anthropic-version"] == "2023-06-01"


async def test_thinking_goes_back_unchanged_and_in_its_place(ask, server):
    start, *rest = messages("Wait.", thought="Hm.", call=CALL)
    redacted = {"type": "redacted_thinking", "data": "OPAQUE"}
    unsigned = {"type": "thinking", "thinking": "Lost", "signature": ""}
    first = await ask([start, *block(8, redacted), *block(9, unsigned), *rest])
    await ask(messages("Sunny"), QUESTION, first.entry, RESULT)
    assert server.body["messages"][1]["content"] == [
        redacted,
        {"type": "thinking", "thinking": "Hm.", "signature": "SEALED"},
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": CALL.id, "name": CALL.name, "input": {"city": "Seoul"}},
    ]


async def test_a_call_with_no_arguments_has_an_empty_object(ask):
    assert (await ask(messages(call=CALL._replace(arguments="")))).calls[0].arguments == "{}"


async def test_a_window_that_fills_up_inside_a_call_is_an_overflow(ask):
    delta = {"stop_reason": "model_context_window_exceeded"}
    end = message_event("message_delta", delta=delta, usage={"output_tokens": 1})
    assert (await ask([*messages(call=CALL, ending=None), end])).error.kind == "context_overflow"


def test_results_and_the_words_after_them_are_one_message():
    calls = Entry("assistant", "", tool_calls=(CALL, CALL._replace(id="b")))
    sent = body(request(QUESTION, calls, RESULT, RESULT._replace(call_id="b"), QUESTION), PROXY)
    assert [[part["type"] for part in message["content"]] for message in sent["messages"]] == [
        ["text"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result", "text"],
    ]


@pytest.mark.parametrize(
    ("retention", "marker"),
    [
        ("short", {"type": "ephemeral"}),
        ("long", {"type": "ephemeral", "ttl": "1h"}),
        ("none", None),
    ],
)
def test_the_system_prompt_and_the_conversation_are_cached(retention, marker):
    history = (*[QUESTION, Entry("assistant", "Sunny")] * 2, QUESTION)
    sent = body(request(*history, params={"cacheRetention": retention}), PROXY)
    blocks = [*sent["system"], *(message["content"][0] for message in sent["messages"])]
    markers = [part.get("cache_control") for part in blocks]
    assert markers == [marker, None, None, marker, None, marker]


@pytest.mark.parametrize(
    ("model", "level", "thinking", "effort", "samples"),
    [
        ("claude-sonnet-5-6", "medium", ADAPTIVE, "medium", False),
        ("claude-sonnet-5-6", "adaptive", ADAPTIVE, None, False),
        ("claude-sonnet-5-6", "off", ADAPTIVE, "low", False),
        ("claude-sonnet-5", "off", {"type": "disabled"}, None, False),
        ("claude-fable-5-1", "off", ADAPTIVE, "low", False),
        ("claude-opus-4-6", "xhigh", ADAPTIVE, "high", False),
        ("claude-opus-4-6", "off", {"type": "disabled"}, None, True),
        ("claude-haiku-4-5", "low", {"type": "enabled", "budget_tokens": 2048}, None, False),
        ("claude-haiku-4-5", "max", {"type": "enabled", "budget_tokens": 2976}, None, False),
        ("claude-sonnet-4-20250514", "off", None, None, True),
    ],
)
def test_each_generation_gets_the_thinking_that_it_takes(model, level, thinking, effort, samples):
    params = {"temperature": 0, "maxTokens": 4000}
    sent = body(request(model=model, thinking=level, reasoning=True, params=params), PROXY)
    assert sent.get("thinking") == thinking
    assert sent.get("output_config", {}).get("effort") == effort
    assert ("temperature" in sent) == samples


async def test_a_budget_is_not_switched_on_inside_another_models_tool_loop(ask):
    own = (await ask(messages(thought="Hm.", call=CALL))).entry
    foreign = own._replace(model="openai/gpt")
    assert "thinking" in body(
        request(QUESTION, own, RESULT, foreign, RESULT, thinking="low"), PROXY
    )
    assert "thinking" not in body(request(QUESTION, foreign, RESULT, thinking="low"), PROXY)


def test_anthropic_itself_is_asked_to_drop_thinking_that_no_longer_fits():
    own = {"anthropic-beta": "mine"}
    direct = Endpoint("anthropic", "anthropic-messages", "https://api.anthropic.com", "", own)
    sent = body(request(model="claude-opus-5-5", thinking="high"), direct)
    assert sent["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert headers(direct)["anthropic-beta"] == "mine,thinking-binding-controls-2026-08-01"
