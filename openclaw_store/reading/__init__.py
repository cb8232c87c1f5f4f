"""Reading a database, whether or not a gateway runs on it. Quick to import."""

from openclaw_store.reading import rows
from openclaw_store.reading.reader import PAGE, Reader
from openclaw_store.reading.rows import Counts, Page, Row, SentRequest, Trace, UsageKey, UsageRow
from openclaw_store.reading.trace import sender_of

__all__ = [
    "PAGE",
    "Counts",
    "Page",
    "Reader",
    "Row",
    "SentRequest",
    "Trace",
    "UsageKey",
    "UsageRow",
    "rows",
    "sender_of",
]
