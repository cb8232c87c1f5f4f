"""The stated limits. Input past one is refused by name."""

MAX_TEXT_BYTES = 1_000_000
MAX_ATTACHMENT_BYTES = 50_000_000
MAX_JSON_DEPTH = 64
MAX_MODEL_CALLS = 50
MAX_DETAILS_BYTES = 8192

MAX_DOCUMENT_CHARS = 100_000
"""For all the documents of one turn together."""
MAX_DOCUMENT_PAGES = 500
MAX_UNPACKED_BYTES = 200_000_000
MAX_READING_SECONDS = 20
MAX_READING_BYTES = 1_000_000_000
"""The memory that reading one file may take."""

MAX_PICTURE_PIXELS = 80_000_000
MAX_PICTURE_SIDE = 2000
MAX_PICTURE_BYTES = 1_500_000
"""A picture is shrunk to fit this and the side's limit."""

MAX_CONTEXT_ENTRIES = 2000
"""The most transcript entries that a turn reads, beside a summary. Compaction comes first."""


def nests_too_deep(parsed: object) -> bool:
    """Whether parsed JSON has more than `MAX_JSON_DEPTH` levels."""
    level = [parsed]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    return True
