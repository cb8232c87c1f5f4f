"""Pairing: the code that a stranger is given, for the operator to approve."""

import shlex
from random import Random

from openclaw_store.clock import HOUR, MINUTE, Millis

CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
"""Nothing that can be misread: no 0, O, 1 or I."""
CODE_LENGTH = 8
CODE_LIFETIME: Millis = HOUR
MAX_PENDING = 3
"""Requests per channel account."""


def new_code(random: Random) -> str:
    return "".join(random.choices(CODE_ALPHABET, k=CODE_LENGTH))


def pairing_reply(channel: str, sender_id: str, code: str) -> str:
    """Plain text, not Markdown."""
    command = shlex.join(["openclaw-store", "pairing", "approve", channel, code])
    return (
        "I only talk to people whom my owner has approved.\n\n"
        f"Your sender id: {sender_id}\n"
        f"Pairing code: {code}\n\n"
        f"Ask the owner to run this within {CODE_LIFETIME // MINUTE} minutes:\n{command}"
    )
