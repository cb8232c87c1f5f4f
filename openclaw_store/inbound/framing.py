"""Labels, envelopes and context blocks: how a prompt shows who said what, without trusting it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache

from openclaw_store.clock import MINUTE, SECOND, Millis
from openclaw_store.config.platforms import platform
from openclaw_store.text import cut
from openclaw_store.values.inbound import Quote, Sender
from openclaw_store.values.session import Batch, Message

HISTORY_MARKER = "[Chat messages since your last reply - for context]"
CURRENT_MARKER = "[Current message - respond to this]"
DOCUMENT_END = "[End of the untrusted content]"

_CONVERSATION_LABEL = "Conversation info (untrusted metadata):"
_QUOTE_LABELS = {
    "thread_starter": "Thread starter (untrusted, for context):",
    "reply_to": "Reply target of current user message (untrusted, for context):",
    "forwarded": "Forwarded message context (untrusted metadata):",
}
_MAX_BLOCK_STRING = 2000
_MAX_QUOTE_CHARS = 65_000
"""Room for a whole message on any platform."""
_YEAR_9999: Millis = 253_370_764_800_000

_ROUND_BRACKETS = str.maketrans("[]", "()")
_MARKERS = (HISTORY_MARKER, CURRENT_MARKER, DOCUMENT_END)
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)), re.IGNORECASE)
_DATE = re.compile(r"\A\[\w+ \d{4}-\d\d-\d\d \d\d:\d\d \S*\] ")


def display_name(sender: Sender) -> str:
    return one_line(sender.name or sender.username or sender.tag or "") or _address(sender)


def label(sender: Sender) -> str:
    name, address = display_name(sender), _address(sender)
    return f"{name} ({address})" if address and address != name else name


def one_line(text: str) -> str:
    """`text` as it may stand inside one of our square brackets."""
    return " ".join(text.split()).translate(_ROUND_BRACKETS)


def defused(text: str) -> str:
    """`text` with none of our markers left in it."""
    return _MARKER.sub(lambda found: one_line(found[0]), text)


def dated(message: Message, text: str, zone: tzinfo) -> str:
    """The date goes on the message, since in the system prompt it would spoil the cache."""
    return f"[{_minute(_sent_at(message) // MINUTE, zone)}] {text}"


def undated(prompt: str) -> str:
    return _DATE.sub("", prompt)


def attributed(message: Message, text: str, zone: tzinfo) -> str:
    """`text` behind the message's envelope and its sender's label."""
    inbound = message.inbound
    when = f"{_local(_sent_at(message), zone):%a %Y-%m-%d %H:%M:%S %Z}"
    envelope = one_line(f"{platform(inbound.channel).title} {inbound.conversation} {when}")
    who = f"{label(inbound.sender)}: " if inbound.sender else ""
    return f"[{envelope}] {who}{defused(text)}"


def forwarded(author: Sender | None, text: str) -> str:
    """Marks a forward off from the comment that came with it."""
    source = f" from {label(author)}" if author else ""
    return f"[Forwarded{source}]\n> {_quoted(defused(text))}"


def history_entry(message: Message, text: str, zone: tzinfo) -> str:
    """Further lines are quoted, so that none can pass for another person's entry."""
    files = [f"<media: {one_line(file.mime)}>" for file in message.inbound.attachments]
    return attributed(message, " ".join(filter(None, [_quoted(text), *files])), zone)


def with_history(entries: Sequence[str], current: str) -> str:
    if not entries:
        return current
    return "\n".join([HISTORY_MARKER, *entries, "", CURRENT_MARKER, current])


def conversation_block(message: Message, zone: tzinfo) -> str:
    inbound = message.inbound
    fields = {
        "chat_id": inbound.conversation,
        "message_id": inbound.id,
        "sender": label(inbound.sender) if inbound.sender else None,
        "timestamp": _timestamp(_sent_at(message), zone),
        "group_subject": inbound.subject,
    }
    return _block(_CONVERSATION_LABEL, fields)


def quote_blocks(batch: Batch, zone: tzinfo) -> list[str]:
    """A block for each different thing that the batch quotes and the model may see."""
    blocks = []
    for field, quote in visible_quotes(batch):
        fields = {
            "message_id": quote.id,
            "sender": label(quote.sender) if quote.sender else None,
            "timestamp": _timestamp(quote.sent_at, zone),
        }
        # A thread's start comes again with every message in it.
        limit = _MAX_BLOCK_STRING if field == "thread_starter" else _MAX_QUOTE_CHARS
        blocks.append(_block(_QUOTE_LABELS[field], fields, cut(quote.text, limit)))
    return list(dict.fromkeys(blocks))


def visible_quotes(batch: Batch) -> Iterator[tuple[str, Quote]]:
    """Each with the name of the field that holds it."""
    for field in _QUOTE_LABELS:
        for message in batch:
            quote = getattr(message.inbound, field)
            if quote and field not in message.access.hidden_quotes:
                yield field, quote


def _block(title: str, fields: Mapping[str, str | None], text: str = "") -> str:
    bounded = {key: cut(value, _MAX_BLOCK_STRING) for key, value in fields.items() if value}
    body = json.dumps(bounded | ({"body": text} if text else {}), ensure_ascii=False)
    # JSON escapes keep the meaning, and leave nothing that could end the fence or pass for ours.
    body = body.replace("```", r"\u0060" * 3)
    body = _MARKER.sub(lambda found: r"\u005b" + found[0][1:], body)
    return f"{title}\n```json\n{body}\n```"


def _address(sender: Sender) -> str:
    return one_line(sender.phone or sender.id)


def _quoted(text: str) -> str:
    return "\n> ".join(text.splitlines())


def _sent_at(message: Message) -> Millis:
    claimed = message.inbound.sent_at
    return claimed if claimed and 0 < claimed < _YEAR_9999 else message.received_at


@lru_cache(maxsize=1)
def _minute(minutes: int, zone: tzinfo) -> str:
    return f"{_local(minutes * MINUTE, zone):%a %Y-%m-%d %H:%M %Z}"


def _local(at: Millis, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(at // SECOND, zone)


def _timestamp(at: Millis | None, zone: tzinfo) -> str | None:
    return _local(at, zone).isoformat() if at is not None and 0 <= at < _YEAR_9999 else None
