"""The models that one agent can use: from a name to a `ModelSpec`.

What the config does not say of a hosted model comes from the list bundled with genai-prices. That
is imported when such a model is first used, and is never updated over the network.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from openclaw_store.clock import SECOND
from openclaw_store.config.agents import AgentDefaults, AgentEntry
from openclaw_store.config.policy import ModelSpec, Rates
from openclaw_store.config.providers import (
    APIS,
    BUILT_IN,
    DEMO_MODEL,
    ModelEntry,
    Models,
    Provider,
    is_local_url,
)

_UNKNOWN_WINDOW = 200_000
_LEAST_IDLE_SECONDS = 120
_REF = re.compile(r"([^\s/]+)/(\S+)")
_ONLY_HOSTED = re.compile(r"(?:^|/)(?:gpt-\d|o\d|claude-|gemini-|grok-)")
"""Nobody runs these at home, so a local address for one is a proxy's."""


class Catalog:
    def __init__(self, models: Models, defaults: AgentDefaults, agent: AgentEntry) -> None:
        self._models = models
        self._defaults = defaults
        self._agent = agent
        self._options = defaults.models | agent.models
        self._aliases = {
            options.alias.lower(): ref for ref, options in self._options.items() if options.alias
        }
        self.chain_names = self._chain_names()
        self.chain = tuple({s.ref: s for s in map(self.configured, self.chain_names)}.values())
        """The primary, then its fallbacks."""

    def ref(self, name: str) -> str | None:
        """`provider/id` for a ref, an alias, or an id that exactly one provider offers."""
        name = self._aliases.get(name.lower(), name)
        if match := _REF.fullmatch(name):
            provider = match[1] if match[1] in self._models.providers else match[1].lower()
            return f"{provider}/{match[2]}"
        offered = {ref for ref in self._listed_refs() if ref.partition("/")[2] == name}
        return offered.pop() if len(offered) == 1 else None

    def configured(self, name: str) -> ModelSpec:
        """The model that the config names. Its provider may be one that a program brings."""
        return self._spec(self.ref(name) or f"unknown/{name}")

    def choose(self, name: str) -> ModelSpec | None:
        """The model that a person names, if it exists and they may have it."""
        ref = self.ref(name.strip())
        if ref is None:
            return None
        spec = self._spec(ref)
        if spec in self.chain:
            return spec
        provider = self._models.provider(spec.provider)
        usable = provider.api in APIS if provider else ref in self._options
        allowed = self._allowlist()
        if usable and (not allowed or any(ref == p or fnmatchcase(ref, p) for p in allowed)):
            return spec
        return None

    def choices(self) -> tuple[ModelSpec, ...]:
        named = [ref for ref in self._allowlist() if "*" not in ref]
        others = [ref for ref in self._listed_refs() if self._is_set_up(ref)]
        refs = dict.fromkeys([*(spec.ref for spec in self.chain), *named, *others])
        return tuple(filter(None, map(self.choose, refs)))

    def _chain_names(self) -> tuple[str, ...]:
        own, shared = self._agent.model, self._defaults.model
        inherits = own.primary is None and own.fallbacks is None
        fallbacks = shared.fallbacks if inherits else own.fallbacks
        return (own.primary or shared.primary or DEMO_MODEL, *(fallbacks or ()))

    def _allowlist(self) -> list[str]:
        names: Iterable[str] = self._options
        for policy in (self._defaults.model_policy, self._agent.model_policy):
            if policy.allow is not None:
                names = policy.allow
        return [self.ref(name) or name for name in names]

    def _listed_refs(self) -> list[str]:
        refs = [ref for ref in self._options if _REF.fullmatch(ref) and "*" not in ref]
        for name, provider in self._models.all_providers.items():
            refs += [f"{name}/{entry.id}" for entry in provider.models]
        taken = {ref.partition("/")[2] for ref in refs}
        for name, built_in in BUILT_IN.items():
            if self._models.provider(name) and built_in.default_model not in (None, *taken):
                refs.append(f"{name}/{built_in.default_model}")
        return refs

    def _is_set_up(self, ref: str) -> bool:
        return ref in self._options or ref.partition("/")[0] in self._models.providers

    def _spec(self, ref: str) -> ModelSpec:
        provider_id, _, model_id = ref.partition("/")
        provider = self._models.provider(provider_id) or Provider.model_construct()
        listed = next((entry for entry in provider.models if entry.id == model_id), None)
        entry = _assumed(provider_id, model_id, provider)
        entry = entry.overlaid(listed or entry)
        options = self._options.get(ref)
        window = entry.context_window or _UNKNOWN_WINDOW
        cap = self._agent.context_tokens or self._defaults.context_tokens
        return ModelSpec(
            provider=provider_id,
            id=model_id,
            alias=options.alias if options else None,
            reasoning=bool(entry.reasoning),
            never_thinks=listed is not None and listed.reasoning is False,
            takes_images="image" in (entry.input or ()),
            context_tokens=min(window, entry.context_tokens or window, cap or window),
            max_tokens=entry.max_tokens,
            rates=Rates(**dict(entry.cost)) if entry.cost else None,
            params=self._defaults.params | (options.params if options else {}) | self._agent.params,
            idle_timeout_ms=max(_LEAST_IDLE_SECONDS, provider.timeout_seconds or 0) * SECOND,
            window_is_assumed=not (entry.context_window or entry.context_tokens or cap),
            base_url=provider.base_url,
            is_local=is_local_url(url) if (url := provider.base_url) else provider.api == "demo",
        )


