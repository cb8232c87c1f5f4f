import pytest

from openclaw_store.config.policy import NO_OVERRIDES, Budget, Overrides, Rates
from openclaw_store.config.providers import BUILT_IN
from tests.config.shorthand import policies_with

BIG = {
    "id": "org/big",
    "reasoning": True,
    "input": ["text", "image"],
    "contextWindow": 1000,
    "contextTokens": 900,
    "cost": {"input": 1, "cacheRead": 0.1},
}
PROVIDERS = {
    "models.providers.a": {"timeoutSeconds": 300, "models": [BIG, {"id": "one"}, {"id": "both"}]},
    "models.providers.b": {"models": [{"id": "both"}]},
    "agents.defaults.model": {"primary": "a/org/big", "fallbacks": ["one"]},
}


def run(paths, agent="main", overrides=NO_OVERRIDES):
    return policies_with(PROVIDERS | paths).run(agent, overrides)


def refs(models):
    return [model.ref for model in models]


def test_a_model_carries_what_its_provider_says_about_it():
    big, one = run({}).models
    assert (big.provider, big.id, big.takes_images) == ("a", "org/big", True)
    assert (big.context_tokens, big.idle_timeout_ms) == (900, 300_000)
    assert big.rates == Rates(input=1, cache_read=0.1)
    assert (one.context_tokens, one.takes_images, one.rates) == (200_000, False, None)


def test_an_agent_with_its_own_model_has_only_the_fallbacks_that_it_lists():
    agents = {
        "own": {"model": "b/both"},
        "listed": {"model": {"primary": "b/both", "fallbacks": ["a/both"]}},
        "none": {"model": {"fallbacks": []}},
        "plain": {},
    }
    assert {name: refs(run({"agents.entries": agents}, name).models) for name in agents} == {
        "own": ["b/both"],
        "listed": ["b/both", "a/both"],
        "none": ["a/org/big"],
        "plain": ["a/org/big", "a/one"],
    }


def test_a_pinned_model_runs_alone_until_it_no_longer_resolves():
    assert refs(run({}, overrides=Overrides(model="b/both")).models) == ["b/both"]
    assert refs(run({}, overrides=Overrides(model="gone/x")).models) == ["a/org/big", "a/one"]


@pytest.mark.parametrize(
    ("name", "ref"),
    [
        ("one", "a/one"),
        ("a/unlisted", "a/unlisted"),
        ("OpenAI/x", "openai/x"),
        ("both", None),
        ("and/or", None),
        ("a/one more thing", None),
    ],
)
def test_a_name_resolves_only_if_it_means_one_model(name, ref):
    found = policies_with(PROVIDERS).resolve_model("main", name)
    assert (found and found.ref) == ref


def test_the_model_map_gives_aliases_and_limits_the_choice():
    listed = PROVIDERS | {"agents.defaults.models": {"b/both": {"alias": "Quick"}}}
    policies = policies_with(listed)
    assert policies.resolve_model("main", "quick").ref == "b/both"
    assert policies.resolve_model("main", "a/both") is None
    assert refs(policies.model_choices("main")) == ["a/org/big", "a/one", "b/both"]

    policies = policies_with(listed | {"agents.defaults.modelPolicy.allow": ["a/*"]})
    assert policies.resolve_model("main", "quick") is None
    assert refs(policies.model_choices("main")) == ["a/org/big", "a/one", "a/both"]


def test_replace_mode_drops_the_built_in_providers():
    policies = policies_with(PROVIDERS | {"models.mode": "replace"})
    assert policies.resolve_model("main", "openai/x") is None


def test_parameters_merge_key_by_key():
    paths = {
        "agents.defaults.params": {"a": 1, "b": 1, "c": 1},
        "agents.defaults.models": {"a/org/big": {"params": {"b": 2, "c": 2}}},
        "agents.entries.main.params": {"c": 3},
    }
    big, one = run(paths).models
    assert (big.params, one.params) == ({"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 1, "c": 3})


def test_only_a_reasoning_model_thinks_unasked():
    assert run({}).thinking == "medium"
    assert run({}, overrides=Overrides(model="one")).thinking == "off"
    highest = {"agents.defaults.thinkingDefault": "highest"}
    assert run(highest).thinking == "high"
    assert run(highest, overrides=Overrides(thinking="off")).thinking == "off"


@pytest.mark.parametrize(
    ("ref", "takes_images", "reasoning"),
    [
        (f"anthropic/{BUILT_IN['anthropic'].default_model}", True, True),
        (f"openai/{BUILT_IN['openai'].default_model}", True, True),
        ("openai/gpt-4o", True, False),
        ("openai/gpt-5.3-chat-latest", True, False),
        ("ollama/llama3", False, False),
    ],
)
def test_a_built_in_providers_model_needs_no_listing(ref, takes_images, reasoning):
    model = policies_with({}).resolve_model("main", ref)
    assert (model.takes_images, model.reasoning) == (takes_images, reasoning)


def test_an_agent_replaces_the_allowed_tools_but_cannot_lift_a_denial():
    shared = {"allow": ["a"], "deny": ["b"], "timeoutSeconds": 0.5}
    policy = run({"tools": shared, "agents.entries.main.tools": {"allow": ["b"], "deny": ["c"]}})
    assert (policy.tools_allow, policy.tools_deny) == (("b",), ("b", "c"))
    assert policy.tool_timeout_ms == 500


def test_a_run_has_a_time_limit_and_no_budget_unless_told_otherwise():
    assert (run({}).timeout_ms, run({}).budget) == (48 * 3_600_000, None)
    defaults = {"agents.defaults.timeoutSeconds": 0, "agents.defaults.budget.dailyUsd": 2}
    policy = run(defaults | {"agents.entries.main.budget.dailyTokens": 0})
    assert (policy.timeout_ms, policy.budget) == (None, Budget(usd=2, tokens=0))


def test_the_compaction_reserve_is_raised_to_its_floor():
    default = run({}).compaction
    assert (default.reserve_tokens, default.keep_recent_is_explicit) == (20_000, False)
    own = {"reserveTokensFloor": 0, "keepRecentTokens": 20_000, "model": "one"}
    policy = run({"agents.defaults.compaction": own}).compaction
    assert (policy.reserve_tokens, policy.keep_recent_is_explicit) == (16_384, True)
    assert policy.model.ref == "a/one"


def test_a_providers_window_holds_for_its_models_that_give_none():
    provider = PROVIDERS["models.providers.a"] | {"contextWindow": 500}
    big, one = run({"models.providers.a": provider}).models
    assert (big.context_tokens, one.context_tokens, one.window_is_assumed) == (900, 500, False)
    assert [model.window_is_assumed for model in run({}).models] == [False, True]
