"""Fitting text into a small space."""


def cut(text: str, limit: int) -> str:
    """At most `limit` characters, the last being an ellipsis if any were lost."""
    return text if len(text) <= limit else text[: limit - 1] + "…"
