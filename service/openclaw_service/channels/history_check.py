"""Settles a send of unknown outcome from a chat's history, where that shows no key of ours."""

from collections.abc import Sequence
from typing import NamedTuple

from openclaw_store import CannotTell, OutboundMessage, SafeToResend, Sent
from openclaw_store.clock import MINUTE, Millis

HISTORY_DEPTH = 100
"""How many of a chat's latest messages `look_for` is to be given."""

CLOCK_SKEW = MINUTE
"""How far a platform's clock may be behind ours. The gateway knows the twins of that time."""


class Sighting(NamedTuple):
    """A message in the history. It `matches` if it is ours and has the content in question."""

    id: str
    at: Millis
    matches: bool


def look_for(
    message: OutboundMessage, newest_first: Sequence[Sighting], skew: Millis = CLOCK_SKEW
) -> Sent | SafeToResend | CannotTell:
    for seen in newest_first:
        if seen.at < message.created_at - skew:
            return SafeToResend()
        if seen.matches:
            return Sent(seen.id)
    return SafeToResend() if len(newest_first) < HISTORY_DEPTH else CannotTell()
