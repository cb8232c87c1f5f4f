"""How much room text takes in a model's context, and how to make it take less."""

from collections.abc import Iterable, Sequence

from openclaw_store.config.policy import CompactionPolicy
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.values.transcript import Entry

BYTES_PER_TOKEN = 4
MIN_ENTRY_TOKENS = 250
"""An entry is never shortened below this."""

_TOKENS_PER_IMAGE = 1500
_TOKENS_PER_ENTRY = 4
_MAX_KEPT_ENTRIES = MAX_CONTEXT_ENTRIES // 4
_MIN_PROMPT_TOKENS = 8000


def bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def tokens_in(text: str) -> int:
    """An estimate. It goes by bytes, since a Korean or Chinese character is most of a token."""
    return bytes_in(text) // BYTES_PER_TOKEN


def tokens_of(entry: Entry) -> int:
    """What is sent of an entry."""
    if entry.withheld == "all":
        return _TOKENS_PER_ENTRY
    tokens = tokens_in(entry.model_text)
    if entry.token_limit:
        tokens = min(tokens, entry.token_limit)
    if entry.media and entry.role == "user" and not entry.images_refused:
        tokens += _TOKENS_PER_IMAGE * sum(m.mime.startswith("image/") for m in entry.media)
    for call in entry.tool_calls:
        tokens += tokens_in(call.arguments)
    return tokens + _TOKENS_PER_ENTRY


def total_tokens(entries: Iterable[Entry]) -> int:
    return sum(map(tokens_of, entries))


def context_tokens(context: Sequence[Entry], overhead: int = 0) -> int:
    """What the provider counted at the latest call, plus an estimate for what came after it.

    A count includes `overhead`, the system prompt and the tools.
    """
    summarised_at = context[0].id if context and context[0].role == "summary" else 0
    tokens = 0
    for entry in reversed(context):
        if entry.usage and entry.usage.tokens and entry.id > summarised_at:
            return tokens + entry.usage.tokens
        tokens += tokens_of(entry)
    return tokens + overhead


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


def compaction_threshold(window: int, policy: CompactionPolicy) -> int:
    """The window minus the reserve, which may not squeeze the prompt out of a small window."""
    return max(window - policy.reserve_tokens, min(_MIN_PROMPT_TOKENS, window // 2))


def start_of_latest(context: Sequence[Entry], tokens: int, at_most: int) -> int:
    """Where the latest whole turns that fit in `tokens` begin."""
    starts = (cut for cut in cut_points(context, tokens) if context[cut].role == "user")
    return min([at_most, *starts])


def cut_points(context: Sequence[Entry], keep: int) -> list[int]:
    """The places, first to last, that leave at most `keep` tokens and part no call and result."""
    cuts: list[int] = []
    awaited: set[str | None] = set()
    for position in range(len(context) - 1, max(len(context) - _MAX_KEPT_ENTRIES, 0) - 1, -1):
        entry = context[position]
        keep -= tokens_of(entry)
        if keep < 0:
            break
        if entry.role == "tool":
            awaited.add(entry.call_id)
        awaited.difference_update(call.id for call in entry.tool_calls)
        if not awaited:
            cuts.append(position)
    return cuts[::-1]
