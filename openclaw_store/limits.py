"""The stated limits. Input past one is refused by name."""

MAX_TEXT_BYTES = 1_000_000
MAX_ATTACHMENT_BYTES = 50_000_000
MAX_JSON_DEPTH = 64
MAX_MODEL_CALLS = 50
MAX_DETAILS_BYTES = 8192

MAX_CONTEXT_ENTRIES = 2000
"""The most transcript entries that a turn reads. The built-in loop compacts before this."""
