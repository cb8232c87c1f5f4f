"""A session and what it holds. All immutable: a step makes new ones."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.config.policy import NO_OVERRIDES, Overrides, QueueMode
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import InboundMessage, Route
from openclaw_store.values.schedule import HEARTBEAT
from openclaw_store.values.staff import Approval
from openclaw_store.values.transcript import Entry, ToolCall, Usage

State = Literal["idle", "debouncing", "running", "draining"]

MessageKind = Literal["chat", "internal", "overflow", "compact", "upkeep", "delivery"]
"""A turn's kind, or `delivery` for exact text that a script sent to the chat."""

COMPACTING: tuple[MessageKind, ...] = ("compact", "upkeep")
"""The kinds of turn that shorten the context, and answer nobody."""

OpenStatus = Literal["debouncing", "queued", "running", "history"]
WAITING: tuple[OpenStatus, ...] = ("debouncing", "queued")
Outcome = Literal[
    "answered",
    "silent",
    "command",
    "context",
    "summarized",
    "dropped",
    "superseded",
    "cancelled",
    "rejected",
    "failed",
]
RunStatus = Literal["running", "completed", "failed", "timed_out", "interrupted", "stopped"]

ERASED = "erased"
"""The reason of a message whose content was erased on request."""


class Overflow(NamedTuple):
    """What is remembered of the messages that a full queue let go."""

    dropped: int
    lines: tuple[str, ...]


class Message(NamedTuple):
    """Anything that can wait for a turn, from receipt to its outcome."""

    id: int
    session_key: str
    inbound: InboundMessage
    access: AccessDecision
    received_at: Millis
    command_text: str = ""
    words: str = ""
    """The text for the model, with directives taken out, and no label, wrapper or prefix."""
    overrides: Overrides = NO_OVERRIDES
    kind: MessageKind = "chat"
    dedupe_key: str | None = None

    status: OpenStatus | Outcome = "queued"
    reason: str | None = None
    run_id: int | None = None
    batch_id: int = 0
    """The id of the first message that it was debounced with. The queue is in this order."""
    mode: QueueMode | None = None
    queued_at: Millis | None = None
    due_at: Millis | None = None
    """When its batch is due, or its quiet window in the queue ends."""
    overflow: Overflow | None = None
    parent_key: str | None = None
    """For an internal turn, the session that receives the answer."""
    has_text: bool = True
    author: str | None = None
    """Who sent a delivery or an internal turn."""
    schedule_id: int | None = None
    scheduled_for: Millis | None = None
    """For a schedule's firing, the earliest due time that it stands for."""
    call: ToolCall | None = None
    """An approved call, which its run makes before it asks the model."""
    owed: bool = False
    """It keeps a promise, such as a reminder, so neither the cap nor an interrupt takes it away."""
    held: bool = False
    """It waits for staff, and its words are in the transcript already."""
    answered_in: int | None = None
    """If staff answered it, the id of their delivery."""
    billed_to: str | None = None
    """For a turn of the gateway's own making, the sender whose messages caused it."""

    @property
    def route(self) -> Route:
        return self.inbound.route

    @property
    def reply_target(self) -> str | None:
        """The platform's id for a reply to refer to. Only what a person wrote has one."""
        return self.inbound.id if self.kind == "chat" else None

    @property
    def payer(self) -> str | None:
        """The sender whose budget and share of the slots it takes."""
        return self.billed_to or self.inbound.sender_id

    @property
    def actor(self) -> str:
        """Its sender, as the audit and `created_by` name them."""
        if sender := self.inbound.sender:
            return f"{self.inbound.channel}:{sender.id}"
        return self.author or "owner"

    @property
    def is_heartbeat(self) -> bool:
        return self.schedule_id is not None and self.author == HEARTBEAT

    def queued(self, mode: QueueMode, now: Millis, window: Millis = 0) -> "Message":
        return self._replace(status="queued", mode=mode, queued_at=now, due_at=now + window)

    def without_text(self) -> "Message":
        """Who wrote and where, but not what."""
        kept = {"id", "sender", "chat_type", *Route._fields}
        inbound = InboundMessage(**{name: getattr(self.inbound, name) for name in kept})
        return self._replace(inbound=inbound, command_text="", words="", has_text=False)


