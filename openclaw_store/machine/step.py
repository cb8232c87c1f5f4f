"""One step of the state machine, as it is being worked out.

Handlers change the `Step` and nothing else: the session that it began from stays as it was, so a
failed commit has nothing to undo.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Protocol

from openclaw_store.clock import Millis, day_of
from openclaw_store.config import Policies
from openclaw_store.config.policy import InboundPolicy, Overrides, ReplyPolicy, RunPolicy
from openclaw_store.ids import Ids
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.machine.effects import Effect
from openclaw_store.outbound.notices import notice
from openclaw_store.values.calls import ModelCall, Prompt
from openclaw_store.values.inbound import InboundMessage, Route
from openclaw_store.values.reply import Post, Reply
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import (
    Message,
    Outcome,
    Run,
    SenderDay,
    SenderSpending,
    Session,
    Spending,
    Transition,
)
from openclaw_store.values.staff import Approval, Audit
from openclaw_store.values.transcript import Entry, Usage

Row = (
    Message
    | Run
    | Entry
    | Transition
    | Spending
    | SenderSpending
    | ModelCall
    | Prompt
    | Schedule
    | Approval
    | Audit
)


class Records(Protocol):
    """What lies outside a session, as it stands. Asking changes nothing."""

    def schedule(self, schedule_id: int, /) -> Schedule | None: ...

    def schedules(self, session_key: str, route: Route, /) -> Sequence[Schedule]:
        """The active ones of that session or that chat, the next due first."""

    def approval(self, approval_id: int, /) -> Approval | None: ...

    def spent(self, key: SenderDay, /) -> SenderSpending: ...

    def owner_chats(self) -> Sequence[InboundMessage]:
        """Where to tell the owners of something."""


class Step:
    __slots__ = ("effects", "ids", "now", "policies", "records", "rows", "session")

    def __init__(
        self, session: Session, policies: Policies, now: Millis, ids: Ids, records: Records
    ) -> None:
        self.records = records
        self.session = session
        self.policies = policies
        self.now = now
        self.ids = ids
        self.rows: list[Row] = []
        self.effects: list[Effect] = []

    @property
    def run(self) -> Run:
        """The live run, for handlers that the table calls only when there is one."""
        if self.session.run is None:
            raise LookupError(f"{self.session.key} has no live run")
        return self.session.run

    def inbound_policy(self, message: Message) -> InboundPolicy:
        inbound = message.inbound
        return self.policies.inbound(
            inbound.channel, inbound.account, inbound.chat_type, self.session.agent_id
        )

    def reply_policy(self, message: Message) -> ReplyPolicy:
        inbound = message.inbound
        return self.policies.reply(
            inbound.channel, inbound.account, inbound.chat_type, self.session.agent_id
        )

    @property
    def run_policy(self) -> RunPolicy:
        return self.policies.run(self.session.agent_id, self.session.overrides)

    def notice(self, message: Message, name: str, /, **values: object) -> str:
        """A notice as the chat that `message` came from gets it; empty if it is switched off."""
        to_owner = message.access.owner and message.inbound.chat_type == "direct"
        return notice(self.reply_policy(message), name, to_owner=to_owner, **values)

    def audit(self, command: Message, action: str, target: str) -> None:
        """Record a change that a chat command made, if its sender is staff."""
        if command.access.owner:
            self.rows.append(Audit(self.ids.next("audit"), self.now, command.actor, action, target))

    def set_approval(self, approval: Approval) -> None:
        others = tuple(each for each in self.session.approvals if each.id != approval.id)
        pending = (*others, approval) if approval.status == "pending" else others
        self.session = self.session._replace(approvals=pending)
        self.rows.append(approval)

    def revise(self, entry: Entry) -> None:
        """Store a new version of an entry of the context. A hidden one leaves the context."""
        versions = (entry if old.id == entry.id else old for old in self.session.context)
        self.session = self.session._replace(context=tuple(e for e in versions if not e.hidden))
        self.rows.append(entry)

    def has_acted(self, run: Run) -> bool:
        """Whether the run has spoken or called a tool, so that it is not safe to begin again."""
        own = (entry for entry in self.session.context if entry.run_id == run.id)
        return bool(run.replied or run.said) or any(entry.tool_calls for entry in own)

    def set_overrides(self, overrides: Overrides) -> None:
        self.session = self.session._replace(overrides=overrides)

    def keep(self, *messages: Message) -> None:
        """Add open messages to the session, or replace them."""
        if messages:
            kept = sorted([*self._without(messages), *messages], key=attrgetter("id"))
            self.session = self.session._replace(messages=tuple(kept))
            self.rows += messages

    def close(
        self, messages: Iterable[Message], outcome: Outcome, reason: str | None = None
    ) -> None:
        """Give messages their outcome."""
        closed = [m._replace(status=outcome, reason=reason, due_at=None) for m in messages]
        if closed:
            self.session = self.session._replace(messages=tuple(self._without(closed)))
            self.rows += closed

    def set_run(self, run: Run) -> None:
        self.session = self.session._replace(run=run if run.status == "running" else None)
        self.rows.append(run)

    def append(self, entry: Entry, run_id: int | None) -> Entry:
        """Add an entry to the transcript and the context, and count what it used."""
        session = self.session
        entry = entry._replace(
            id=self.ids.next("transcript"),
            session_key=session.key,
            session_id=session.session_id,
            run_id=run_id,
            created_at=self.now,
        )
        context = (*session.context, entry)
        if len(context) > MAX_CONTEXT_ENTRIES:
            summary = context[:1] if context[0].role == "summary" else ()
            context = (*summary, *context[-MAX_CONTEXT_ENTRIES:])
        self.session = session._replace(context=context)
        self.rows.append(entry)
        if entry.usage:
            self.spend(entry.model, entry.usage, self.run)
        return entry

    def is_live(self, run: Run) -> bool:
        return self.session.run is not None and self.session.run.id == run.id

    def spend(self, model: str | None, usage: Usage, run: Run) -> None:
        session = self.session
        self.session = session._replace(total_usage=session.total_usage.plus(usage))
        payer = run.sender_id
        if self.is_live(run):
            self.set_run(self.run._replace(usage=self.run.usage.plus(usage)))
            payer = session.having("running")[-1].payer
        if payer:
            key = SenderDay(day_of(self.now), session.agent_id, run.route.channel, payer)
            self.rows.append(SenderSpending(key, 1, usage))
        self.rows.append(Spending(self.now, session.agent_id, session.key, model or "", usage))

    def record_call(self, call: ModelCall, run_id: int) -> None:
        self.rows.append(call._replace(id=self.ids.next("model_calls"), run_id=run_id))
        self.rows += filter(None, (call.system, call.tools))

    def post(self, reply: Reply, to: Message, *, replaces: str | None = None) -> None:
        """Put a reply in the outbox, for the route that `to` came from."""
        self.effects.append(
            Post(
                reply,
                to.route,
                to.inbound.chat_type,
                self.session.agent_id,
                self.session.key,
                run_id=to.run_id,
                message_id=to.id if to.run_id is None else None,
                replaces=replaces,
            )
        )

    def _without(self, messages: Iterable[Message]) -> list[Message]:
        gone = {message.id for message in messages}
        return [message for message in self.session.messages if message.id not in gone]
