"""The running service: a gateway with the configured parts, behind HTTP, until a signal."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from openclaw_service import home
from openclaw_service.channels import build_channels, unserved
from openclaw_service.logs import configure_logging
from openclaw_service.models import Providers
from openclaw_service.plugins import Parts, load_parts
from openclaw_service.reload import follow_edits
from openclaw_service.web.server import Site, listen, serving
from openclaw_store.config import Config, Policies, load_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.gateway import Gateway
from openclaw_store.store.schema import claimed, explained
from openclaw_store.tasks import Tasks

log = logging.getLogger(__name__)


class Ready(NamedTuple):
    url: str
    token: str
    model: str


async def serve(
    config_file: Path | None, database: Path, app: str | None, announce: Callable[[Ready], None]
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    load = partial(load_config, config_file, home.state_folder())
    loaded = load()
    config = loaded.config
    parts = load_parts(app, config) if app else Parts()

    async with AsyncExitStack() as stack:
        # Both are checked before anything is recovered, and a second gateway is named as such.
        with claimed(database), explained(database):
            socket = stack.enter_context(listen(config.gateway.port))
            token = _token(config, database)
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"

        providers = Providers(config)
        stack.push_async_callback(providers.close)
        tools = [*parts.get("tools", ())]
        mcp = None
        if config.mcp.servers:
            from openclaw_service.mcp import McpTools

            tools.append(mcp := await stack.enter_async_context(McpTools(config.mcp.servers)))
        channels = [*build_channels(config), *parts.get("channels", ())]
        gateway = Gateway(
            database,
            config=config,
            channels=channels,
            model=parts.get("model", providers),
            tools=tools,
            agent=parts.get("agent"),
        )
        gateway.redact.add(token)
        configure_logging(config.logging, gateway.redact)
        for warning in (*loaded.warnings, *unserved(config, channels)):
            log.warning("%s", warning)
        await stack.enter_async_context(gateway)

        site = Site(gateway, token, mcp)

        def apply(edited: Config) -> None:
            gateway.reconfigure(edited)
            with explained(database):
                site.token = _token(edited, database)
            gateway.redact.add(site.token)
            providers.reconfigure(edited)
            configure_logging(edited.logging, gateway.redact)

        await stack.enter_async_context(serving(site, socket))
        # Before the HTTP server stops, whose event streams end with the gateway.
        stack.push_async_callback(gateway.close)
        with explained(database):
            stack.enter_context(home.advertised(database, url))
        policies = Policies(config)
        model = policies.run(policies.default_agent, NO_OVERRIDES).models[0]
        background = Tasks()
        stack.push_async_callback(background.close)
        background.spawn(follow_edits(loaded, load, apply, gateway.clock))
        if "model" not in parts:
            background.spawn(asyncio.to_thread(providers.warm_up, model.provider))
        is_own = "model" in parts or "agent" in parts
        announce(Ready(url, token, f"that {app} supplies" if is_own else model.ref))

        await stop.wait()
        log.info("Stopping. What is unfinished goes on at the next start.")


def _token(config: Config, database: Path) -> str:
    if configured := config.gateway.auth.token:
        home.token_file(database).unlink(missing_ok=True)  # Clients would take it for the token.
        return configured.get_secret_value()
    return home.generated_token(database)
