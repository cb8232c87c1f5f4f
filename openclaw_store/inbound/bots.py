"""The budget that keeps two bots from answering each other for ever."""

from dataclasses import dataclass, field

from openclaw_store.clock import SECOND, Millis
from openclaw_store.config.accounts import BotLoopProtection
from openclaw_store.values.inbound import InboundMessage

_MOST_PAIRS = 10_000


@dataclass(slots=True)
class _Exchange:
    heard: dict[object, Millis] = field(default_factory=dict)
    """By message, so that a redelivery is counted once."""
    muted_until: Millis = 0


class BotLoops:
    def __init__(self) -> None:
        self._pairs: dict[object, _Exchange] = {}
        """The one heard from longest ago comes first."""

    def is_muted(self, inbound: InboundMessage, limits: BotLoopProtection, now: Millis) -> bool:
        """Count a bot's message. Either direction between the same two draws on one budget."""
        if not limits.enabled:
            return False
        exchange = self._exchange(inbound)
        if now < exchange.muted_until:
            return True
        since = now - limits.window_seconds * SECOND
        exchange.heard = {message: at for message, at in exchange.heard.items() if at > since}
        exchange.heard.setdefault((inbound.sender_id, inbound.id or object()), now)
        if len(exchange.heard) <= limits.max_events_per_window:
            return False
        exchange.heard, exchange.muted_until = {}, now + limits.cooldown_seconds * SECOND
        return True

    def _exchange(self, inbound: InboundMessage) -> _Exchange:
        bots = frozenset((inbound.sender_id, inbound.bot_id or inbound.account))
        key = (inbound.channel, inbound.conversation, bots)
        self._pairs[key] = self._pairs.pop(key, _Exchange())
        if len(self._pairs) > _MOST_PAIRS:
            del self._pairs[next(iter(self._pairs))]
        return self._pairs[key]
