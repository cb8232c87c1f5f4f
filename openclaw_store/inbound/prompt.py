"""From what people wrote to what the model reads."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from openclaw_store.clock import HOUR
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
_RECENT_FILES = 5
_RECENT_FOR = HOUR
_COALESCED_CHARS = 4000
_COALESCED_ATTACHMENTS = 20
_COALESCED_SOURCES = 10


class EntryText(NamedTuple):
    content: str
    """The people's own words."""
    prompt: str | None
    """The full text for the model, where that is more."""


def command_text(inbound: InboundMessage) -> str:
    """The text to read commands and directives from. A channel's wrapper is not part of it."""
    text = _unwrapped(inbound)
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


def with_transcript(message: Message, said: str) -> Message:
    """The message with what is said in its audio as part of its text."""
    inbound = message.inbound
    if not said or (said in inbound.text and any(f.transcribed for f in inbound.attachments)):
        return message  # After a crash, a recording is heard again.
    files = (f.model_copy(update={"transcribed": f.is_audio}) for f in inbound.attachments)
    changes = {"text": f"{inbound.text}\n{said}".lstrip(), "attachments": tuple(files)}
    words = f"{message.words}\n{said}".lstrip()
    return message._replace(inbound=inbound.model_copy(update=changes), words=words)


def compose(
    batches: Sequence[Batch],
    *,
    history: Sequence[Message],
    collected: bool,
    aborted: bool,
    policy: InboundPolicy,
    zone: tzinfo,
) -> EntryText:
    """One user entry for a turn or a steer."""
    latest = batches[-1][-1]
    content = prompt = "\n".join(_text_of(batch, policy) for batch in batches)
    if latest.kind == "chat":
        prompt = _framed(batches, _visible(history, policy), collected, policy, zone)
    elif latest.kind == "internal":
        prompt = framing.dated(latest, content, zone)
    if aborted:
        prompt = f"{ABORTED_NOTE}\n\n{prompt}"
    return EntryText(content, None if prompt == content else prompt)


def coalesced_text(batch: Batch) -> str:
    """The one text that Apple sent as several."""
    distinct: dict[str, str] = {}
    for message in _coalesced_sources(batch):
        if text := message.words.strip():
            distinct.setdefault(text.casefold(), text)
    merged = " ".join(distinct.values())
    return merged if len(merged) <= _COALESCED_CHARS else f"{merged[:_COALESCED_CHARS]}…[truncated]"


def attachments_of(batch: Batch, policy: InboundPolicy) -> tuple[Attachment, ...]:
    merged = _is_coalesced(batch, policy)
    sources = _coalesced_sources(batch) if merged else batch
    files = tuple(file for message in sources for file in message.inbound.attachments)
    return files[:_COALESCED_ATTACHMENTS] if merged else files


def earlier_attachments(
    turn: Batch, history: Sequence[Message], policy: InboundPolicy, *, opens_context: bool
) -> list[Attachment]:
    """The files that a turn may be about, though they came with other messages.

    Those are the ones that it quotes; else, in a group, anyone's recent pictures and the asker's
    recent files. Those of a thread's start are given once, to the turn that `opens_context`.
    """
    asking = turn[-1]
    recent = [
        (file, message.inbound.sender)
        for message in _visible(history, policy)
        if asking.received_at - message.received_at <= _RECENT_FOR
        for file in message.inbound.attachments
        if file.is_picture or message.inbound.sender_id == asking.inbound.sender_id
    ]
    quoted = [
        (file, quote.sender)
        for field, quote in framing.visible_quotes(turn)
        if opens_context or field != "thread_starter"
        for file in quote.attachments
    ]
    by_ref = {
        file.ref: file.model_copy(update={"earlier": True, "sender_id": sender and sender.id})
        for file, sender in quoted or recent[-_RECENT_FILES:]
    }
    return list(by_ref.values())


def overflow_line(text: str) -> str:
    return cut(" ".join(text.split()), _OVERFLOW_LINE_CHARS)


def overflow_text(overflow: Overflow) -> str:
    noun = "message" if overflow.dropped == 1 else "messages"
    header = f"{OVERFLOW_MARKER} Dropped {overflow.dropped} {noun} due to cap."
    return "\n".join([header, "Summary:", *(f"- {line}" for line in overflow.lines)])


