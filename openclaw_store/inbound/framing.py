"""Labels, envelopes and context blocks: how a prompt shows who said what, without trusting it."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from openclaw_store.clock import SECOND, Millis
from openclaw_store.text import cut
from openclaw_store.values.inbound import Sender
from openclaw_store.values.session import Batch, Message

HISTORY_MARKER = "[Chat messages since your last reply - for context]"
CURRENT_MARKER = "[Current message - respond to this]"

_CONVERSATION_LABEL = "Conversation info (untrusted metadata):"
_QUOTE_LABELS = {
    "thread_starter": "Thread starter (untrusted, for context):",
    "reply_to": "Reply target of current user message (untrusted, for context):",
    "forwarded": "Forwarded message context (untrusted metadata):",
}
_MAX_BLOCK_STRING = 2000
_YEAR_9999: Millis = 253_370_764_800_000

_CHANNEL_TITLES = {"whatsapp": "WhatsApp", "imessage": "iMessage", "msteams": "Teams"}
_ROUND_BRACKETS = str.maketrans("[]", "()")
_MARKER = re.compile("|".join(map(re.escape, (HISTORY_MARKER, CURRENT_MARKER))), re.IGNORECASE)


def display_name(sender: Sender) -> str:
    return _one_line(sender.name or sender.username or sender.tag or "") or _address(sender)


def label(sender: Sender) -> str:
    name, address = display_name(sender), _address(sender)
    return f"{name} ({address})" if address and address != name else name


def attributed(message: Message, text: str) -> str:
    """`text` behind the message's envelope and its sender's label, with no marker left in it."""
    inbound = message.inbound
    channel = _CHANNEL_TITLES.get(inbound.channel) or inbound.channel.capitalize()
    when = time.strftime("%a %Y-%m-%d %H:%M:%S %Z", time.localtime(_sent_at(message) // SECOND))
    envelope = _one_line(f"{channel} {inbound.conversation} {when}")
    who = f"{label(inbound.sender)}: " if inbound.sender else ""
    return f"[{envelope}] {who}{_MARKER.sub(lambda found: _one_line(found[0]), text)}"


def history_entry(message: Message, text: str) -> str:
    """Further lines are quoted, so that none can pass for another person's entry."""
    files = [f"<media: {_one_line(file.mime)}>" for file in message.inbound.attachments]
    return attributed(message, " ".join(filter(None, ["\n> ".join(text.splitlines()), *files])))


def with_history(entries: Sequence[str], current: str) -> str:
    if not entries:
        return current
    return "\n".join([HISTORY_MARKER, *entries, "", CURRENT_MARKER, current])


def conversation_block(message: Message) -> str:
    inbound = message.inbound
    fields = {
        "chat_id": inbound.conversation,
        "message_id": inbound.id,
        "sender": label(inbound.sender) if inbound.sender else None,
        "timestamp": _timestamp(_sent_at(message)),
        "group_subject": inbound.subject,
    }
    return _block(_CONVERSATION_LABEL, fields)


def quote_blocks(batch: Batch) -> list[str]:
    """A block for each different thing that the batch quotes and the model may see."""
    return list(dict.fromkeys(_quote_blocks(batch)))


def _quote_blocks(batch: Batch) -> Iterator[str]:
    for field, title in _QUOTE_LABELS.items():
        for message in batch:
            quote = getattr(message.inbound, field)
            if quote and field not in message.access.hidden_quotes:
                fields = {
                    "message_id": quote.id,
                    "sender": label(quote.sender) if quote.sender else None,
                    "timestamp": _timestamp(quote.sent_at),
                    "body": quote.text,
                }
                yield _block(title, fields)


def _block(title: str, fields: Mapping[str, str | None]) -> str:
    bounded = {key: cut(value, _MAX_BLOCK_STRING) for key, value in fields.items() if value}
    body = json.dumps(bounded, ensure_ascii=False)
    # JSON escapes keep the meaning, and leave nothing that could end the fence or pass for ours.
    body = body.replace("```", r"\u0060" * 3)
    body = _MARKER.sub(lambda found: r"\u005b" + found[0][1:], body)
    return f"{title}\n```json\n{body}\n```"


def _address(sender: Sender) -> str:
    return _one_line(sender.phone or sender.id)


def _one_line(text: str) -> str:
    return " ".join(text.split()).translate(_ROUND_BRACKETS)


def _sent_at(message: Message) -> Millis:
    claimed = message.inbound.sent_at
    return claimed if claimed and 0 < claimed < _YEAR_9999 else message.received_at


def _timestamp(at: Millis | None) -> str | None:
    if at is None or not 0 <= at < _YEAR_9999:
        return None
    return datetime.fromtimestamp(at // SECOND, UTC).isoformat()
