"""Settles a send of unknown outcome from a chat's history, where that shows no key of ours."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from openclaw_store.channel import CannotTell, OutboundMessage, SafeToResend, Sent
from openclaw_store.clock import Millis

HISTORY_DEPTH = 100
"""How many of a chat's latest messages `settle` is to be given."""


class Sighting(NamedTuple):
    """A message in the history. It `matches` if it is ours and has the content in question."""

    id: str
    at: Millis
    matches: bool


class SentLog:
    """The latest confirmed sends, so that one of them cannot pass for a twin that came next."""

    def __init__(self) -> None:
        self._confirmed: deque[str] = deque(maxlen=2000)

    def confirm(self, platform_id: str | None) -> Sent:
        if platform_id:
            self._confirmed.append(platform_id)
        return Sent(platform_id)

    def settle(
        self, message: OutboundMessage, newest_first: Sequence[Sighting]
    ) -> Sent | SafeToResend | CannotTell:
        for seen in newest_first:
            if seen.at < message.created_at:
                return SafeToResend()
            if seen.matches and seen.id not in self._confirmed:
                return self.confirm(seen.id)
        return SafeToResend() if len(newest_first) < HISTORY_DEPTH else CannotTell()
