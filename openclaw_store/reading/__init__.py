"""Reading a database, whether or not a gateway runs on it. Quick to import."""

from openclaw_store.reading import rows
from openclaw_store.reading.reader import PAGE, Reader
from openclaw_store.reading.rows import Page, Row

__all__ = ["PAGE", "Page", "Reader", "Row", "rows"]