def _assumed(provider_id: str, model_id: str, provider: Provider) -> ModelEntry:
    """What is taken to be true of a model where its own entry says nothing."""
    built_in = BUILT_IN.get(provider_id)
    reasoning_ids = built_in and built_in.reasoning_ids
    return ModelEntry.model_construct(
        id=model_id,
        reasoning=bool(reasoning_ids and re.match(reasoning_ids, model_id)),
        input=("text", "image") if built_in and built_in.takes_images else ("text",),
        context_window=provider.context_window,
        context_tokens=provider.context_tokens,
        max_tokens=provider.max_tokens,
    )


# The price list


class Listing(NamedTuple):
    """A model as the price list knows it."""

    provider: str
    model: str
    window: int | None


_listings: dict[tuple[str, str | None], Listing | None] = {}


def needs_look_up(model: ModelSpec) -> bool:
    if (model.ref, model.base_url) in _listings or model.ref == DEMO_MODEL:
        return False
    built_in = BUILT_IN.get(model.provider)
    has_key = built_in and built_in.key_variables
    is_hosted = not model.is_local or has_key or _ONLY_HOSTED.search(model.id)
    return bool(is_hosted) and (model.window_is_assumed or not has_rates(model))


def look_up(model: ModelSpec) -> None:
    """By the provider's address, by its name, and then as its maker sells it. This blocks."""
    if not needs_look_up(model):
        return
    import genai_prices

    ways: tuple[tuple[str, dict[str, Any]], ...] = (
        (model.id, {"provider_api_url": model.base_url or ""}),
        (model.id, {"provider_id": model.provider}),
        (model.id.rpartition("/")[2], {}),
    )
    listing = None
    for name, where in ways:
        with suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, **where)
            listing = Listing(found.provider.id, name, found.model.context_window)
            break
    _listings[model.ref, model.base_url] = listing


def listing_of(model: ModelSpec) -> Listing | None:
    """What `look_up` has found."""
    return _listings.get((model.ref, model.base_url))


def with_listed_window(model: ModelSpec) -> ModelSpec:
    if model.window_is_assumed and (listing := listing_of(model)) and listing.window:
        return replace(model, context_tokens=listing.window, window_is_assumed=False)
    return model


def has_rates(model: ModelSpec) -> bool:
    return model.rates is not None and (model.rates.input, model.rates.output) != (None, None)
