"""Everything that can happen to a session."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from openclaw_store.clock import Millis
from openclaw_store.errors import FailureKind
from openclaw_store.inbound.commands import Command
from openclaw_store.machine.timing import Timing
from openclaw_store.values.calls import ModelCall
from openclaw_store.values.inbound import Choice, InboundMessage
from openclaw_store.values.reply import DraftKind, Reply
from openclaw_store.values.session import Message, Run
from openclaw_store.values.transcript import Entry, Usage


class Event:
    pass


# From people


@dataclass(slots=True)
class MessageArrived(Event):
    message: Message


@dataclass(slots=True)
class MessageEdited(Event):
    message: Message
    """The new version, under the first one's id."""


@dataclass(slots=True)
class Transcribed(Event):
    """What is said in a message's audio, if that could be found out, and what that used."""

    message_id: int
    text: str
    model: str = ""
    usage: Usage | None = None


@dataclass(slots=True)
class FilesFetched(Event):
    """An entry as it was when `FetchFiles` was asked for, and with its files."""

    before: Entry
    entry: Entry


@dataclass(slots=True)
class CommandGiven(Event):
    message: Message
    command: Command


# From the operator and from scripts


@dataclass(slots=True)
class TurnRequested(Event):
    """An internal turn, or another try at a message that got no answer."""

    message: Message


@dataclass(slots=True)
class TextDelivered(Event):
    message: Message
    choices: tuple[Choice, ...] = ()


@dataclass(slots=True)
class HistoryGiven(Event):
    """A client that keeps its own conversation sends it along with its message."""

    entries: Sequence[Entry]


@dataclass(slots=True)
class MessageCancelled(Event):
    message_id: int


class StopRequested(Event):
    pass


@dataclass(slots=True)
class Erased(Event):
    """Someone's words are gone from the session's rows. Their open messages have no text."""

    reached_model: bool
    repeatable: bool
    """The live run has neither spoken nor called a tool."""


@dataclass(slots=True)
class TakenOver(Event):
    by: str
    until: Millis | None


class Released(Event):
    """Staff hand the chat back, or their takeover lapses."""


@dataclass(slots=True)
class ApprovalDecided(Event):
    approval_id: int
    status: Literal["approved", "denied", "expired"]
    by: str | None = None
    reason: str | None = None


@dataclass(slots=True)
class SenderRemoved(Event):
    """A sender is blocked, or no longer paired."""

    channel: str
    sender_id: str
    reason: str

    def is_of(self, inbound: InboundMessage) -> bool:
        return self._is(inbound.channel, inbound.sender_id)

    def is_for(self, message: Message) -> bool:
        """Theirs, or made on their account, like the summary of their flood."""
        return self._is(message.inbound.channel, message.payer)

    def _is(self, channel: str, sender_id: str | None) -> bool:
        return channel == self.channel and (sender_id or "").lower() == self.sender_id.lower()


# From the clock and the gateway


@dataclass(slots=True)
class BatchDue(Event):
    batch_id: int


class QueueQuiet(Event):
    pass


class RunTimedOut(Event):
    pass


class SlotGranted(Event):
    pass


@dataclass(slots=True)
class Restarted(Event):
    resumable: bool
    """Whether the session's agent may be run again."""


# What a tool call asks of the gateway. The answer becomes the call's result.


class ToolRequest:
    pass


@dataclass(slots=True)
class AddSchedule(ToolRequest):
    text: str
    timing: Timing


class ListSchedules(ToolRequest):
    pass


@dataclass(slots=True)
class CancelSchedule(ToolRequest):
    id: int


@dataclass(slots=True)
class AskApproval(ToolRequest):
    tool: str
    arguments: str


@dataclass(slots=True)
class HandOff(ToolRequest):
    reason: str


# From a run


@dataclass(slots=True)
class RunEvent(Event):
    run_id: int


@dataclass(slots=True)
class StepTaken(RunEvent):
    """The run has more for the transcript or the chat."""

    entry: Entry | None = None
    replies: tuple[Reply, ...] = ()
    said: str = ""
    progress: bool = False
    call: ModelCall | None = None
    requests: tuple[object, ...] = ()


class AnswerRestarted(RunEvent):
    """The model is asked again after some of its answer went out as blocks."""


@dataclass(slots=True)
class ModelCalled(Event):
    """A model call left no entry. It counts even if its run has ended meanwhile."""

    run: Run
    call: ModelCall


@dataclass(slots=True)
class EntryRevised(RunEvent):
    entry: Entry


@dataclass(slots=True)
class ContextCompacted(RunEvent):
    summary: Entry
    keep_from: int | None


class SteersTaken(RunEvent):
    pass


@dataclass(slots=True)
class DraftOpened(Event):
    """A temporary message is in the chat. If its run has ended meanwhile, it gets deleted."""

    run: Run
    kind: DraftKind
    platform_id: str


@dataclass(slots=True)
class PaceChanged(RunEvent):
    slow: bool


class RunSuspended(RunEvent):
    """A clean shutdown leaves the run for the next start."""


@dataclass(slots=True)
class RunCompleted(RunEvent):
    entry: Entry | None
    replies: tuple[Reply, ...] = ()
    compact_next: bool = False
    call: ModelCall | None = None


@dataclass(slots=True)
class RunFailed(RunEvent):
    kind: FailureKind
    detail: str
    provider: str | None = None
