"""A row of the outbox: one request to a platform, and how far it has got."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.inbound import Choice, Media, Route

DeliveryAction = Literal["send", "edit", "delete"]
DeliveryStatus = Literal["pending", "sent", "failed", "cancelled"]


class Delivery(NamedTuple):
    id: int
    session_key: str
    route: Route
    kind: str
    """That of its reply, or `cleanup` for the deletion of a temporary message."""
    created_at: Millis
    expires_at: Millis
    due_at: Millis
    run_id: int | None = None
    message_id: int | None = None
    action: DeliveryAction = "send"
    platform_id: str | None = None
    """The message to edit or delete, or the one that the send made."""
    status: DeliveryStatus = "pending"
    in_flight: bool = False
    """Set in the commit before a request, so a crash during it is known to have been one."""
    in_doubt: bool = False
    """The last send had no answer: ask the platform before sending again."""
    attempts: int = 0
    failures: int = 0
    unknowns: int = 0
    maybe_duplicate: bool = False
    error: str | None = None
    sent_at: Millis | None = None
    voice: bool = False
    reply_to: str | None = None
    text: str = ""
    formatted: str | None = None
    media: Media | None = None
    choices: tuple[Choice, ...] = ()

    @property
    def key(self) -> str:
        """The time keeps it unique across databases, such as one restored from a backup."""
        return f"{self.created_at:012x}{self.id:012x}"

    @property
    def buttons(self) -> tuple[Choice, ...]:
        """Its choices, each with the id that a press carries back."""
        numbered = enumerate(self.choices)
        return tuple(Choice(label, id or f"{self.key}:{index}") for index, (label, id) in numbered)


def id_in(key: str) -> int | None:
    """The id in a `Delivery.key`; None if the text is no such key."""
    is_key = len(key) == 24 and not key.strip("0123456789abcdef")
    return int(key[12:], 16) if is_key else None
