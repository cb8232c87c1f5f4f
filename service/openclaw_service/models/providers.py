"""One `Model` and `Transcriber` for all of a config's providers."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from openclaw_service.models.demo import DemoModel
from openclaw_service.models.endpoint import endpoint_of
from openclaw_store import Config, File, ModelEvent, ModelRequest, Redactor, RunError
from openclaw_store.clock import Clock
from openclaw_store.config import APIS, Provider, TranscriptionSpec

if TYPE_CHECKING:
    from openclaw_service.models.transport import Pools

Stream = Callable[[ModelRequest], AsyncGenerator[ModelEvent]]


class Providers:
    def __init__(self, config: Config, clock: Clock | None = None) -> None:
        self._clock = clock or Clock()
        self._building = threading.RLock()
        self._pools: Pools | None = None
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        """Use `config` from the next call on. Streams under way go on as they began."""
        self._config = config
        self._streams: dict[str, Stream] = {}

    def warm_up(self, provider_id: str) -> None:
        """Import what a provider needs before its first call. This blocks: run it in a thread."""
        with suppress(RunError):  # the first call will say what is wrong
            self._prepared(provider_id)

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        return self._streams.get(request.model.provider, self._first_stream)(request)

    async def transcribe(self, audio: File, model: TranscriptionSpec) -> str:
        async with self._clock.busy():
            pools = await asyncio.to_thread(self._open_pools)
        from openclaw_service.models.transcription import transcribe

        return await transcribe(audio, model, self._config, pools)

    async def close(self) -> None:
        self._streams = {}
        if self._pools:
            await self._pools.close()

    async def _first_stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        async with self._clock.busy():
            stream = await asyncio.to_thread(self._prepared, request.model.provider)
        async with aclosing(stream(request)) as events:
            async for event in events:
                yield event

    def _prepared(self, provider_id: str) -> Stream:
        with self._building:
            # Taken before the config is read, so that a reload meanwhile discards what is built.
            streams = self._streams
            if provider_id not in streams:
                streams[provider_id] = self._build(provider_id, self._config)
            return streams[provider_id]

    def _build(self, provider_id: str, config: Config) -> Stream:
        provider = config.models.provider(provider_id)
        if provider and provider.api == "demo":
            return DemoModel(self._clock).stream
        usual = self._connect(provider_id, provider, config)
        own = {
            entry.id: self._connect(provider_id, provider.model_copy(update={"api": api}), config)
            for entry in (provider.models if provider else ())
            if provider and (api := entry.api) in APIS and api != provider.api
        }
        return (lambda request: own.get(request.model.id, usual)(request)) if own else usual

    def _connect(self, provider_id: str, provider: Provider | None, config: Config) -> Stream:
        endpoint, redact = endpoint_of(provider_id, provider), Redactor(config.secrets())
        if endpoint.api == "pydantic-ai":
            from openclaw_service.models.pydantic_adapter import PydanticAiModel

            return PydanticAiModel(endpoint, redact).stream

        from openclaw_service.models.remote import RemoteModel

        return RemoteModel(endpoint, self._open_pools(), redact, self._clock).stream

    def _open_pools(self) -> "Pools":
        from openclaw_service.models.transport import Pools

        with self._building:
            self._pools = self._pools or Pools()
            return self._pools
