"""Reading a database, whether or not a gateway runs on it. Quick to import."""

from openclaw_store.reading.reader import Reader

__all__ = ["Reader"]
