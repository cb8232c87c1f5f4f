"""How a command changes something: through the running gateway, or else in its place."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from openclaw_service import home
from openclaw_service.cli.output import note
from openclaw_store.errors import DatabaseInUse

if TYPE_CHECKING:
    from openclaw_service.client import Client
    from openclaw_store.gateway import Gateway

T = TypeVar("T")

PATIENCE_SECONDS = 10
PAUSE_SECONDS = 0.2


def change(
    database: Path,
    config_file: Path | None,
    *,
    running: Callable[["Client"], T],
    stopped: Callable[["Gateway"], Awaitable[T]],
    with_channels: bool = False,
    create: bool = False,
) -> T:
    """Call `running` with a client, or, if no gateway runs, `stopped` with a paused one.

    `with_channels` gives that one the configured channels, unconnected, so that it can chunk a
    reply. Without `create`, a database that does not exist is an error.
    """
    from openclaw_service.client import Client

    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not home.running_address(database):
        try:
            return _in_its_place(database, config_file, stopped, with_channels, create)
        except DatabaseInUse:
            # The lock is held by a gateway that is starting or stopping, or by another command.
            if time.monotonic() > give_up_at:
                raise DatabaseInUse(
                    f"Another program is using {database}, and serves no HTTP API. "
                    "Try again when it has ended."
                ) from None
            time.sleep(PAUSE_SECONDS)
    return running(Client.find(database, config_file))


def remind_if_stopped(database: Path) -> None:
    if not home.running_address(database):
        note("No gateway is running, so this waits for `openclaw-store serve`.")


def _in_its_place(
    database: Path,
    config_file: Path | None,
    work: Callable[["Gateway"], Awaitable[T]],
    with_channels: bool,
    create: bool,
) -> T:
    import asyncio

    from openclaw_service.channels import build_channels
    from openclaw_store.config import load_config
    from openclaw_store.gateway import Gateway
    from openclaw_store.reading.snapshot import require_file

    if not create:
        require_file(database)
    config = load_config(config_file, home.state_folder()).config

    async def run() -> T:
        channels = build_channels(config) if with_channels else []
        async with Gateway(database, config=config, channels=channels, paused=True) as gateway:
            return await work(gateway)

    return asyncio.run(run())
