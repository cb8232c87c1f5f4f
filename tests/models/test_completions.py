"""Chat Completions, and the dialects of the servers that speak it."""

import json
import re

import pytest

from openclaw_service.models.completions import body
from openclaw_service.models.endpoint import Endpoint
from openclaw_store import CutOff
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry, ToolCall, Usage
from tests.models.calls import CALL, QUESTION, RESULT, request
from tests.models.streams import DONE, chunk, completions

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


def part(index=None, id=None, name=None, arguments=None):
    return calling({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})


ONE, TWO = ("one", {"n": 1}), ("two", {"n": 2})
ODD_DELTAS = {
    "an id that changes": ([(0, "a", "one", '{"n"'), (0, "b", None, ": 1}")], [ONE]),
    "and the name each time": ([(0, "a", "one", '{"n"'), (0, "b", "one", ": 1}")], [ONE]),
    "empty ids and names": ([(0, "a", "one", ""), (0, "", "", '{"n": 1}')], [ONE]),
    "no index later": ([(0, "a", "one", '{"n"'), (None, None, None, ": 1}")], [ONE]),
    "an index that grows": ([(0, "a", "one", '{"n"'), (1, None, None, ": 1}")], [ONE]),
    "the name last": ([(0, "a", None, '{"n": 1}'), (0, None, "one")], [ONE]),
    "the name in pieces": ([(0, "a", "o"), (0, None, "ne"), (0, None, None, '{"n": 1}')], [ONE]),
    "braces first": (
        [(0, "a", "one", "{}"), (0, None, None, '{"n"'), (0, None, None, ":1}")],
        [ONE],
    ),
    "all so far": ([(0, "a", "one", '{"n"'), (0, "a", "one", '{"n": 1}')], [ONE]),
    "all again at the end": ([(0, "a", "one", '{"n": 1}')] * 2, [ONE]),
    "one call at two indexes": ([(at, "a", "one", '{"n": 1}') for at in (0, 1)], [ONE]),
    "one id for all": ([(0, "a", "one", '{"n": 1}'), (1, "a", "two", '{"n": 2}')], [ONE, TWO]),
    "one index and no ids": (
        [(0, None, "one", '{"n":1}'), (0, None, "two", '{"n":2}')],
        [ONE, TWO],
    ),
    "a head at the wrong index": (
        [(0, "a", "one", '{"n": 1}'), (0, "b", "two"), (1, None, None, '{"n": 2}')],
        [ONE, TWO],
    ),
    "one tool twice, at one index": (
        [(0, "a", "one", '{"n": 1}'), (0, "b", "one"), (0, None, None, '{"n": 2}')],
        [ONE, ("one", {"n": 2})],
    ),
    "braces in a string": (
        [(0, None, "one", '{"n": "{a}'), (0, None, "one", '{b}"}')],
        [("one", {"n": "{a}{b}"})],
    ),
}


@pytest.mark.parametrize(("pieces", "calls"), ODD_DELTAS.values(), ids=ODD_DELTAS)
async def test_odd_deltas_give_the_calls_that_were_meant(ask, pieces, calls):
    outcome = await ask([*(part(*piece) for piece in pieces), chunk("stop")])
    assert [(call.name, json.loads(call.arguments)) for call in outcome.calls] == calls


@pytest.mark.parametrize("end", [DONE, {"choices": [], "usage": {"completion_tokens": 9}}])
async def test_a_stream_that_is_done_needs_no_finish_reason(ask, end):
    outcome = await ask([chunk(content="Hi"), part(0, "a", "one", "{}"), end])
    assert (outcome.text, len(outcome.calls), outcome.error) == ("Hi", 1, None)


async def test_half_a_call_is_not_whole_because_the_stream_is_done(ask):
    outcome = await ask([part(0, "a", "one", '{"n'), DONE])
    assert (outcome.calls, outcome.error.retryable) == ([], True)


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "model_length", "model_context_window_exceeded"])
async def test_a_cut_is_known_by_other_names(ask, reason):
    outcome = await ask([chunk(content="Once"), {"choices": [{"finish_reason": reason}]}])
    assert outcome.events[-1] == CutOff()


async def test_empty_reasoning_goes_back_too(ask, server):
    first = await ask([chunk(reasoning_content=""), *completions(call=CALL)])
    await ask(completions("Sunny"), QUESTION, first.entry, RESULT)
    assert server.body["messages"][2]["reasoning_content"] == ""


COUNTS = {"prompt_tokens": 100, "completion_tokens": 20}
STOP = {"finish_reason": "stop"}


