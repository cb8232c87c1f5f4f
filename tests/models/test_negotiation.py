"""A server that refuses some form of a request is asked in another, whatever its words."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from openclaw_service.models import Providers
from openclaw_service.models.negotiation import REMEMBERED_FOR
from openclaw_service.models.schemas import plain_schema
from openclaw_store import Clock, Entry
from tests.models.calls import CALL, QUESTION, RESULT, WEATHER, config_of, outcome_of, request
from tests.models.server import Refusal
from tests.models.streams import completions

PARAMS = {"temperature": 0, "topK": 5, "seed": 1, "maxTokens": 9000, "parallelToolCalls": False}
TOOL = WEATHER._replace(parameters={"type": "object", "properties": {"at": {"format": "uri"}}})
CALLING = Entry("assistant", "", tool_calls=(CALL,), model="acme/m", replay={"reasoning": "Hm."})
HISTORY = (QUESTION, CALLING, RESULT, QUESTION)
FULL = {"params": PARAMS, "tools": [TOOL], "thinking": "high"}
SILENT = Refusal(400, "")


def roles(body):
    return " ".join(message["role"] for message in body["messages"])


RULES = {
    **{
        name: lambda body, name=name: name in body
        for name in ("temperature", "top_k", "seed", "stream_options", "reasoning_effort", "tools")
    },
    "the old name": lambda body: "max_tokens" in body,
    "a high limit": lambda body: (
        body.get("max_tokens", body.get("max_completion_tokens", 0)) > 8192
    ),
    "streaming": lambda body: body["stream"],
    "the system role": lambda body: "system" in roles(body),
    "a user after a tool": lambda body: "tool user" in roles(body),
    "null content": lambda body: any(m["content"] is None for m in body["messages"]),
    "a schema's keyword": lambda body: '"format"' in json.dumps(body),
    "reasoning sent back": lambda body: any("reasoning" in m for m in body["messages"]),
}


class SteppedClock(Clock):
    time = 0

    def elapsed(self):
        return self.time


@pytest.fixture
def api():
    return "openai-completions"


@pytest.fixture
def clock():
    return SteppedClock()


@pytest.fixture
async def providers(api, server, clock):
    providers = Providers(config_of(acme={"api": api, "baseUrl": server.url}), clock)
    yield providers
    await providers.close()


@pytest.fixture
def calls_for(providers, server, stream):
    async def calls_for(refuses, *entries, refusal=SILENT, answered=True, **fields):
        """How many calls a request takes."""
        server.asked.clear()
        server.rule = lambda body: refusal if refuses(body) else stream("Sunny")
        outcome = await outcome_of(providers, request(*entries, **fields))
        assert (outcome.text == "Sunny") == answered, outcome.error
        return len(server.asked)

    return calls_for


@settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(list(RULES)), min_size=2, max_size=4, unique=True))
async def test_any_rules_are_met_and_soon_cost_no_call(calls_for, clock, names):
    clock.time += REMEMBERED_FOR

    def refuses(body):
        return any(RULES[name](body) for name in names)

    counts = [await calls_for(refuses, *HISTORY, **FULL) for _ in range(len(names) + 1)]
    assert max(counts) <= 18
    assert counts[-1] == 1


@pytest.mark.parametrize("rule", RULES)
async def test_only_what_was_refused_stays_changed(calls_for, server, rule):
    await calls_for(RULES[rule], *HISTORY, **FULL)
    assert await calls_for(RULES[rule], *HISTORY, **FULL) == 1
    kept = {name for name, refuses in RULES.items() if refuses(server.body)}
    goes_too = {
        "streaming": "stream_options",
        "tools": "a schema's keyword",
        "a high limit": "the old name",
    }
    assert kept == RULES.keys() - {rule, goes_too.get(rule)}


@pytest.mark.parametrize(
    ("rule", "status", "words"),
    [
        ("temperature", 400, "Unsupported value: 'temperature' does not support 0"),
        ("stream_options", 422, "{'loc': ['body', 'stream_options'], 'msg': 'Extra inputs'}"),
        ("the old name", 400, "'max_tokens' is not supported. Use 'max_completion_tokens'"),
        ("a high limit", 400, "The maximum context length is 9000 tokens"),
        ("reasoning_effort", 400, "thinking is not supported"),
        ("streaming", 400, "Your organization must be verified to stream this model"),
        ("the system role", 500, "System role not supported"),
        ("tools", 400, "library/gemma3 does not support tools"),
        ("tools", 404, "No endpoints found that support tool use."),
    ],
)
async def test_an_errors_words_are_a_short_cut(calls_for, caplog, rule, status, words):
    refusal = Refusal(status, {"error": {"message": words}})
    calls = 2 if status in (400, 422) else 3
    assert await calls_for(RULES[rule], *HISTORY, refusal=refusal, **FULL) == calls
    assert f"{words}; so acme/m is now asked" in caplog.text


async def test_reasoning_is_made_up_for_a_server_that_insists_on_it(calls_for):
    def refuses(body):
        return any("tool_calls" in m and "reasoning_content" not in m for m in body["messages"])

    await calls_for(refuses, *HISTORY)
    assert await calls_for(refuses, *HISTORY) == 1


@pytest.mark.parametrize("api", ["openai-responses", "anthropic-messages"])
@pytest.mark.parametrize(
    "refused", ["9000", "cache_control", '"format"', "effort", "budget_tokens"]
)
async def test_the_other_protocols_are_adjusted_too(calls_for, refused):
    for _ in range(2):
        calls = await calls_for(lambda body: refused in json.dumps(body), **FULL)
    assert calls == 1


async def test_what_is_learned_holds_for_one_model_and_one_value_for_a_while(
    calls_for, server, clock
):
    def refuses(body):
        return body.get("reasoning_effort") == "none"

    await calls_for(refuses, reasoning=True)
    await calls_for(refuses, reasoning=True, thinking="high")
    assert server.body["reasoning_effort"] == "high"
    assert await calls_for(refuses, reasoning=True, model="another") > 1
    assert await calls_for(refuses, reasoning=True) == 1
    clock.time += REMEMBERED_FOR
    assert await calls_for(refuses, reasoning=True) > 1


@pytest.mark.parametrize("refusal", [SILENT, Refusal(500, "the temperature of a GPU is too high")])
async def test_a_passing_refusal_teaches_nothing(calls_for, server, refusal):
    await calls_for(lambda body: len(server.asked) == 1, *HISTORY, refusal=refusal, **FULL)
    await calls_for(lambda body: False, *HISTORY, **FULL)
    assert server.body.keys() >= {"temperature", "stream_options"}


async def test_a_refusal_that_nothing_cures_is_probed_once(calls_for):
    assert await calls_for(lambda body: True, answered=False) <= 5
    assert await calls_for(lambda body: True, answered=False) == 1


async def test_tools_are_not_blamed_for_a_long_conversation(calls_for):
    long = Entry("user", "word " * 1000)
    await calls_for(RULES["tools"], long, tools=[TOOL], answered=False)


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", ())]


def tools(count):
    return [*(WEATHER._replace(name=f"crm__t{n}") for n in range(count - 1)), WEATHER]


@pytest.mark.parametrize(
    ("count", "words", "kept"),
    [(3, "", 2), (40, "", 35), (40, "Invalid function 'crm__t1'", 39), (40, "at tools[1].x", 39)],
)
async def test_one_refused_tool_does_not_cost_the_others(calls_for, server, count, words, kept):
    asking = {"refusal": Refusal(400, words), "tools": tools(count)}
    assert await calls_for(lambda body: "crm__t1" in offered(body), **asking) < 18
    assert await calls_for(lambda body: "crm__t1" in offered(body), **asking) == 1
    assert len(offered(server.body)) == kept


@pytest.mark.parametrize(
    ("status", "most", "kept"), [(400, 128, 128), (400, 99, 75), (413, 40, 19)]
)
async def test_too_long_a_list_of_tools_is_shortened(calls_for, server, status, most, kept):
    for _ in range(2):
        asking = {"refusal": Refusal(status, ""), "tools": tools(150)}
        calls = await calls_for(lambda body: len(offered(body)) > most, **asking)
    assert calls == 1 and len(offered(server.body)) == kept and "weather" in offered(server.body)


async def test_a_model_that_knows_no_tools_is_told_the_results_as_text(calls_for, server):
    def refuses(body):
        return "tools" in body or "tool" in roles(body)

    await calls_for(refuses, *HISTORY, tools=[TOOL], answered=False)
    await calls_for(refuses, tools=[TOOL])  # as the agent's probe does
    await calls_for(refuses, *HISTORY, tools=[TOOL])
    assert roles(server.body) == "system user assistant user"
    assert "Sunny" in server.body["messages"][-1]["content"]


async def test_one_refused_result_does_not_cost_everyone_the_tools(calls_for):
    await calls_for(lambda body: "tool" in roles(body), *HISTORY, tools=[TOOL], answered=False)


async def test_a_call_that_no_model_made_gets_a_stand_in_signature_behind_a_proxy(calls_for):
    def refuses(body):
        return "thought_signature" not in json.dumps(body)

    approved = Entry("assistant", "", tool_calls=(CALL,))
    refusal = Refusal(400, "Function call is missing a thought_signature in functionCall parts")
    assert await calls_for(refuses, QUESTION, approved, RESULT, refusal=refusal) == 2


async def test_a_parameter_that_is_refused_with_server_errors_is_found_in_the_next_turn(calls_for):
    asking = {"refusal": Refusal(500, "Internal Server Error"), **FULL}
    for _ in range(3):
        assert await calls_for(RULES["top_k"], answered=False, **asking) == 1
    await calls_for(RULES["top_k"], **asking)
    assert await calls_for(RULES["top_k"], **asking) == 1


async def test_one_full_window_does_not_lower_everyones_output_limit(calls_for, server):
    refusal = Refusal(400, "input length and max_tokens exceed context limit")
    await calls_for(RULES["a high limit"], Entry("user", "word " * 9000), refusal=refusal, **FULL)
    await calls_for(lambda body: False, **FULL)
    assert server.body["max_tokens"] == 9000


async def test_where_a_request_may_go_is_never_given_up(calls_for):
    params = {"provider": {"data_collection": "deny"}, "extraBody": {"safe_prompt": True}}
    refusal = Refusal(400, "no provider matches")
    for key in ("provider", "safe_prompt"):
        await calls_for(lambda b, k=key: k in b, refusal=refusal, params=params, answered=False)


async def test_an_answer_that_has_begun_is_not_asked_for_again(ask, server):
    outcome = await ask([*completions("Sun", ending=None), {"error": {"code": 400}}])
    assert (outcome.error.kind, len(server.asked)) == ("rejected", 1)


def test_a_plain_schema_keeps_the_arguments_and_ends_a_circle():
    node = {"properties": {name: {"$ref": "#/$defs/Node"} for name in "abcdefgh"}}
    properties = {
        "tree": {"$ref": "#/$defs/Node"},
        "size": {"type": ["null", "integer"], "exclusiveMinimum": 0, "description": "How big."},
        "tags": {"anyOf": [{"type": "null"}, {"type": "array"}]},
        "mode": {"const": "fast"},
    }
    plain = plain_schema({"$defs": {"Node": node}, "properties": properties, "required": ["size"]})
    assert len(json.dumps(plain["properties"].pop("tree"))) < 100_000
    assert plain == {
        "type": "object",
        "properties": {
            "size": {"type": "integer", "description": "How big."},
            "tags": {"type": "array", "items": {"type": "string"}},
            "mode": {"type": "string", "enum": ["fast"]},
        },
        "required": ["size"],
    }
