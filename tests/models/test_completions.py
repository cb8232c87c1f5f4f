"""Chat Completions, and the dialects of the servers that speak it."""

import re

import pytest

from openclaw_service.models.completions import body
from openclaw_service.models.endpoint import Endpoint
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry, ToolCall, Usage
from tests.models.calls import CALL, QUESTION, RESULT, request
from tests.models.streams import chunk, completions

FOREIGN_CALL = Entry("assistant", "", tool_calls=(CALL,), model="anthropic/claude")


@pytest.fixture
def api():
    return "openai-completions"


def body_for(host, *entries, **fields):
    endpoint = Endpoint("acme", "openai-completions", f"https://{host}/v1", "", {})
    return body(request(*entries, **fields), endpoint)


def calling(*calls):
    return {"choices": [{"delta": {"tool_calls": calls}}]}


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning": "Hm."},
        {"reasoning": "Hm.", "reasoning_content": "Hm."},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
async def test_reasoning_is_read_once_under_any_of_its_names(ask, delta):
    outcome = await ask([{"choices": [{"delta": delta}]}, *completions("Hi")])
    assert (outcome.reasoning, outcome.text) == ("Hm.", "Hi")


async def test_a_refusal_in_words_is_the_answer(ask):
    assert (await ask([chunk(refusal="I can't."), chunk("stop")])).text == "I can't."


async def test_interleaved_calls_are_kept_apart(ask):
    outcome = await ask(
        [
            calling({"index": 0, "id": "a", "function": {"name": "one", "arguments": '{"n"'}}),
            calling({"index": 1, "id": "b", "function": {"name": "two"}}),
            calling({"index": 0, "id": "a", "function": {"name": "one", "arguments": ": 1}"}}),
            chunk("tool_calls"),
        ]
    )
    assert outcome.calls == [ToolCall("a", "one", '{"n": 1}'), ToolCall("b", "two", "{}")]


@pytest.mark.parametrize("marks", [({"index": 0, "id": "a"}, {"index": 0, "id": "b"}), ({}, {})])
async def test_whole_calls_are_kept_apart_without_useful_indexes(ask, marks):
    function = {"name": "one", "arguments": {"n": 1}}
    outcome = await ask(
        [*(calling(mark | {"function": function}) for mark in marks), chunk("stop")]
    )
    assert [call.arguments for call in outcome.calls] == ['{"n":1}', '{"n":1}']


async def test_geminis_thought_signature_goes_back_on_its_call(ask, server):
    signature = {"google": {"thought_signature": "SEALED"}}
    signed = {"id": CALL.id, "function": {"name": CALL.name}, "extra_content": signature}
    first = await ask([calling(signed), chunk("stop")])
    for _ in range(2):
        await ask(completions("Sunny"), QUESTION, first.entry, RESULT)
        assert server.body["messages"][2]["tool_calls"][0]["extra_content"] == signature


def test_gemini_is_told_that_another_models_call_has_no_signature():
    history = (QUESTION, FOREIGN_CALL, RESULT)
    assert "skip_thought" in str(body_for("generativelanguage.googleapis.com", *history))
    assert "extra_content" not in str(body_for("api.openai.com", *history))


async def test_openrouters_signed_reasoning_goes_back_whole(ask, server):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted"}
    pieces = [text | {"text": "H"}, text | {"text": "m."}, text | {"signature": "S"}]
    pieces += [sealed | {"data": "A"}, sealed | {"data": "B"}]
    first = await ask([*(chunk(reasoning_details=[p]) for p in pieces), *completions(call=CALL)])
    await ask(completions("Sunny"), QUESTION, first.entry, RESULT)
    whole = [text | {"text": "Hm.", "signature": "S"}, *pieces[3:]]
    assert server.body["messages"][2]["reasoning_details"] == whole


async def test_reasoning_that_only_the_total_shows_is_counted(ask):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    outcome = await ask([chunk("stop", content="Hi"), chunk(usage=usage)])
    assert outcome.usage == Usage(input=10, output=105, reasoning=100)


async def test_an_impossible_token_count_is_left_out(ask):
    usage = {"prompt_tokens": 2**64 - 1, "completion_tokens": 5, "total_tokens": 2**64 + 4}
    outcome = await ask([chunk("stop", content="Hi"), chunk(usage=usage)])
    assert outcome.usage == Usage(output=5)


def test_roles_alternate():
    look = Entry("user", "Look", media=(Media("a.png", "image/png"),))
    history = (
        QUESTION,
        QUESTION,
        Entry("assistant", "Wait."),
        FOREIGN_CALL,
        RESULT,
        look,
        QUESTION,
    )
    messages = body_for("x.example", *history, images={"a.png": b"pixels"})["messages"]
    assert [(message["role"], message["content"]) for message in messages[1:]] == [
        ("user", "Weather?\n\nWeather?"),
        ("assistant", "Wait."),
        ("tool", "Sunny"),
        (
            "user",
            [
                {"type": "text", "text": "Look"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,cGl4ZWxz"}},
                {"type": "text", "text": "Weather?"},
            ],
        ),
    ]
    assert messages[2]["tool_calls"][0]["id"] == CALL.id


def test_mistral_gets_its_form_of_ids_and_its_order_of_roles():
    history = (QUESTION, FOREIGN_CALL, RESULT, QUESTION)
    _, _, call, result, *rest = body_for("x.example", *history, model="mistral-large")["messages"]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"]
    assert re.fullmatch(r"[A-Za-z0-9]{9}", result["tool_call_id"])
    assert [message["role"] for message in rest] == ["assistant", "user"]


def test_deepseek_gets_reasoning_with_another_models_call():
    history = (QUESTION, FOREIGN_CALL, RESULT)
    sent = body_for("x.example", *history, model="deepseek-v4", reasoning=True)
    assert "reasoning_content" in sent["messages"][2]


@pytest.mark.parametrize(
    ("host", "fields", "expected"),
    [
        ("x.example", {}, {}),
        ("x.example", {"reasoning": True}, {"reasoning_effort": "none"}),
        ("x.example", {"thinking": "adaptive"}, {}),
        ("x.example", {"params": {"maxTokens": 9}}, {"max_tokens": 9}),
        ("api.openai.com", {"params": {"maxTokens": 9}}, {"max_completion_tokens": 9}),
        (
            "api.openai.com",
            {"thinking": "max", "params": {"temperature": 0, "cacheRetention": "long"}},
            {"reasoning_effort": "max", "prompt_cache_retention": "24h"},
        ),
        ("generativelanguage.googleapis.com", {"thinking": "xhigh"}, {"reasoning_effort": "high"}),
        (
            "openrouter.ai",
            {"thinking": "low", "model": "anthropic/claude-opus-5"},
            {"reasoning": {"effort": "low"}, "cache_control": {"type": "ephemeral"}},
        ),
    ],
)
def test_each_server_gets_the_settings_in_its_own_words(host, fields, expected):
    always = ("model", "messages", "stream", "stream_options")
    assert {k: v for k, v in body_for(host, **fields).items() if k not in always} == expected
