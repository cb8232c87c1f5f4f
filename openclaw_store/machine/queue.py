"""The queue: what a batch does when the session is busy, and which turn comes next."""

from collections.abc import Iterable
from itertools import groupby, takewhile
from operator import attrgetter

from openclaw_store.clock import Millis
from openclaw_store.config.policy import STEERING, Overrides, QueueMode, QueuePolicy
from openclaw_store.inbound.prompt import overflow_line, overflow_text
from openclaw_store.machine import budgets
from openclaw_store.machine.events import (
    Erased,
    MessageCancelled,
    QueueQuiet,
    SenderRemoved,
    SteersTaken,
    TurnRequested,
)
from openclaw_store.machine.runs import end_run, give_to_run, hold, start_run, tell_run, withdraw
from openclaw_store.machine.step import Step
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import InboundMessage
from openclaw_store.values.session import ERASED, Batch, Message, MessageKind, Overflow, Session
from openclaw_store.values.transcript import DOCUMENTS

MOST_WINDOWS = 5
"""However steadily messages come, nothing waits longer than this many quiet windows."""


def batches_of(messages: Iterable[Message]) -> list[Batch]:
    by_batch = attrgetter("batch_id")
    return [tuple(batch) for _, batch in groupby(sorted(messages, key=by_batch), by_batch)]


def overrides_for(session: Session, messages: Iterable[Message]) -> Overrides:
    """Directives in the messages outrank the session's, and a later one an earlier."""
    overrides = session.overrides
    for message in messages:
        overrides = message.overrides.over(overrides)
    return overrides


def offer(step: Step, batch: Batch, mode: QueueMode | None = None) -> None:
    """Start a turn for the batch, or have it wait. `mode` outranks the configured one."""
    session, last = step.session, batch[-1]
    if session.taken_over_by and last.kind == "chat":
        hold(step, batch)
        return
    if last.kind == "chat" and (refusal := budgets.refusal(step, last)):
        step.close(batch, "dropped", refusal[0])
        for reply in refusal[1]:
            step.post(reply, last)
        return
    if session.run is None and not session.having("queued") and not session.taken_over_by:
        start_run(step, [batch])
        return
    policy = step.policies.queue(batch[0].inbound.channel, overrides_for(session, batch))
    mode, window = mode or policy.mode, policy.debounce_ms
    if mode == "interrupt":
        _interrupt(step, f"interrupted by message {batch[-1].id}")
        window = 0
    elif mode in STEERING and not _can_steer(session, batch[0]):
        mode = "followup"
    elif mode == policy.mode == "steer":
        _steer_those_ahead(step)
    if not _counts_towards_cap(last) or _make_room(step, batch, policy):
        step.keep(*(message.queued(mode, step.now, window) for message in batch))


def request_turn(step: Step, event: TurnRequested) -> None:
    """A message that is tried again leaves its old place in the context, to be seen only once."""
    message = event.message
    for entry in step.session.context if message.run_id else ():
        if entry.run_id == message.run_id and entry.role == "user":
            if (
                entry.content.partition(DOCUMENTS)[0].strip() == message.words.strip()
                or not message.words
            ):
                step.revise(entry._replace(hidden=step.now))
            elif (start := entry.model_text.find(message.words)) >= 0:
                span = start, start + len(message.words)
                step.revise(entry._replace(repeated=(*entry.repeated, span)))
    again = message._replace(reason=None, run_id=None, batch_id=message.id, held=False)
    offer(step, (again,), "followup")


def quiet_at(waiting: Iterable[Message], since: Millis, most_windows: int) -> Millis:
    """When the quiet window after the latest arrival ends, for someone waiting from `since`."""
    due_at, queued_at = max((m.due_at or 0, m.queued_at or 0) for m in waiting)
    return min(due_at, since + most_windows * (due_at - queued_at))


def start_next(step: Step, event: QueueQuiet) -> None:
    queued = step.session.having("queued")
    first, *rest = batches_of(queued)
    if held := [message for message in queued if message.held]:
        start_run(step, [tuple(message for message in held if message.route == held[0].route)])
    elif first[0].mode == "collect":
        alike = takewhile(lambda batch: _collects_with(first[0], batch[0]), rest)
        start_run(step, [first, *alike], collected=True)
    else:
        start_run(step, [first])


def steers(session: Session) -> list[Message]:
    """Those that wait behind a summary of their chat's overflow may not overtake it."""
    queued = session.having("queued")
    overflowed = {message.route for message in queued if message.kind == "overflow"}
    return [m for m in queued if m.mode in STEERING and m.route not in overflowed]


def take_steers(step: Step, event: SteersTaken) -> None:
    for batch in batches_of(steers(step.session)):
        tell_run(step, [batch])
        if batch[0].mode == "steer":
            give_to_run(step, batch)
        else:
            step.keep(*(message._replace(mode="followup") for message in batch))


def cancel(step: Step, event: MessageCancelled) -> None:
    waiting = (m for m in step.session.messages if m.status != "running")
    chosen = (m for m in waiting if m.id == event.message_id)
    step.close(chosen, "cancelled", "cancelled by the operator")


