"""From what people wrote to what the model reads."""

from collections.abc import Sequence
from typing import NamedTuple

from openclaw_store.config.policy import InboundPolicy
from openclaw_store.inbound import directives, framing
from openclaw_store.inbound.framing import CURRENT_MARKER, HISTORY_MARKER
from openclaw_store.text import cut
from openclaw_store.values.inbound import LOCAL, Attachment, InboundMessage
from openclaw_store.values.session import Batch, Message, Overflow

ABORTED_NOTE = "Note: the user aborted the previous run. Do not resume it unless they ask."
COLLECTED_MARKER = "[Queued messages while agent was busy]"
OVERFLOW_MARKER = "[Queue overflow]"

_OVERFLOW_LINE_CHARS = 160
_IMESSAGE_CHARS = 4000
_IMESSAGE_ATTACHMENTS = 20
_IMESSAGE_SOURCES = 10


class Prompt(NamedTuple):
    content: str
    """The people's own words."""
    prompt: str | None
    """The full text for the model, where that is more."""


def command_text(inbound: InboundMessage) -> str:
    """The text to read commands and directives from. A channel's wrapper is not part of it."""
    text = _first_set(inbound.body_for_commands, inbound.command_body, inbound.raw_body)
    return inbound.text if text is None else text


def words_of(inbound: InboundMessage, typed: str, stripped: str) -> str:
    """The model's text, less the directives that `typed` has and `stripped` has not."""
    text = _as_written(inbound)
    if stripped == typed:
        return text
    obeyed = {found.text for found in directives.find(typed)}
    obeyed -= {found.text for found in directives.find(stripped)}
    history, current = _split_history(text) if _wraps_its_own_history(inbound) else ("", text)
    found_again = [found for found in directives.find(current) if found.text in obeyed]
    return history + directives.remove(current, found_again)


def compose(
    batches: Sequence[Batch],
    *,
    history: Sequence[Message],
    collected: bool,
    aborted: bool,
    policy: InboundPolicy,
) -> Prompt:
    """One user entry for a turn or a steer."""
    texts = [_text_of(batch, policy) for batch in batches]
    content = prompt = "\n".join(texts)
    if batches[-1][-1].kind == "chat":
        prompt = _framed(batches, texts, history, collected, policy)
    if aborted:
        prompt = f"{ABORTED_NOTE}\n\n{prompt}"
    return Prompt(content, None if prompt == content else prompt)


def merge_imessage(batch: Batch) -> str:
    """The one text that Apple sent as several."""
    distinct: dict[str, str] = {}
    for message in _imessage_sources(batch):
        if text := message.words.strip():
            distinct.setdefault(text.casefold(), text)
    merged = " ".join(distinct.values())
    return merged if len(merged) <= _IMESSAGE_CHARS else f"{merged[:_IMESSAGE_CHARS]}…[truncated]"


def attachments_of(batch: Batch, policy: InboundPolicy) -> tuple[Attachment, ...]:
    merged = _is_imessage_merge(batch, policy)
    sources = _imessage_sources(batch) if merged else batch
    files = tuple(file for message in sources for file in message.inbound.attachments)
    return files[:_IMESSAGE_ATTACHMENTS] if merged else files


def attachment_lines(items: Sequence[tuple[str, str]]) -> str:
    """A line for each path and MIME type."""
    lines = []
    for number, (path, mime) in enumerate(items, 1):
        position = f" {number}/{len(items)}" if len(items) > 1 else ""
        lines.append(f"[media attached{position}: {path} ({mime})]")
    return "\n".join(lines)


def overflow_line(text: str) -> str:
    return cut(" ".join(text.split()), _OVERFLOW_LINE_CHARS)


def overflow_text(overflow: Overflow) -> str:
    noun = "message" if overflow.dropped == 1 else "messages"
    header = f"{OVERFLOW_MARKER} Dropped {overflow.dropped} {noun} due to cap."
    return "\n".join([header, "Summary:", *(f"- {line}" for line in overflow.lines)])


def _framed(
    batches: Sequence[Batch],
    texts: Sequence[str],
    history: Sequence[Message],
    collected: bool,
    policy: InboundPolicy,
) -> str:
    latest = batches[-1][-1]
    quotes = [framing.quote_blocks(batch) for batch in batches]
    blocks = []
    if latest.inbound.chat_type != "direct" or any(quotes):
        blocks.append(framing.conversation_block(latest))

    spoken = [_spoken(batch[-1], text, policy) for batch, text in zip(batches, texts, strict=True)]
    if collected:
        current = _collected(batches, quotes, spoken)
    else:
        blocks += [block for quoted in quotes for block in quoted]
        current = "\n".join(spoken)

    if history and not _wraps_its_own_history(latest.inbound):
        everyone = policy.context_visibility == "all"
        visible = (message for message in history if everyone or message.access.listed)
        entries = [framing.history_entry(each, _as_written(each.inbound)) for each in visible]
        current = framing.with_history(entries, current)
    return "\n\n".join([*blocks, current])


def _spoken(message: Message, text: str, policy: InboundPolicy) -> str:
    if policy.message_prefix:
        text = f"{policy.message_prefix} {text}"
    if message.inbound.chat_type == "direct" or _wraps_its_own_history(message.inbound):
        return text
    return framing.attributed(message, text)


def _collected(batches: Sequence[Batch], quotes: list[list[str]], spoken: list[str]) -> str:
    """Each message keeps its own quotes beside it."""
    items = [COLLECTED_MARKER]
    for number, (batch, quoted, text) in enumerate(zip(batches, quotes, spoken, strict=True), 1):
        sender = batch[-1].inbound.sender
        origin = f" (from {framing.display_name(sender)})" if sender else ""
        items.append(f"---\nQueued #{number}{origin}\n" + "\n\n".join([*quoted, text]))
    return "\n\n".join(items)


def _text_of(batch: Batch, policy: InboundPolicy) -> str:
    if _is_imessage_merge(batch, policy):
        return merge_imessage(batch)
    return "\n".join(message.words for message in batch if message.words)


def _is_imessage_merge(batch: Batch, policy: InboundPolicy) -> bool:
    return policy.coalesce and len(batch) > 1


def _imessage_sources(batch: Batch) -> Batch:
    return (*batch[:-1][: _IMESSAGE_SOURCES - 1], batch[-1])


def _as_written(inbound: InboundMessage) -> str:
    if _wraps_its_own_history(inbound):
        return inbound.text
    preferred = inbound.body_for_agent or inbound.command_body or inbound.raw_body
    return preferred or inbound.text or inbound.body_for_commands or ""


def _wraps_its_own_history(inbound: InboundMessage) -> bool:
    """A channel that does also gives the text without the wrapper. Anyone can type a marker."""
    if inbound.body_for_agent or not _split_history(inbound.text)[0]:
        return False
    clean = _first_set(inbound.body_for_commands, inbound.command_body, inbound.raw_body)
    return inbound.channel == LOCAL if clean is None else CURRENT_MARKER not in clean


def _split_history(text: str) -> tuple[str, str]:
    """The wrapped history, markers included, and the current message."""
    history, _, current = text.rpartition(CURRENT_MARKER)
    if HISTORY_MARKER not in history:
        return "", text
    current = current.lstrip()
    return text[: len(text) - len(current)], current


def _first_set(*texts: str | None) -> str | None:
    for text in texts:
        if text is not None:
            return text
    return None
