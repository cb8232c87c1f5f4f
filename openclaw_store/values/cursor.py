"""A channel's place in its platform's stream of events."""

from typing import NamedTuple


class Cursor(NamedTuple):
    channel: str
    account: str
    name: str
    value: str
