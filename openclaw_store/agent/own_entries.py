"""Moved to `protocol`."""

from openclaw_store.agent.protocol import own_entries

__all__ = ["own_entries"]
