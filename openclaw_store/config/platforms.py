"""What a platform declares about itself, and finding that by a channel's name.

A platform is a package with a `PLATFORM`, and a `DIALECT` if it has a markup of its own. It is
imported only when a config or a channel names it.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType

from openclaw_store.config.accounts import ChannelSettings, PreviewMode
from openclaw_store.config.policy import ReplyToMode, TableMode
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import LOCAL

BUILT_IN_PLATFORMS = ("telegram", "discord", "slack", "whatsapp", "imessage", "msteams", "matrix")
"""Each is a folder of `openclaw_service.channels`. Other packages use the entry point."""
ENTRY_POINT = "openclaw_store.channels"


@dataclass(frozen=True, slots=True)
class PlatformFacts:
    title: str
    settings: type[ChannelSettings] = ChannelSettings
    channel: str | None = None
    """The `Channel` class, as `module:name`. It is called with an account's id and settings."""
    library: str | None = None
    """A module that it needs, which the extra of the platform's name installs."""

    short_name: str | None = None
    """Another prefix for its ids in a list, as in `tg:123`."""
    sender_id: str = ".*"
    """Matches any sender's id, as `room_id` does any room's: the config is checked by them."""
    room_id: str = ".*"
    case_sensitive_ids: bool = False
    shortest_paste_part: int | None = None
    """Its clients may cut a long paste as early as this, at the end of a paragraph."""

    # What holds where the config says nothing.
    text_limit: int | None = 4000
    max_lines: int | None = None
    tables: TableMode = "code"
    reply_to_mode: ReplyToMode = "all"
    reply_tags_when_off: bool = True
    preview: PreviewMode = "off"
    coalesce_min_chars: int | None = None
    history_limit: int = 50
    debounces_groups: bool = True


@lru_cache(256)
def platform(name: str) -> PlatformFacts:
    """The facts of the channel with that name. One that no package declares gets the defaults."""
    if name == LOCAL:
        return PlatformFacts("Local", text_limit=None, tables="off")
    package = platform_package(name)
    return package.PLATFORM if package else PlatformFacts(name.capitalize())


def platform_package(name: str) -> ModuleType | None:
    if name in BUILT_IN_PLATFORMS:
        return import_module(f"openclaw_service.channels.{name}")
    path = _installed().get(name)
    try:
        return import_module(path) if path else None
    except ImportError as error:
        raise ConfigError(f"channels.{name}: {error}; reinstall the package of {path}") from error


@cache
def _installed() -> dict[str, str]:
    return {point.name: point.module for point in entry_points(group=ENTRY_POINT)}
