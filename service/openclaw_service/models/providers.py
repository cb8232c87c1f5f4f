"""One `Model` for all of a config's providers."""

import asyncio
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from openclaw_service.models.demo import DemoModel
from openclaw_service.models.endpoint import Endpoint
from openclaw_store import Config, ModelEvent, ModelRequest, Redactor, RunError
from openclaw_store.clock import Clock
from openclaw_store.config.providers import BUILT_IN, Provider

if TYPE_CHECKING:
    from openclaw_service.models.remote import RemoteModel
    from openclaw_service.models.transport import Pools

_MODULES = {
    "openai-completions": "completions",
    "google-generative-ai": "completions",
    "ollama": "completions",
    "openai-responses": "responses",
    "anthropic-messages": "messages",
}


class Providers:
    def __init__(self, config: Config, clock: Clock | None = None) -> None:
        self._clock = clock or Clock()
        self._building = threading.Lock()
        self._pools: Pools | None = None
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        """Use `config` from the next call on. Streams under way go on as they began."""
        self._config = config
        self._models: dict[str, DemoModel | RemoteModel] = {}

    def warm_up(self, provider_id: str) -> None:
        """Import a provider's SDK ahead of its first call. This blocks, so run it in a thread."""
        with suppress(RunError):  # the first call will say what is wrong
            self._model(provider_id)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        provider_id = request.model.provider
        model = self._models.get(provider_id)
        if model is None:
            async with self._clock.busy():
                model = await asyncio.to_thread(self._model, provider_id)
        async with aclosing(model.stream(request)) as events:
            async for event in events:
                yield event

    async def close(self) -> None:
        self._models = {}
        if self._pools:
            await self._pools.close()

    def _model(self, provider_id: str) -> "DemoModel | RemoteModel":
        with self._building:
            # Taken before the config is read, so that a reload meanwhile discards what is built.
            models = self._models
            if provider_id not in models:
                models[provider_id] = self._build(provider_id, self._config)
            return models[provider_id]

    def _build(self, provider_id: str, config: Config) -> "DemoModel | RemoteModel":
        provider = config.models.provider(provider_id)
        if provider and provider.api == "demo":
            return DemoModel(self._clock)
        endpoint = endpoint_of(provider_id, provider)

        from openclaw_service.models.remote import RemoteModel
        from openclaw_service.models.transport import Pools

        self._pools = self._pools or Pools()
        wire = import_module(f"{__package__}.{_MODULES[endpoint.api]}").WIRE
        return RemoteModel(endpoint, wire, self._pools, Redactor(config.secrets()))


def key_variables(provider_id: str) -> tuple[str, ...]:
    return BUILT_IN[provider_id].key_variables if provider_id in BUILT_IN else ()


def endpoint_of(provider_id: str, provider: Provider | None) -> Endpoint:
    """Raises `RunError`, naming the setting to change, if the provider cannot be called."""
    place = f"models.providers.{provider_id}"
    if provider is None or not provider.base_url:
        detail = f"provider {provider_id} has no address; set {place}.baseUrl"
        raise RunError("model_not_found", detail, provider=provider_id)
    if provider.api not in _MODULES:
        detail = f"{place}.api is {provider.api}; use one of {', '.join(_MODULES)}"
        raise RunError("model_not_found", detail, provider=provider_id)
    key = provider.api_key.get_secret_value().strip() if provider.api_key else ""
    headers = {n.lower(): v.get_secret_value().strip() for n, v in provider.headers.items()}
    endpoint = Endpoint(provider_id, provider.api, provider.base_url, key, headers)
    if not (key or headers or endpoint.is_local):
        cures = " or ".join((*key_variables(provider_id), f"{place}.apiKey"))
        raise RunError("auth", f"{provider_id} has no API key; set {cures}", provider=provider_id)
    if not all(text.isascii() and text.isprintable() for text in (key, *headers.values())):
        detail = f"the apiKey or a header of {place} has a line break or a character outside ASCII"
        raise RunError("auth", detail, provider=provider_id)
    return endpoint
