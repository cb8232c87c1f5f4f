"""What a step asks of the world. Nothing here happens unless the step is committed."""

from typing import NamedTuple

from openclaw_store.values.inbound import Route
from openclaw_store.values.reply import DeleteDraft, Post
from openclaw_store.values.session import Message


class CancelReplies(NamedTuple):
    """Cancel a run's unsent replies."""

    route: Route
    run_id: int
    reason: str


class WantSlot(NamedTuple):
    apart: bool = False
    """The run may be what keeps crashing the process: start it beside no other such run."""


class StartRun(NamedTuple):
    session_key: str
    run_id: int


class EndRun(NamedTuple):
    run_id: int
    abort: bool
    """Its task is still at work, and is to be cancelled."""


class React(NamedTuple):
    route: Route
    platform_id: str
    emoji: str


class Transcribe(NamedTuple):
    """Find out whether a voice note in a group calls the bot by name."""

    message: Message


class Forward(NamedTuple):
    """Hand an internal turn's answer to its parent session."""

    parent_key: str
    text: str


Effect = Post | DeleteDraft | CancelReplies | WantSlot | StartRun | EndRun | React | Transcribe | Forward