@pytest.mark.parametrize(
    ("event", "usage"),
    [
        ({"choices": [STOP | {"usage": COUNTS}]}, Usage(100, 20)),
        ({"choices": [STOP], "x_groq": {"usage": COUNTS}}, Usage(100, 20)),
        ({"usage": {"input_tokens": 100, "output_tokens": 20}}, Usage(100, 20)),
        ({"usage": COUNTS | {"prompt_cache_hit_tokens": 60}}, Usage(40, 20, 60)),
        ({"usage": COUNTS | {"cached_tokens": 60}}, Usage(40, 20, 60)),
        ({"usage": COUNTS | {"cache_creation_input_tokens": 900}}, Usage(100, 20, 0, 900)),
        ({"usage": COUNTS | {"cost": 0.25}}, Usage(100, 20, cost=0.25)),
        ({"usage": COUNTS | {"cost": {"total_cost": 0.25}}}, Usage(100, 20, cost=0.25)),
        ({"usage": COUNTS | {"cost_in_usd_ticks": 2_500_000_000}}, Usage(100, 20, cost=0.25)),
        ({"usage": COUNTS | {"cost": -1}}, Usage(100, 20)),
        (
            {
                "usage": COUNTS
                | {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
            },
            Usage(100, 20, cost=5.25),
        ),
    ],
)
async def test_usage_and_cost_are_found_where_each_server_puts_them(ask, event, usage):
    zeros = {"usage": {"prompt_tokens": 0}}
    assert (await ask([chunk("stop", content="Hi"), event, zeros])).usage == usage


@pytest.mark.parametrize(("level", "switch"), [("off", "disabled"), ("high", "enabled")])
def test_a_provider_whose_thinking_has_a_switch_gets_no_effort(level, switch):
    endpoint = Endpoint("deepseek", "openai-completions", "https://api.deepseek.com", "", {})
    sent = body(request(reasoning=True, thinking=level), endpoint)
    assert (sent["thinking"], "reasoning_effort" in sent) == ({"type": switch}, False)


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


def said(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


@pytest.mark.parametrize(
    "reply",
    [
        [b"data: null\n\n", b"data: ping\n\n", said("stop", content="Sunny")],
        [{"success": True, "data": said("stop", content="Sunny")}],
        [said(content=[{"type": "thinking", "thinking": "Hm."}]), said("stop", content="Sunny")],
        [said("stop", content="Sunny", tool_calls=[{"id": "", "function": {"name": ""}}])],
        [said("stop", content="Sunny", reasoning={"effort": "low"})],
        [{"choices": [said("stop", content="")["choices"][0] | {"message": {"content": "Sunny"}}]}],
    ],
    ids=["keep-alives", "envelope", "thinking part", "empty call", "odd reasoning", "both forms"],
)
async def test_odd_events_do_not_cost_the_answer(ask, reply):
    outcome = await ask(reply)
    assert (outcome.text, outcome.calls, outcome.error) == ("Sunny", [], None)


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        ({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}, "billing"),
        ({"code": "Throttling", "message": "Too many tokens, please wait"}, "rate_limit"),
        ({"message": "upstream died"}, "other"),
    ],
)
async def test_an_error_in_a_form_of_its_own_does_not_pass_for_the_end(ask, last, kind):
    outcome = await ask([said(content="Sun"), last, b"data: [DONE]\n\n"])
    assert (outcome.error.kind, outcome.error.retryable) == (kind, kind != "billing")


async def test_the_word_null_is_no_finish_reason(ask):
    assert (await ask([said("null", content="Sun")])).error.retryable


async def test_a_call_in_the_protocols_first_form_is_run(ask):
    pieces = [{"name": "weather", "arguments": '{"city"'}, {"arguments": ': "Seoul"}'}]
    outcome = await ask([*(said(function_call=piece) for piece in pieces), said("function_call")])
    assert outcome.calls == [CALL._replace(id="")]


@pytest.mark.parametrize("written", [json.dumps(CALL.arguments), f"```json\n{CALL.arguments}\n```"])
async def test_wrapped_arguments_and_a_numeric_id_are_taken(ask, written):
    piece = {"id": 7, "function": {"name": "weather", "arguments": written}}
    assert (await ask([said("stop", tool_calls=[piece])])).calls == [CALL._replace(id="7")]


async def test_a_token_of_digits_may_come_as_a_number(ask):
    assert (await ask([said(content=1), said("stop", content=0)])).text == "10"


async def test_a_proxys_stop_does_not_hide_that_the_answer_was_cut(ask):
    end = {"choices": [{"finish_reason": "stop", "native_finish_reason": "MAX_TOKENS"}]}
    assert (await ask([said(content="Sun"), end])).all(CutOff)


async def test_a_prompt_that_is_counted_only_at_the_start_is_not_free(ask):
    first, last = ({"usage": {name: 50}} for name in ("prompt_tokens", "completion_tokens"))
    assert (await ask([first, said("stop", content="Sun"), last])).usage == Usage(50, 50)
