"""How much room text takes in a model's context, and how to make it take less."""

from collections.abc import Iterable, Sequence

from openclaw_store.values.transcript import Entry

BYTES_PER_TOKEN = 4
_TOKENS_PER_FILE = 1500
_TOKENS_PER_ENTRY = 4


def tokens_in(text: str) -> int:
    """An estimate. It goes by bytes, since a Korean or Chinese character is most of a token."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // BYTES_PER_TOKEN


def tokens_of(entry: Entry) -> int:
    tokens = _TOKENS_PER_ENTRY + tokens_in(entry.model_text)
    if entry.role == "user":
        return tokens + _TOKENS_PER_FILE * len(entry.media)
    for call in entry.tool_calls:
        tokens += tokens_in(call.arguments)
    return tokens


def context_tokens(context: Sequence[Entry]) -> int:
    """What the provider counted at the latest call, plus an estimate for what came after it."""
    summarised_at = context[0].id if context and context[0].role == "summary" else 0
    tokens = 0
    for entry in reversed(context):
        if entry.usage and entry.usage.tokens and entry.id > summarised_at:
            return tokens + entry.usage.tokens
        tokens += tokens_of(entry)
    return tokens


def shortened(text: str, tokens: int) -> str:
    """`text` in about that many tokens: its start and its end, around a marker."""
    size = tokens_in(text)
    if size <= tokens:
        return text
    keep = len(text) * tokens // size
    head, tail = text[: keep - keep // 4], text[len(text) - keep // 4 :]
    return f"{head}\n[… {len(text) - keep:,} characters cut …]\n{tail}"


def fair_share(sizes: Iterable[int], total: int) -> int:
    """The largest cap that brings the sum of `sizes` within `total`."""
    ordered = sorted(sizes)
    for position, size in enumerate(ordered):
        share = total // (len(ordered) - position)
        if size > share:
            return share
        total -= size
    return max(ordered, default=0)
