"""One package per chat platform. Each only translates."""

import shlex
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import LOCAL, Channel, ConfigError

if TYPE_CHECKING:
    from openclaw_store import Config

PLATFORMS: dict[str, str | None] = {
    "telegram": None,
    "whatsapp": None,
    "matrix": None,
    "imessage": None,
    "discord": "discord",
    "slack": "slack_sdk",
    "msteams": "jwt",
}
"""Each channel, and the library that its extra installs. Its package and extra share its name.

The package has `create(account_id, settings, webhooks) -> Channel`.
"""


def build_channels(config: "Config") -> list[Channel]:
    """A channel for each enabled account. Nothing connects until the gateway runs it."""
    webhooks = Webhooks()
    channels: list[Channel] = []
    for name, account_id, settings in config.channels.enabled_accounts():
        if name in PLATFORMS:  # any other is the user's own, which their program supplies
            _require_extra(name)
            module = import_module(f"{__name__}.{name}")
            channels.append(module.create(account_id, settings, webhooks))
    return channels


def unserved(config: "Config", channels: Iterable[Channel]) -> list[str]:
    """A warning for each channel that the config switches on and `channels` lack."""
    wanted = {name for name, _, _ in config.channels.enabled_accounts()}
    return [
        f"channels.{name} is not connected: it is not built in ({', '.join(PLATFORMS)}), "
        "so it needs a channel of your own, from `serve --app`"
        for name in sorted(wanted - {LOCAL, *(channel.name for channel in channels)})
    ]


def _require_extra(name: str) -> None:
    library = PLATFORMS[name]
    if library and find_spec(library) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", f"openclaw-store[{name}]"])
        raise ConfigError(f"channels.{name} needs a library that is not installed. Run: {command}")
