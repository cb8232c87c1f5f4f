"""OpenClaw's message pipeline, durable on SQLite.

Names are imported when first used, so that a command which only reads starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openclaw_store.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name[0].isupper() or name in ("tool", "__all__"):
        return getattr(import_module("openclaw_store.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
