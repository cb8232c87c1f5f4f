"""Which messages are answered together, and how long each waits for the next.

Beside the configured debounce, the parts of one thought belong together: an album, a paste that
the platform split, and forwards with their comment. Only such parts wait for that.
"""

from openclaw_store.clock import SECOND, Millis
from openclaw_store.config.platforms import platform
from openclaw_store.config.policy import InboundPolicy
from openclaw_store.values.session import Batch, Message, Session

PART_WINDOW: Millis = 500
"""After a forward or a part of an album."""
PASTE_WINDOW: Millis = 1500
MAX_BATCH = 100

_SAME_MOMENT = 2 * SECOND
"""Platforms give the time in whole seconds."""


def open_batch(session: Session, message: Message) -> Batch:
    """What the same sender has debouncing in the same chat. A voice note waits by itself."""
    waiting = (m for m in session.having("debouncing") if not m.access.may_say_name)
    return tuple(m for m in waiting if has_same_source(m, message))


def has_same_source(one: Message, other: Message) -> bool:
    return (one.route, one.inbound.sender_id) == (other.route, other.inbound.sender_id)


def window(message: Message, policy: InboundPolicy) -> Millis:
    inbound = message.inbound
    if inbound.choice is not None:
        return 0
    if inbound.album is not None:
        return PART_WINDOW
    debounce = 0 if inbound.attachments and not policy.coalesce else policy.debounce_ms
    if inbound.may_continue:
        return max(debounce, PASTE_WINDOW)
    return max(debounce, PART_WINDOW) if inbound.forwarded else debounce


def joins(batch: Batch, message: Message, window: Millis) -> bool:
    last, inbound = batch[-1], message.inbound
    if len(batch) >= MAX_BATCH or inbound.choice is not None:
        return False
    if window and last.inbound.album == inbound.album:
        return True
    return _are_linked(last, message)


def is_unfinished(message: Message) -> bool:
    """More parts of the same message may follow."""
    return message.inbound.album is not None or message.inbound.may_continue


def continues_paste(session: Session, message: Message) -> bool:
    batch = open_batch(session, message)
    return bool(batch) and batch[-1].inbound.may_continue and sent_together(batch[-1], message)


def gone_ahead(session: Session, message: Message) -> Batch:
    """What belongs with the message, such as its comment, but as an ordinary one did not wait.

    It is empty once the agent has said or done anything about it.
    """
    ahead, run = session.having("queued"), session.run
    if ahead:
        ahead = [message for message in ahead if message.batch_id == ahead[-1].batch_id]
    elif run and not (run.replied or run.said):
        begun = any(entry.run_id == run.id and entry.role != "user" for entry in session.context)
        ahead = [] if begun else session.having("running")
    own = all(m.kind == "chat" and has_same_source(m, message) for m in ahead)
    if ahead and own and (message.inbound.forwarded or _may_be_cut(ahead[-1])):
        return tuple(ahead) if sent_together(ahead[-1], message) else ()
    return ()


def _are_linked(earlier: Message, later: Message) -> bool:
    one, other = earlier.inbound, later.inbound
    albums = one.album and other.album  # More pictures than an album holds come as several.
    linked = albums or one.forwarded or other.forwarded or one.may_continue or _may_be_cut(earlier)
    return bool(linked) and sent_together(earlier, later)


def _may_be_cut(message: Message) -> bool:
    shortest = platform(message.inbound.channel).shortest_paste_part
    return shortest is not None and len(message.inbound.text) >= shortest


def sent_together(earlier: Message, later: Message) -> bool:
    """By the platform's clock if it gives one, since after downtime all is received at once."""
    if earlier.inbound.sent_at and later.inbound.sent_at:
        return later.inbound.sent_at - earlier.inbound.sent_at <= _SAME_MOMENT
    return later.received_at - earlier.received_at <= _SAME_MOMENT
