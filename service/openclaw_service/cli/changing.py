"""How a command changes something: through the running gateway, or else through a paused one."""

import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from openclaw_service import home
from openclaw_service.cli.options import database_path, given_config
from openclaw_service.cli.output import note, say
from openclaw_service.client import Client, Json
from openclaw_store import DatabaseInUse, NotFound

if TYPE_CHECKING:
    from openclaw_store import Config

T = TypeVar("T")
Chat = Mapping[str, str | None]

PATIENCE_SECONDS = 10
PAUSE_SECONDS = 0.2


def change(work: Callable[[Client], T], to: Chat | None = None) -> T:
    """Call `work` with a client of the gateway. If none runs, a paused one stands in.

    `to` is the chat that the change speaks in.
    """
    database = database_path()
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not home.running_address(database):
        try:
            return _with_paused_gateway(database, work, to)
        except DatabaseInUse:
            # The lock is held by a gateway that is starting or stopping, or by another command.
            if time.monotonic() > give_up_at:
                raise DatabaseInUse(
                    f"Another program is using {database}, and serves no HTTP API. "
                    "Try again when it has ended."
                ) from None
            time.sleep(PAUSE_SECONDS)
    return work(find_client())


def post(path: str, **fields: Any) -> Json:
    """A change that is one request under `/api`."""
    return change(lambda client: client.post(f"/api/{path}", **fields), to=fields.get("to"))


def post_each(path: str, ids: list[int], done: str, **fields: Any) -> None:
    """Change each row in turn. Its id takes the place of `{}` in `path` and in what is said."""
    if not all(0 < id < 2**63 for id in ids):
        raise typer.BadParameter("no row has such an id.")

    def running(client: Client) -> None:
        for id in ids:
            client.post(f"/api/{path.format(id)}", **fields)
            say(done.format(id))

    change(running)


def find_client() -> Client:
    return Client.find(database_path(), given_config.get(), home.CLI_AGENT)


def remind_if_stopped() -> None:
    if not home.running_address(database_path()):
        note("No gateway is running, so this waits for `openclaw-store serve`.")


def _with_paused_gateway(database: Path, work: Callable[[Client], T], to: Chat | None) -> T:
    """Serve for this one command, so that the same code checks it and carries it out."""
    import asyncio

    from openclaw_service.channels import build_channels
    from openclaw_service.web.server import Site, listen, serving, url_of
    from openclaw_store import Gateway, load_config
    from openclaw_store.reading.snapshot import require_file

    require_file(database)
    config = load_config(given_config.get(), home.state_folder()).config
    if to:
        _require_account(config, to)

    async def run() -> T:
        channels = build_channels(config) if to else []  # Unconnected, they can still cut a reply.
        async with Gateway(database, config=config, channels=channels, paused=True) as gateway:
            with listen(0) as listener:
                async with serving(Site(gateway, token := secrets.token_urlsafe(32)), listener):
                    client = Client(url_of(listener), token, home.CLI_AGENT)
                    return await asyncio.to_thread(work, client)

    return asyncio.run(run())


def _require_account(config: "Config", to: Chat) -> None:
    """A paused gateway takes any channel on trust."""
    from openclaw_store import LOCAL

    channels, channel = config.channels, to["channel"] or ""
    account = to["account"] or channels.default_account(channel)
    known = [(name, id) for name in channels.configured for id in channels.account_ids(name)]
    if channel != LOCAL and (channel, account) not in known:
        names = ", ".join([LOCAL, *(f"{name} ({id})" for name, id in known if name != LOCAL)])
        raise NotFound(f"No channel {channel} ({account}) is in the config, only {names}.")
