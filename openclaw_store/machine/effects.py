"""What a step asks of the world. Nothing here happens unless the step is committed."""

from typing import NamedTuple

from openclaw_store.machine.events import Event
from openclaw_store.values.inbound import Route
from openclaw_store.values.reply import DeleteDraft, Post
from openclaw_store.values.session import Message, Run
from openclaw_store.values.transcript import Entry


class CancelReplies(NamedTuple):
    """Cancel a run's unsent replies."""

    route: Route
    run_id: int
    reason: str


class WantSlot(NamedTuple):
    run: Run
    apart: bool = False
    """The run may be what keeps crashing the process: start it beside no other such run."""


class StartRun(NamedTuple):
    session_key: str
    run_id: int


class EndRun(NamedTuple):
    run: Run
    abort: bool
    """Its task is still at work, and is to be cancelled."""
    failure: str | None = None
    """The kind of failure, if the agent or its model is to blame."""


class React(NamedTuple):
    route: Route
    platform_id: str
    emoji: str


class Transcribe(NamedTuple):
    """Find out whether a voice note in a group calls the bot by name."""

    message: Message


class FetchFiles(NamedTuple):
    """Download the files of an entry that no run will take for now."""

    entry: Entry


class ReportToParent(NamedTuple):
    """Hand what came of an internal turn to its parent session."""

    parent_key: str
    text: str


class Tell(NamedTuple):
    """An event for another session, in the same commit."""

    session_key: str
    event: Event


Effect = (
    Post
    | DeleteDraft
    | CancelReplies
    | WantSlot
    | StartRun
    | EndRun
    | React
    | Transcribe
    | FetchFiles
    | ReportToParent
    | Tell
)
