"""What calls cost, where the config says and where it does not."""

import subprocess
import sys

import genai_prices
import pytest

from openclaw_store.agent.model import Text
from openclaw_store.agent.protocol import ModelUsed
from openclaw_store.agent.spending import budget_warnings
from openclaw_store.config import parse_config
from openclaw_store.values.transcript import Usage
from tests.agent.scripts import config

CLAUDE = "claude-sonnet-4-5"
USED = Usage(input=10_000, output=1000, cache_read=100_000, cache_write=20_000)


def served(provider, url, model, **defaults):
    providers = {provider: {"baseUrl": url, "models": [model]}}
    agents = {"defaults": {"model": f"{provider}/{model['id']}", **defaults}}
    return {"models": {"providers": providers}, "agents": agents}


async def cost_of(start, settings, *usage):
    harness = await start(settings)
    harness.model.will("Hi.", *usage)
    await harness.person("ada").says("hi")
    return harness.sql("SELECT cost FROM v_usage")[0]


@pytest.mark.parametrize(
    ("provider", "url", "model"),
    [
        ("anthropic", "https://api.anthropic.com", CLAUDE),
        ("router", "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-4.5"),
        ("proxy", "http://127.0.0.1:4000", f"anthropic/{CLAUDE}"),
    ],
)
async def test_a_hosted_model_without_rates_has_its_list_price(start, provider, url, model):
    cost = await cost_of(start, served(provider, url, {"id": model}), USED)
    assert cost == pytest.approx(0.03 + 0.015 + 0.03 + 0.075)


async def test_a_cache_that_is_kept_for_an_hour_costs_more_to_write(start):
    long = {"cacheRetention": "long"}
    settings = served("anthropic", "https://api.anthropic.com", {"id": CLAUDE}, params=long)
    assert await cost_of(start, settings, Usage(cache_write=100_000)) == pytest.approx(0.6)


async def test_a_model_at_home_has_no_price(start):
    settings = served("home", "http://127.0.0.1:8000", {"id": "deepseek-chat"})
    assert await cost_of(start, settings, USED) is None


@pytest.mark.parametrize(
    ("rates", "cost"),
    [
        ({"input": 1, "output": 10}, 0.14),
        ({"input": 1}, 0.131),
        ({"input": 1, "output": 10, "cacheRead": 0, "cacheWrite": 0}, 0.02),
    ],
)
async def test_a_token_is_free_only_where_the_config_says_so(start, rates, cost):
    assert await cost_of(start, config({"cost": rates}), USED) == pytest.approx(cost)


async def test_the_providers_own_cost_wins(start):
    assert await cost_of(start, config({"cost": {"input": 1}}), USED._replace(cost=7.0)) == 7


async def test_a_call_without_a_count_is_estimated(start):
    assert 20 < await cost_of(start, config({"cost": {"input": 1_000_000}})) < 200


@pytest.mark.parametrize("configured", [None, 50_000])
async def test_the_window_is_the_configs_or_else_the_lists(start, configured):
    listed = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "gpt-4o").model
    model = {"id": "gpt-4o", "contextWindow": configured}
    harness = await start(served("openai", "https://api.openai.com/v1", model))
    await harness.person("ada").says("hi")
    assert harness.model.requests[0].model.context_tokens == (configured or listed.context_window)


@pytest.mark.parametrize(
    "settings",
    [
        served("home", "http://127.0.0.1:8000", {"id": "llama"}),
        config({"cost": {"input": 1, "output": 2}, "contextWindow": 8000}),
    ],
    ids=["local", "described"],
)
def test_the_price_list_is_not_loaded_without_need(tmp_path, settings):
    program = f"""
import asyncio, pathlib, sys
from openclaw_store.testing import Harness
async def main():
    async with Harness(pathlib.Path({str(tmp_path / "gateway.db")!r}), {settings!r}) as harness:
        await harness.person("ada").says("hi")
        print(harness.person("ada").replies, "genai_prices" in sys.modules)
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "['re: hi'] False\n", done.stderr


@pytest.mark.parametrize(
    ("model", "warned"),
    [
        ({}, True),
        ({"cost": {"input": 0, "output": 0}}, True),
        ({"cost": {"input": 1}}, False),
        ({"id": CLAUDE}, False),
    ],
)
def test_a_dollar_budget_that_cannot_work_is_named(model, warned):
    settings = served("acme", "http://acme.invalid", {"id": "big"} | model, budget={"dailyUsd": 1})
    lines = budget_warnings(parse_config(settings))
    assert ["cannot count acme/big" in line for line in lines] == [True] * warned


@pytest.mark.parametrize(
    ("event", "model"),
    [
        (Usage(output=100_000), "acme/big"),
        (ModelUsed(f"anthropic/{CLAUDE}", Usage(output=100_000)), f"anthropic/{CLAUDE}"),
    ],
)
async def test_a_dollar_budget_binds_an_agent_of_your_own(start, event, model):
    class Lavish:
        async def run(self, turn):
            yield Text("Done.")
            yield event

    settings = config({"cost": {"output": 15}}, budget={"dailyUsd": 1})
    harness = await start(settings, agent=Lavish())
    ada = harness.person("ada")
    await ada.says("one")
    await ada.says("two")
    assert ada.replies[0] == "Done." and "midnight UTC" in ada.replies[1]
    assert harness.sql("SELECT model, cost FROM v_usage") == [(model, 1.5)]