def drop_erased(step: Step, event: Erased) -> None:
    """A run that was given the words ends. Others whom it was answering get a new one if safe."""
    session = step.session
    if session.run and event.reached_model:
        end_run(step, "stopped", "cancelled", "an erasure stopped the run")
        if event.repeatable:
            taken = (m._replace(run_id=None) for m in session.having("running"))
            step.keep(*(message.queued("followup", step.now) for message in taken))
    step.close((m for m in session.messages if not m.has_text), "cancelled", ERASED)


def drop_sender(step: Step, event: SenderRemoved) -> None:
    """Their run ends. Others whom it was answering get a new one, if that is safe."""
    session = step.session
    theirs = [message for message in session.messages if event.is_for(message)]
    if session.run and any(message.status == "running" for message in theirs):
        end_run(step, "stopped", "cancelled", event.reason)
        if not step.has_acted(session.run):
            others = (m for m in session.having("running") if m not in theirs)
            step.keep(*(m._replace(run_id=None).queued("followup", step.now) for m in others))
    step.close((m for m in theirs if m.status != "running"), "cancelled", event.reason)
    withdraw(step, (a for a in session.approvals if event.is_of(a.origin)), event.reason)


def queue_upkeep(step: Step, after: Message) -> None:
    """Put a compaction ahead of everything that waits."""
    step.keep(_own_turn(step, "upkeep", after)._replace(batch_id=0))


def _can_steer(session: Session, message: Message) -> bool:
    if session.run is None or session.run.route != message.route:
        return False
    return session.having("running")[0].kind in ("chat", "overflow")


def _steer_those_ahead(step: Step) -> None:
    """Steers that missed an earlier run go along, or a correction would overtake its subject."""
    session, run = step.session, step.run
    for batch in batches_of(session.having("queued")):
        first = batch[0]
        missed = first.kind == "chat" and (first.queued_at or 0) < run.created_at
        policy = step.policies.queue(first.inbound.channel, overrides_for(session, batch))
        if missed and first.route == run.route and policy.mode == "steer":
            step.keep(*(message._replace(mode="steer") for message in batch))


def _collects_with(first: Message, other: Message) -> bool:
    return (
        other.mode == "collect"
        and other.route == first.route
        and other.inbound.sender_id == first.inbound.sender_id
        and other.access.owner == first.access.owner
        and other.access.authority == first.access.authority
    )


def _interrupt(step: Step, reason: str) -> None:
    queued = step.session.having("queued")
    if step.session.run is None and queued[0].mode == "interrupt":
        # Its turn had come, so its text stays in the context like any interrupted input.
        start_next(step, QueueQuiet())
    step.close((m for m in step.session.having("queued") if not m.owed), "superseded", reason)
    if step.session.run and not step.session.having("running")[0].owed:
        end_run(step, "interrupted", "superseded", reason)


def _counts_towards_cap(message: Message) -> bool:
    """The others have bounds of their own. They push no message out, and none pushes them."""
    is_exempt = message.owed or message.held or message.is_heartbeat
    return not is_exempt and message.kind not in ("overflow", "upkeep")


def _make_room(step: Step, arrival: Batch, policy: QueuePolicy) -> bool:
    """Apply the cap. False if it is the arrival that has to go."""
    queued = step.session.having("queued")
    waiting = batches_of(filter(_counts_towards_cap, queued))
    if len(waiting) < policy.cap:
        return True
    reason = f'queue full: messages.queue.cap is {policy.cap}, drop is "{policy.drop}"'
    if policy.drop == "new":
        step.close(arrival, "dropped", reason)
        return False
    for oldest in waiting[: len(waiting) - policy.cap + 1]:
        if policy.drop == "summarize" and oldest[0].kind != "compact":
            step.close(oldest, "summarized", reason)
            _remember(step, oldest, policy.cap)
        else:
            step.close(oldest, "dropped", reason)
    return True


def _remember(step: Step, dropped: Batch, cap: int) -> None:
    """Add lines to the route's overflow summary, which waits where the first drop did."""
    first = dropped[0]
    summaries = (m for m in step.session.having("queued") if m.kind == "overflow")
    summary = next((m for m in summaries if m.route == first.route), None)
    summary = summary or _own_turn(step, "overflow", first)
    if summary.billed_to is None:  # or a stranger could hide behind an owner's dropped message
        summary = _on_account_of(first, summary)
    count, lines = summary.overflow or (0, ())
    lines = (*lines, *(overflow_line(message.words) for message in dropped))
    overflow = Overflow(count + len(dropped), lines[-cap:])
    step.keep(summary._replace(overflow=overflow, words=overflow_text(overflow)))


def _own_turn(step: Step, kind: MessageKind, like: Message) -> Message:
    """A turn of the gateway's own making, in the chat that `like` came from."""
    inbound = InboundMessage(**like.route._asdict(), chat_type=like.inbound.chat_type)
    number = step.ids.next("messages")
    message = Message(number, like.session_key, inbound, AccessDecision(), step.now, kind=kind)
    return _on_account_of(like, message._replace(batch_id=like.batch_id)).queued(
        "followup", step.now
    )


def _on_account_of(cause: Message, turn: Message) -> Message:
    access = AccessDecision(mentioned=True, member=cause.access.member)
    return turn._replace(access=access, billed_to=None if cause.access.owner else cause.payer)
