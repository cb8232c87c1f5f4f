"""The running service: a gateway with the configured parts, behind HTTP, until a signal."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from openclaw_service import home
from openclaw_service.channels import build_channels, unserved
from openclaw_service.client import TOKEN_VARIABLE, configured_token
from openclaw_service.logs import configure_logging
from openclaw_service.models import Providers
from openclaw_service.plugins import Parts, load_parts
from openclaw_service.reload import follow_edits
from openclaw_service.web.server import Site, listen, serving, url_of
from openclaw_store import Config, ConfigError, Gateway, load_config
from openclaw_store.agent.spending import budget_warnings
from openclaw_store.config import NO_OVERRIDES, UNSERVED_BINDS, Policies, bind_address
from openclaw_store.config.catalog import look_up
from openclaw_store.store.files import explained
from openclaw_store.store.schema import claimed
from openclaw_store.tasks import Tasks

log = logging.getLogger(__name__)

MIN_EXPOSED_TOKEN_CHARS = 20


class Ready(NamedTuple):
    url: str
    token: str
    model: str


async def serve(
    config_file: Path | None,
    database: Path,
    app: str | None,
    announce: Callable[[Ready], None],
    bind: str | None = None,
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    load = partial(load_config, config_file, home.state_folder())
    loaded = load()
    config = loaded.config
    bind = bind or config.gateway.bind
    address = _address(bind)
    is_exposed = not ip_address(address).is_loopback
    parts = load_parts(app, config) if app else Parts()

    async with AsyncExitStack() as stack:
        # Both are checked before anything is recovered, and a second gateway is named as such.
        with claimed(database), explained(database):
            if is_exposed:
                _require_long_tokens(config, address)
            socket = stack.enter_context(listen(config.gateway.port, address))
            token = _token(config, database)
        url = url_of(socket)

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
            transcriber=providers,
        )
        gateway.redact.add(token)
        configure_logging(config.logging, gateway.redact)
        for warning in (*loaded.warnings, *unserved(config, channels)):
            log.warning("%s", warning)
        if bind in UNSERVED_BINDS:
            log.warning('gateway.bind "%s" is taken for "loopback". Name an address.', bind)
        await stack.enter_async_context(gateway)

        site = Site(gateway, token, mcp, is_exposed)

        def apply(edited: Config) -> None:
            if is_exposed:
                _require_long_tokens(edited, address)
            gateway.reconfigure(edited)
            with explained(database):
                site.token = _token(edited, database)
            gateway.redact.add(site.token)
            site.end_revoked_streams()
            providers.reconfigure(edited)
            configure_logging(edited.logging, gateway.redact)
            background.spawn(_warn_of_budgets(edited))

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
            background.spawn(asyncio.to_thread(look_up, model))
        background.spawn(_warn_of_budgets(config))
        is_own = "model" in parts or "agent" in parts
        announce(Ready(url, token, f"that {app} supplies" if is_own else model.ref))

        await stop.wait()
        log.info("Stopping. What is unfinished goes on at the next start.")


async def _warn_of_budgets(config: Config) -> None:
    for warning in await asyncio.to_thread(budget_warnings, config):  # It may load the prices.
        log.warning("%s", warning)


def _address(bind: str) -> str:
    try:
        return bind_address(bind)
    except ValueError as error:
        raise ConfigError(f"--bind {error}.") from None


def _require_long_tokens(config: Config, address: str) -> None:
    auth = config.gateway.auth
    tokens = {f'The token of "{each.name}"': each.token.get_secret_value() for each in auth.tokens}
    if (owners := configured_token(config)) or not tokens:
        tokens[f"gateway.auth.token (or {TOKEN_VARIABLE})"] = owners or ""
    for name, token in tokens.items():
        if len(token.strip()) < MIN_EXPOSED_TOKEN_CHARS:
            raise ConfigError(
                f"{name} is {'too short' if token else 'missing'}. Others can reach {address}, "
                f"so it needs {MIN_EXPOSED_TOKEN_CHARS} characters or more, such as from "
                '`openssl rand -hex 24`. Or set gateway.bind to "loopback".'
            )


def _token(config: Config, database: Path) -> str:
    if configured := configured_token(config):
        home.token_file(database).unlink(missing_ok=True)  # Clients would take it for the token.
        return configured
    return home.generated_token(database)
