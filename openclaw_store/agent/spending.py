"""What a model call costs, and whether the day's budget allows another.

What the config does not say of a hosted model comes from the list bundled with genai-prices. That
is imported when such a model is first used, and is never updated over the network.
"""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from openclaw_store.agent.protocol import Turn
from openclaw_store.clock import SECOND, Clock
from openclaw_store.config import BUILT_IN, DEMO_MODEL, Config, Policies
from openclaw_store.config.policy import NO_OVERRIDES, ModelSpec, Rates, RunPolicy
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import Usage

log = logging.getLogger(__name__)

_ONLY_HOSTED = re.compile(r"(?:^|/)(?:gpt-\d|o\d|claude-|gemini-|grok-)")
"""Nobody runs these at home, so a local address for one is a proxy's."""


class _Listing(NamedTuple):
    provider: str
    model: str
    window: int | None


_listings: dict[tuple[str, str | None], _Listing | None] = {}


async def check_budget(turn: Turn) -> None:
    budget = turn.policy.budget
    if budget is None:
        return
    spent = await turn.spent_today()
    if budget.usd is not None and (spent.cost or 0) >= budget.usd:
        used = f"${spent.cost or 0:.2f} of its daily ${budget.usd:.2f}"
    elif budget.tokens is not None and spent.tokens >= budget.tokens:
        used = f"{spent.tokens:,} of its daily {budget.tokens:,} tokens"
    else:
        return
    raise RunError(
        "budget",
        f"agent {turn.policy.agent_id} has used {used}; raise the budget or wait for midnight UTC",
    )


def budget_warnings(config: Config) -> list[str]:
    """A line for each model that a `dailyUsd` would never stop. It may load the price list."""
    policies = Policies(config)
    warnings = (
        _unpriced(policy.agent_id, model.ref)
        for policy in (policies.run(agent_id, NO_OVERRIDES) for agent_id in policies.agent_ids)
        if _counts_dollars(policy)
        for model in (*policy.models, policy.compaction.model)
        if model and not _cost(model, Usage(1000, 1000), datetime.now(UTC))
    )
    return list(dict.fromkeys(warnings))


def warn_if_unpriced(policy: RunPolicy, model: ModelSpec, usage: Usage) -> None:
    """For the models that are not known at the start: a person's choice, or an own agent's."""
    if usage.cost is None and _counts_dollars(policy):
        _warn_once(_unpriced(policy.agent_id, model.ref))


def _counts_dollars(policy: RunPolicy) -> bool:
    budgets = (policy.budget, policy.sender_budget, policy.stranger_budget)
    return any(budget and budget.usd is not None for budget in budgets)


@lru_cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)


def _unpriced(agent_id: str, model: str) -> str:
    return (
        f"agent {agent_id}: dailyUsd cannot count {model}, which has no price; "
        "give it `cost` rates, or set dailyTokens"
    )


async def with_listed_windows(policy: RunPolicy, clock: Clock) -> RunPolicy:
    """`policy`, with the list's window for each model that the config gives none."""
    if not any(model.window_is_assumed and _is_hosted(model) for model in policy.models):
        return policy
    models = []
    for model in policy.models:
        listing = await _look_up(model, clock) if model.window_is_assumed else None
        if listing and listing.window:
            model = replace(model, context_tokens=listing.window, window_is_assumed=False)
        models.append(model)
    return replace(policy, models=tuple(models))


async def priced(usage: Usage, model: ModelSpec, clock: Clock) -> Usage:
    """`usage` with its cost: the provider's own, else by the config's rates, else the list's."""
    if usage.cost is not None:
        return usage
    if not _has_rates(model) and not await _look_up(model, clock):
        return usage
    now = datetime.fromtimestamp(clock.now() / SECOND, UTC)
    return usage._replace(cost=_cost(model, usage, now))


def _cost(model: ModelSpec, usage: Usage, now: datetime) -> float | None:
    if model.rates and _has_rates(model):
        return _by_rates(usage, model.rates)
    if (listing := _listing(model)) is None:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write * (model.params.get("cacheRetention") == "long"),
        output_tokens=usage.output,
    )
    price = genai_prices.calc_price(
        tokens, listing.model, provider_id=listing.provider, genai_request_timestamp=now
    )
    return float(price.total_price)


def _by_rates(usage: Usage, rates: Rates) -> float:
    """A kind of token without a rate costs what input costs, so none is free by omission."""
    usual = (rates.output or 0) if rates.input is None else rates.input
    kinds = (
        (usage.input, rates.input),
        (usage.output, rates.output),
        (usage.cache_read, rates.cache_read),
        (usage.cache_write, rates.cache_write),
    )
    return sum(count * (usual if rate is None else rate) for count, rate in kinds) / 1_000_000


def _has_rates(model: ModelSpec) -> bool:
    return model.rates is not None and (model.rates.input, model.rates.output) != (None, None)


def _is_hosted(model: ModelSpec) -> bool:
    if not model.is_local:
        return model.ref != DEMO_MODEL
    built_in = BUILT_IN.get(model.provider)
    return bool((built_in and built_in.key_variables) or _ONLY_HOSTED.search(model.id))


async def _look_up(model: ModelSpec, clock: Clock) -> _Listing | None:
    if (model.ref, model.base_url) not in _listings and _is_hosted(model):
        async with clock.busy():
            await asyncio.to_thread(_listing, model)
    return _listing(model)


def _listing(model: ModelSpec) -> _Listing | None:
    key = model.ref, model.base_url
    if key not in _listings:
        _listings[key] = _search(model) if _is_hosted(model) else None
    return _listings[key]


def _search(model: ModelSpec) -> _Listing | None:
    """By the provider's address, by its name, and then as its maker sells the model."""
    import genai_prices

    ways: tuple[tuple[str, dict[str, Any]], ...] = (
        (model.id, {"provider_api_url": model.base_url or ""}),
        (model.id, {"provider_id": model.provider}),
        (model.id.rpartition("/")[2], {}),
    )
    for name, where in ways:
        with suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, **where)
            return _Listing(found.provider.id, name, found.model.context_window)
    return None
