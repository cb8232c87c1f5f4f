"""The record of a model call: how it went, and enough to show later what was sent."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.transcript import Usage

CallStatus = Literal["ok", "cut_off", "failed", "cancelled"]
CallPurpose = Literal["answer", "summary", "probe"]
"""A `probe` finds out what it is that a provider refuses."""


class Prompt(NamedTuple):
    """A system prompt, or a tool list as JSON. Each distinct one is stored once."""

    hash: int
    text: str


class RequestRecord(NamedTuple):
    """What a model was sent. These are the fields of the same names in `ModelCall`."""

    system: Prompt | None = None
    tools: Prompt | None = None
    entries: str | None = None
    quoted: str | None = None


NO_RECORD = RequestRecord()


class ModelCall(NamedTuple):
    model: str
    purpose: CallPurpose
    status: CallStatus
    started_at: Millis
    duration_ms: Millis
    first_token_ms: Millis | None = None
    error: str | None = None
    usage: Usage | None = None
    system: Prompt | None = None
    tools: Prompt | None = None
    entries: str | None = None
    """JSON of ids and numbers, with no text: which entries were sent, and how."""
    quoted: str | None = None
    """For a summary, the text that was sent and is in no entry."""

    # The gateway fills these in when it stores the call.
    id: int = 0
    run_id: int = 0
