"""A list of senders from the config, as it reads on one channel."""

import re
from collections.abc import Iterable

from openclaw_store.config.platforms import platform
from openclaw_store.values.inbound import Sender

_PHONE_NUMBER = re.compile(r"\+[\d ().-]+")


class Allowlist:
    """Only ids and phone numbers match. Anyone can take a name or a username."""

    def __init__(self, entries: Iterable[str], channel: str, *, case_sensitive: bool) -> None:
        self._case_sensitive = case_sensitive
        ids = {without_prefix(entry, channel) for entry in entries}
        self.everyone = "*" in ids
        self._ids = {self._normal(each) for each in ids - {"*", ""}}

    def __bool__(self) -> bool:
        return self.everyone or bool(self._ids)

    def names(self, sender: Sender | None) -> bool:
        """The sender is listed in person, not by `*`."""
        if sender is None or not self._ids:
            return False
        if self._normal(sender.id) in self._ids:
            return True
        digits = _digits(sender.phone or "")
        return bool(digits) and not self._ids.isdisjoint((digits, f"+{digits}"))

    def admits(self, sender: Sender | None) -> bool:
        return self.everyone or self.names(sender)

    def _normal(self, sender_id: str) -> str:
        if _PHONE_NUMBER.fullmatch(sender_id):
            return f"+{_digits(sender_id)}"
        return sender_id if self._case_sensitive else sender_id.lower()


def without_prefix(entry: str, channel: str) -> str:
    """Another channel's prefix stays on, so that its entry matches nobody here."""
    for prefixes in ((channel, platform(channel).short_name), ("user",)):
        prefix, colon, rest = entry.partition(":")
        if colon and prefix.lower() in prefixes:
            entry = rest.strip()
    return entry


def _digits(phone: str) -> str:
    return "".join(filter(str.isdecimal, phone))
