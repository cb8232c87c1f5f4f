"""Reply threading: which inbound message an outbound one refers to."""

from collections.abc import Sequence

from openclaw_store.config.policy import ReplyPolicy
from openclaw_store.outbound.tags import Reference


def reply_target(
    policy: ReplyPolicy, answering: Sequence[str | None], asked: Reference | None, *, first: bool
) -> str | None:
    """`asked` is what the model's tags say; `first` is true for the turn's first message."""
    mode = policy.reply_to_mode
    current = answering[-1] if answering else None
    if asked and (mode != "off" or policy.reply_tags_when_off):
        return asked.platform_id or current
    once = mode == "first" or (mode == "batched" and len(answering) > 1)
    return current if mode == "all" or (once and first) else None