Batch = tuple[Message, ...]


class Run(NamedTuple):
    id: int
    session_key: str
    route: Route
    created_at: Millis
    status: RunStatus = "running"
    attempts: int = 0
    fruitless_attempts: int = 0
    """Attempts since the last progress."""
    started_at: Millis | None = None
    deadline: Millis | None = None
    slow_since: Millis | None = None
    ended_at: Millis | None = None
    error: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    replied: bool = False
    said: str = ""
    """Text that went out as blocks and is not in the transcript yet."""
    preview_id: str | None = None
    reasoning_draft_id: str | None = None
    sender_id: str | None = None
    """Whose share of the slots it takes. None for the operator's."""


class Session(NamedTuple):
    key: str
    agent_id: str
    session_id: str
    started_at: Millis
    state: State = "idle"
    state_since: Millis = 0
    updated_at: Millis = 0
    due_at: Millis | None = None
    last_user_at: Millis | None = None
    overrides: Overrides = NO_OVERRIDES
    aborted: bool = False
    """The user stopped the last run, and the next prompt will say so."""
    context_from: int = 0
    compactions: int = 0
    last_usage: Usage = Usage()
    """The last turn's."""
    total_usage: Usage = Usage()
    """Since the last reset."""
    taken_over_by: str | None = None
    """While staff answer in the agent's place: who took over."""
    taken_over_until: Millis | None = None
    staff_wanted_since: Millis | None = None
    """Since when the person has waited for staff, after a handoff or during a takeover."""
    handoff_reason: str | None = None

    # Rows of other tables.
    run: Run | None = None
    messages: tuple[Message, ...] = ()
    """The open ones, by id."""
    approvals: tuple[Approval, ...] = ()
    """The pending ones."""
    context: tuple[Entry, ...] = ()
    """What the model remembers: the latest summary, then the entries from `context_from` on."""

    def having(self, status: OpenStatus) -> list[Message]:
        return [message for message in self.messages if message.status == status]

    def history_on(self, route: Route) -> list[Message]:
        """One chat's buffer. Making each message's `Route` to compare would cost far more."""
        return [
            message
            for message in self.having("history")
            if ((i := message.inbound).channel, i.account, i.conversation, i.thread) == route
        ]

    @property
    def context_tokens(self) -> int | None:
        """The size of the latest model call, unless a compaction has outdated it."""
        summary = self.context[0].id if self.context and self.context[0].role == "summary" else 0
        for entry in reversed(self.context):
            if entry.role == "assistant" and entry.usage and entry.id > summary:
                return entry.usage.tokens
        return None


class Transition(NamedTuple):
    id: int
    session_key: str
    from_state: State
    to_state: State
    event: str
    at: Millis


class Spending(NamedTuple):
    """Usage to add to a day's totals."""

    at: Millis
    agent_id: str
    session_key: str
    model: str
    usage: Usage


class SenderDay(NamedTuple):
    """What a budget is counted by. With no channel and no sender, it is the agent's own."""

    day: str
    agent_id: str
    channel: str = ""
    sender_id: str = ""


class SenderSpending(NamedTuple):
    """What a sender has used in a day, or something to add to that."""

    key: SenderDay
    calls: int = 0
    usage: Usage = Usage()
    refusals: int = 0
    """How often the sender's budget has kept a message from the model."""

    def plus(self, other: "SenderSpending | None") -> "SenderSpending":
        if other is None:
            return self
        calls, refusals = self.calls + other.calls, self.refusals + other.refusals
        return SenderSpending(self.key, calls, self.usage.plus(other.usage), refusals)


_ORIGIN = {
    *Route._fields,
    "sender",
    "chat_type",
    "thread_kind",
    "guild",
    "team",
    "former_conversation",
    "agent",
}


def origin_of(inbound: InboundMessage) -> InboundMessage:
    """Who wrote and where, which is all that routing and access go by."""
    return InboundMessage(**{name: getattr(inbound, name) for name in _ORIGIN})


def agent_in(session_key: str) -> str:
    """Every key begins `agent:<id>:`."""
    return session_key.split(":", 2)[1]
