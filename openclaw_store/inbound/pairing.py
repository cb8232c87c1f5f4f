"""Pairing: the code that a stranger is given, for the operator to approve."""

from collections.abc import Iterable
from random import Random

from openclaw_store.clock import Millis
from openclaw_store.errors import NotFound
from openclaw_store.values.inbound import InboundMessage
from openclaw_store.values.pairing import CODE_LIFETIME, PairedSender, Pairing

CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
"""Nothing that can be misread: no 0, O, 1 or I."""
CODE_LENGTH = 8
MAX_PENDING = 3
"""Requests per channel account."""


def new_code(random: Random) -> str:
    return "".join(random.choices(CODE_ALPHABET, k=CODE_LENGTH))


class PairingBook:
    """Who has asked, and who is paired. Immutable, so a failed commit has nothing to undo."""

    def __init__(self, pairings: Iterable[Pairing]) -> None:
        latest = {pairing[:3]: pairing for pairing in pairings}
        self._pairings = [p for p in latest.values() if p.code or p.approved_at]
        self.paired = {
            p[:3]: PairedSender(*p[:3], bool(p.owner)) for p in self._pairings if p.approved_at
        }

    def including(self, pairing: Pairing, now: Millis) -> "PairingBook":
        approved = (p for p in self._pairings if p.approved_at)
        return PairingBook([*approved, *self._pending(now), pairing])

    def request(self, inbound: InboundMessage, now: Millis, random: Random) -> Pairing | None:
        """A new request; None if this sender has one already, or too many others do."""
        account, sender = (inbound.channel, inbound.account), inbound.sender
        asking = [p.sender_id for p in self._pending(now) if p[:2] == account]
        if sender is None or sender.id in asking or len(asking) >= MAX_PENDING:
            return None
        if (*account, sender.id) in self.paired:  # Approved while this message was on its way.
            return None
        return Pairing(*account, sender.id, sender.name or sender.username, new_code(random), now)

    def approve(self, channel: str, code: str, now: Millis, *, owner: bool) -> Pairing:
        for pairing in self._pending(now):
            if (pairing.channel, pairing.code) == (channel, code.strip().upper()):
                return pairing._replace(code=None, approved_at=now, owner=owner)
        raise NotFound(
            f"No request on {channel} has the code {code}. A code lasts an hour; "
            "`openclaw-store pairing list` shows those that wait."
        )

    def revoke(self, channel: str, sender_id: str) -> list[Pairing]:
        """On every account of the channel."""
        found = [p for p in self._pairings if (p.channel, p.sender_id) == (channel, sender_id)]
        if not found:
            raise NotFound(
                f"{sender_id} is not paired on {channel}. "
                "`openclaw-store pairing list` shows who is."
            )
        return [p._replace(code=None, approved_at=None, owner=False) for p in found]

    def _pending(self, now: Millis) -> list[Pairing]:
        return [p for p in self._pairings if p.code and now < p.requested_at + CODE_LIFETIME]
