"""Senders who have asked to be paired, and those who are."""

from typing import NamedTuple

from openclaw_store.clock import HOUR, Millis

CODE_LIFETIME: Millis = HOUR


class Pairing(NamedTuple):
    channel: str
    account: str
    sender_id: str
    sender_name: str | None
    code: str | None
    requested_at: Millis
    approved_at: Millis | None = None
    owner: bool = False


class PairedSender(NamedTuple):
    """A paired sender."""

    channel: str
    account: str
    sender_id: str
    owner: bool = False
