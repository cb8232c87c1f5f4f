"""The `Agent` protocol: whatever answers a turn. The built-in tool loop is one.

An agent is an async generator. The gateway commits each step before it asks for the next, so
the line after a `yield` can rely on that step being on disk and in `turn.context`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from openclaw_store.agent.model import CutOff, Reasoning, Replay, Text, Working
from openclaw_store.clock import Clock, Millis
from openclaw_store.config.policy import ModelSpec, ReplyPolicy, RunPolicy
from openclaw_store.errors import RunError
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.calls import NO_RECORD, CallPurpose, RequestRecord
from openclaw_store.values.inbound import ChatType, Choice, File, Media, Route, Sender
from openclaw_store.values.transcript import Entry, ToolCall, Usage

TurnKind = Literal["chat", "internal", "overflow", "compact", "upkeep"]
"""`compact` is a person's `/compact`, with its instructions as the text; `upkeep` is the
compaction that an agent asked for. Neither adds a user entry."""


class Turn(Protocol):
    """What an agent is given."""

    run_id: int
    """The same at every attempt."""
    attempt: int
    """1, or more after a restart."""
    kind: TurnKind
    session_key: str
    route: Route
    chat_type: ChatType
    policy: RunPolicy
    reply_policy: ReplyPolicy
    clock: Clock
    files: MediaFolder
    approved_call: ToolCall | None
    """A call that an owner approved, which is this run's first step."""

    @property
    def text(self) -> str:
        """This turn's prompt."""

    @property
    def history(self) -> Sequence[Entry]:
        """The context before this turn, oldest first; a summary, if there is one, leads."""

    @property
    def context(self) -> Sequence[Entry]:
        """`history`, then everything that this run has committed, its prompt included."""

    @property
    def sender(self) -> Sender | None:
        """Who wrote the latest message that the run has taken."""

    @property
    def is_owner(self) -> bool:
        """Whether an owner wrote every message that the run has taken."""

    @property
    def is_member(self) -> bool:
        """Whether owners, or listed or paired people, wrote every message of the run."""

    async def steered(self) -> Sequence[Entry]:
        """Take the messages that wait to steer this run. Those never taken get their own turn."""

    async def spent_today(self) -> Usage:
        """What this agent has used, in all its sessions, since midnight UTC."""

    def emit(self, event: "AgentEvent", /) -> Awaitable[None]:
        """Does what yielding `event` does, from a function that is no generator."""


@dataclass(frozen=True, slots=True)
class ModelUsed:
    """A model call that an agent of your own has made. A bare `Usage` is the configured model's."""

    model: str
    """`provider/id`, or any other name that the config knows. It decides the price."""
    usage: Usage


@dataclass(frozen=True, slots=True)
class ToolUsed:
    """A tool call that an agent of your own has made, for the transcript and `v_tool_calls`."""

    name: str
    arguments: Mapping[str, Any] | str = "{}"
    result: str = ""
    error: str | None = None
    duration_ms: Millis | None = None


# An agent of your own needs only those, Text, Reasoning, File, Usage and CutOff. The rest are the
# steps that let a run be resumed in the middle.


@dataclass(frozen=True, slots=True)
class Asking:
    """A model call begins, if the budget allows. The call before it is over."""

    model: ModelSpec
    purpose: CallPurpose = "answer"
    request: RequestRecord = NO_RECORD
    usage_so_far: Callable[[], Usage | None] = lambda: None
    """Asked if the run is stopped during the call, which the provider bills all the same."""


@dataclass(frozen=True, slots=True)
class CallFailed:
    """The model call has failed. Its text is dropped, unless already sent: then it joins the
    context as an assistant entry, for the model to continue from."""

    error: RunError


@dataclass(frozen=True, slots=True)
class OffersMessageTool:
    """The agent can speak through the `message` tool. It comes before any other event.

    Only after it can `turn.reply_policy.message_tool_only` hold, which keeps `Text` from the chat.
    """


@dataclass(frozen=True, slots=True)
class Calling:
    """The text so far ends in these calls, to be run one by one in this order.

    So the first call without a result is the only one that a crash can leave in doubt.
    """

    calls: tuple[ToolCall, ...]


@dataclass(frozen=True, slots=True)
class Called:
    """A call's result. `say` and `media` go to the chat in the same commit."""

    result: Entry
    say: str = ""
    media: tuple[Media, ...] = ()
    real: bool = True
    """False for a result that recovery made up, which does not count as progress."""
    requests: tuple[object, ...] = ()
    """What the tool asks of the gateway, carried out in the same commit."""
    choices: tuple[Choice, ...] = ()
    """Offered to the chat with `say`."""


@dataclass(frozen=True, slots=True)
class Compacted:
    """`summary` replaces, in the model's view, all entries before the one with id `keep_from`."""

    summary: Entry
    keep_from: int | None
    """None keeps nothing but the summary."""


@dataclass(frozen=True, slots=True)
class Revised:
    """A new version of an entry of the context."""

    entry: Entry


@dataclass(frozen=True, slots=True)
class Notice:
    """A line for the chat that is no part of the answer or the transcript."""

    text: str


@dataclass(frozen=True, slots=True)
class CompactNext:
    """Ask for an `upkeep` turn as soon as this one has ended."""


AgentEvent = (
    Text
    | Reasoning
    | File
    | Usage
    | Replay
    | Working
    | CutOff
    | OffersMessageTool
    | ModelUsed
    | ToolUsed
    | Asking
    | CallFailed
    | Calling
    | Called
    | Compacted
    | Revised
    | Notice
    | CompactNext
)


class Agent(Protocol):
    resumable: bool = False
    """Whether to run a turn again after a crash. If not, the turn fails and the chat is told."""
    compacts: bool = False
    """Whether it handles `compact` turns."""
    announces_calls: bool = False
    """Whether `Asking` comes before each of its model calls. The budget is checked at every
    `Asking` and, unless this is set, before the run."""

    def run(self, turn: Turn) -> AsyncIterator[AgentEvent]:
        """Answer the turn. Raise `RunError` to choose the notice that a failure gives."""


def own_entries(turn: Turn) -> list[Entry]:
    """What the run has committed so far, its prompt included."""
    return [entry for entry in turn.context[start_of_run(turn) :] if entry.run_id == turn.run_id]


def start_of_run(turn: Turn) -> int:
    """The place in the context of the run's first entry. Deliveries, of no run, may follow it."""
    context = turn.context
    start = len(context)
    for position in reversed(range(start)):
        entry = context[position]
        if entry.role == "summary" or entry.run_id not in (turn.run_id, None):
            break
        if entry.run_id is not None:
            start = position
    return start