def _framed(
    batches: Sequence[Batch],
    history: Sequence[Message],
    collected: bool,
    policy: InboundPolicy,
    zone: tzinfo,
) -> str:
    latest = batches[-1][-1]
    quotes = [framing.quote_blocks(batch, zone) for batch in batches]
    blocks = []
    if latest.inbound.chat_type != "direct" or any(quotes):
        blocks.append(framing.conversation_block(latest, zone))

    spoken = [_spoken(batch, policy, zone) for batch in batches]
    if collected:
        current = _collected(batches, quotes, spoken)
    else:
        blocks += [block for quoted in quotes for block in quoted]
        current = "\n".join(spoken)

    if history and not _wraps_its_own_history(latest.inbound):
        entries = [framing.history_entry(each, _as_written(each.inbound), zone) for each in history]
        current = framing.with_history(entries, current)
    return "\n\n".join([*blocks, current])


def _visible(history: Sequence[Message], policy: InboundPolicy) -> list[Message]:
    everyone = policy.context_visibility == "all"
    return [message for message in history if everyone or message.access.listed]


def _spoken(batch: Batch, policy: InboundPolicy, zone: tzinfo) -> str:
    latest = batch[-1]
    text = _text_of(tuple(map(_marked_if_forwarded, batch)) if len(batch) > 1 else batch, policy)
    if policy.message_prefix:
        text = f"{policy.message_prefix} {text}"
    if _wraps_its_own_history(latest.inbound):
        return text
    frame = framing.dated if latest.inbound.chat_type == "direct" else framing.attributed
    return frame(latest, text, zone)


def _marked_if_forwarded(message: Message) -> Message:
    origin = message.inbound.forwarded
    if not origin or origin.text or not message.words:
        return message
    shown = None if "forwarded" in message.access.hidden_quotes else origin.sender
    return message._replace(words=framing.forwarded(shown, message.words))


def _collected(batches: Sequence[Batch], quotes: list[list[str]], spoken: list[str]) -> str:
    """Each message keeps its own quotes beside it."""
    items = [COLLECTED_MARKER]
    for number, (batch, quoted, text) in enumerate(zip(batches, quotes, spoken, strict=True), 1):
        sender = batch[-1].inbound.sender
        origin = f" (from {framing.display_name(sender)})" if sender else ""
        items.append(f"---\nQueued #{number}{origin}\n" + "\n\n".join([*quoted, text]))
    return "\n\n".join(items)


def _text_of(batch: Batch, policy: InboundPolicy) -> str:
    if _is_coalesced(batch, policy):
        return coalesced_text(batch)
    return "\n".join(message.words for message in batch if message.words)


def _is_coalesced(batch: Batch, policy: InboundPolicy) -> bool:
    return policy.coalesce and len(batch) > 1


def _coalesced_sources(batch: Batch) -> Batch:
    return (*batch[:-1][: _COALESCED_SOURCES - 1], batch[-1])


def _as_written(inbound: InboundMessage) -> str:
    if _wraps_its_own_history(inbound):
        return inbound.text
    preferred = inbound.body_for_agent or inbound.command_body or inbound.raw_body
    return preferred or inbound.text or inbound.body_for_commands or ""


def _wraps_its_own_history(inbound: InboundMessage) -> bool:
    """A channel that does also gives the text without the wrapper. Anyone can type a marker."""
    if inbound.body_for_agent or not _split_history(inbound.text)[0]:
        return False
    clean = _unwrapped(inbound)
    return inbound.channel == LOCAL if clean is None else CURRENT_MARKER not in clean


def _split_history(text: str) -> tuple[str, str]:
    """The wrapped history, markers included, and the current message."""
    history, _, current = text.rpartition(CURRENT_MARKER)
    if HISTORY_MARKER not in history:
        return "", text
    current = current.lstrip()
    return text[: len(text) - len(current)], current


def _unwrapped(inbound: InboundMessage) -> str | None:
    bodies = inbound.body_for_commands, inbound.command_body, inbound.raw_body
    return next((body for body in bodies if body is not None), None)
