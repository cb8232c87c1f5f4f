"""The `Agent` protocol: whatever answers a turn. The built-in tool loop is one.

An agent is an async generator. The gateway commits each step before it asks for the next, so
the line after a `yield` can rely on that step being on disk and in `turn.context`.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Literal, NamedTuple, Protocol

from openclaw_store.agent.model import Reasoning, Replay, Text, Working
from openclaw_store.clock import Clock
from openclaw_store.config.policy import ModelSpec, ReplyPolicy, RunPolicy
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import ChatType, File, Media, Route, Sender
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

    async def steered(self) -> Sequence[Entry]:
        """Take the messages that wait to steer this run. Those never taken get their own turn."""

    async def spent_today(self) -> Usage:
        """What this agent has used, in all its sessions, since midnight UTC."""


# An agent of your own needs only Text, Reasoning, File and Usage. The rest are the steps that
# let a run be resumed in the middle.


class Asking(NamedTuple):
    """A model call begins. Text from a failed call before it is dropped, unless already sent:
    then it joins the context as an assistant entry, for the model to continue from."""

    model: ModelSpec


class Calling(NamedTuple):
    """The text so far ends in these calls, to be run one by one in this order.

    So the first call without a result is the only one that a crash can leave in doubt.
    """

    calls: tuple[ToolCall, ...]


class Called(NamedTuple):
    """A call's result. `say` and `media` go to the chat in the same commit."""

    result: Entry
    say: str = ""
    media: tuple[Media, ...] = ()
    real: bool = True
    """False for a result that recovery made up, which does not count as progress."""


class Compacted(NamedTuple):
    """`summary` replaces, in the model's view, all entries before the one with id `keep_from`."""

    summary: Entry
    keep_from: int | None
    """None keeps nothing but the summary."""


class Revised(NamedTuple):
    """A new version of an entry of the context."""

    entry: Entry


class Notice(NamedTuple):
    """A line for the chat that is no part of the answer or the transcript."""

    text: str


class CompactNext(NamedTuple):
    """Ask for an `upkeep` turn as soon as this one has ended."""


AgentEvent = (
    Text
    | Reasoning
    | File
    | Usage
    | Replay
    | Working
    | Asking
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

    def run(self, turn: Turn) -> AsyncIterator[AgentEvent]:
        """Answer the turn. Raise `RunError` to choose the notice that a failure gives."""
