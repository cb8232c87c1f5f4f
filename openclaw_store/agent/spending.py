"""What model calls cost, and whether the day's budget allows another."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache

from openclaw_store.agent.protocol import Asking, Turn
from openclaw_store.clock import SECOND, Clock, Millis
from openclaw_store.config import Config, Policies
from openclaw_store.config.catalog import (
    has_rates,
    listing_of,
    look_up,
    needs_look_up,
    with_listed_window,
)
from openclaw_store.config.policy import NO_OVERRIDES, ModelSpec, Rates, RunPolicy
from openclaw_store.errors import RunError
from openclaw_store.machine.budgets import share_reached
from openclaw_store.text import cut
from openclaw_store.values.calls import NO_RECORD, CallStatus, ModelCall
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.transcript import Usage

log = logging.getLogger(__name__)

_MAX_ERROR_CHARS = 1000


class CallMeter:
    """Times and prices the model calls of one attempt at a run, from the agent's events.

    An agent that announces no calls is taken to make one, if it reports any usage.
    """

    def __init__(self, policy: RunPolicy, clock: Clock, model: ModelSpec) -> None:
        self.model = model
        """That of the current call, or else of the latest answer."""
        self._answering = model
        self._policy = policy
        self._clock = clock
        self.begin(None)

    def begin(self, asking: Asking | None) -> None:
        self.asking = asking
        self.usage: Usage | None = None
        self.cut_off = False
        self.first_output_at: Millis | None = None
        self._began_at = self._clock.elapsed()
        if asking and asking.purpose == "answer":
            self._answering = asking.model
        self.model = asking.model if asking else self._answering

    def name(self, model: ModelSpec) -> None:
        self.model = self._answering = model

    def note_output(self) -> None:
        self.first_output_at = self._clock.elapsed()

    def add(self, usage: Usage) -> None:
        usage = _with_cost(usage, self.model, self._clock.now())
        # Some models are not known at the start: a person's choice, or an own agent's.
        if usage.cost is None and _counts_dollars(self._policy):
            _warn_once(_unpriced(self._policy.agent_id, self.model.ref))
        self.usage = self.usage.plus(usage) if self.usage else usage

    def end(self, status: CallStatus = "ok", error: str | None = None) -> ModelCall | None:
        """The record of the current call, if there is one."""
        asking, first, call = self.asking, self.first_output_at, None
        if asking and not self.usage and (unreported := asking.usage_so_far()):
            self.add(unreported)
        if asking or self.usage:
            duration = self._clock.elapsed() - self._began_at
            request = asking.request if asking else NO_RECORD
            if status == "cancelled":  # perhaps by an erasure, which has no more use for the text
                request = request._replace(quoted=None)
            call = ModelCall(
                self.model.ref,
                asking.purpose if asking else "answer",
                "cut_off" if self.cut_off and status == "ok" else status,
                self._clock.now() - duration,
                duration,
                None if first is None else first - self._began_at,
                error and well_formed(cut(error, _MAX_ERROR_CHARS)),
                self.usage,
                *request,
            )
        self.begin(None)
        return call


async def check_budget(turn: Turn) -> None:
    budget, agent_id = turn.policy.budget, turn.policy.agent_id
    if budget and (reached := share_reached(await turn.spent_today(), budget, 1)):
        used = "{} of its daily {}".format(*reached)
        cure = "raise the budget or wait for midnight UTC"
        raise RunError("budget", f"agent {agent_id} has used {used}; {cure}")


async def load_listing(model: ModelSpec, clock: Clock) -> None:
    """Find the model in the price list, off the event loop, before a call to it is metered."""
    if needs_look_up(model):
        async with clock.busy():
            await asyncio.to_thread(look_up, model)


async def priced(usage: Usage, model: ModelSpec, clock: Clock) -> Usage:
    await load_listing(model, clock)
    return _with_cost(usage, model, clock.now())


async def with_listed_windows(policy: RunPolicy, clock: Clock) -> RunPolicy:
    """`policy`, with the price list's window for each model that the config gives none."""
    for model in policy.models:
        await load_listing(model, clock)
    models = tuple(map(with_listed_window, policy.models))
    return policy if models == policy.models else replace(policy, models=models)


def budget_warnings(config: Config) -> list[str]:
    """A line for each model that a `dailyUsd` would never stop. It may load the price list."""
    policies, warnings = Policies(config), []
    for policy in (policies.run(agent_id, NO_OVERRIDES) for agent_id in policies.agent_ids):
        models = (*policy.models, policy.compaction.model) if _counts_dollars(policy) else ()
        for model in filter(None, models):
            look_up(model)
            if not _with_cost(Usage(1000, 1000), model, Clock().now()).cost:
                warnings.append(_unpriced(policy.agent_id, model.ref))
    return list(dict.fromkeys(warnings))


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


def _with_cost(usage: Usage, model: ModelSpec, now: Millis) -> Usage:
    """The provider's own cost, else that by the config's rates, else the price list's."""
    if usage.cost is not None:
        return usage
    if model.rates and has_rates(model):
        return usage._replace(cost=_by_rates(usage, model.rates))
    if (listing := listing_of(model)) is None:
        return usage
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write * (model.params.get("cacheRetention") == "long"),
        output_tokens=usage.output,
    )
    at = datetime.fromtimestamp(now / SECOND, UTC)
    price = genai_prices.calc_price(
        tokens, listing.model, provider_id=listing.provider, genai_request_timestamp=at
    )
    return usage._replace(cost=float(price.total_price))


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
