"""What makes two deliveries one message."""

from hashlib import blake2b

from openclaw_store.values.inbound import InboundMessage


def dedupe_key(inbound: InboundMessage, scope: str) -> str | None:
    """The same for the same id on the same route. The text and the time play no part."""
    if inbound.id is None:
        return None
    account = inbound.bot_id or inbound.account
    parts = (scope, inbound.channel, account, inbound.conversation, inbound.thread, inbound.id)
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()
