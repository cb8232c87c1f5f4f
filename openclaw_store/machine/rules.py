"""The state machine. It is pure: time and ids are arguments, and effects are only described."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.config import Policies
from openclaw_store.ids import Ids
from openclaw_store.machine import approvals, arrivals, events, progress, queue, runs, staff
from openclaw_store.machine.step import Records, Step
from openclaw_store.values.session import Session, State, Transition

IDLE: State = "idle"
DEBOUNCING: State = "debouncing"
RUNNING: State = "running"
DRAINING: State = "draining"

Moves = Mapping[State, set[State]]
"""For each state in which an event can happen, the states that it may lead to."""


class Rule(NamedTuple):
    name: str
    handler: Callable[[Step, Any], None]
    moves: Moves


ANY: set[State] = {IDLE, DEBOUNCING, RUNNING, DRAINING}
STAYS: Moves = {state: {state} for state in ANY}
KEEPS_RUNNING: Moves = {RUNNING: {RUNNING}}
ENDS_RUN: Moves = {RUNNING: {DRAINING, DEBOUNCING, IDLE}}
ADDS_TURN: Moves = {**STAYS, IDLE: {IDLE, RUNNING, DRAINING}, DEBOUNCING: ANY - {IDLE}}
DROPS_WORK: Moves = {
    IDLE: {IDLE},
    DEBOUNCING: {DEBOUNCING, IDLE},
    RUNNING: ANY,
    DRAINING: ANY - {RUNNING},
}

RULES: Mapping[type[events.Event], Rule] = {
    events.MessageArrived: Rule("message", arrivals.debounce, dict.fromkeys(ANY, ANY)),
    events.CommandGiven: Rule(
        "command",
        arrivals.run_command,
        {state: {state, IDLE, RUNNING, DRAINING} for state in ANY},
    ),
    events.TurnRequested: Rule("turn_requested", queue.request_turn, ADDS_TURN),
    events.ApprovalDecided: Rule("approval", approvals.decide, ADDS_TURN),
    events.TakenOver: Rule("takeover", staff.take_over, {**STAYS, **ENDS_RUN}),
    events.Released: Rule("release", staff.release, STAYS),
    events.SenderRemoved: Rule("sender_removed", queue.drop_sender, DROPS_WORK),
    events.MessageEdited: Rule("edit", arrivals.edit, STAYS),
    events.TextDelivered: Rule(
        "delivery", staff.deliver, {**STAYS, DRAINING: DROPS_WORK[DRAINING]}
    ),
    events.Transcribed: Rule(
        "transcribed",
        arrivals.take_speech,
        {IDLE: {IDLE}, DEBOUNCING: ANY, RUNNING: ANY, DRAINING: ANY},
    ),
    events.FilesFetched: Rule("files_fetched", staff.take_files, STAYS),
    events.HistoryGiven: Rule("history_given", progress.take_history, STAYS),
    events.MessageCancelled: Rule(
        "cancel",
        queue.cancel,
        {**STAYS, DEBOUNCING: {DEBOUNCING, IDLE}, DRAINING: {DRAINING, DEBOUNCING, IDLE}},
    ),
    events.StopRequested: Rule(
        "stop",
        lambda step, event: runs.stop(step, "stopped by the operator"),
        {state: {IDLE} for state in ANY},
    ),
    events.Erased: Rule("erase", queue.drop_erased, DROPS_WORK),
    events.BatchDue: Rule(
        "batch_due",
        arrivals.release_due,
        {
            DEBOUNCING: ANY,
            RUNNING: {RUNNING, DRAINING, IDLE},
            DRAINING: {DRAINING, RUNNING, IDLE},
        },
    ),
    events.QueueQuiet: Rule("queue_quiet", queue.start_next, {DRAINING: {RUNNING}}),
    events.SlotGranted: Rule("slot_granted", progress.begin_attempt, {RUNNING: ANY}),
    events.StepTaken: Rule("step", progress.take_step, {RUNNING: ANY}),
    events.SteersTaken: Rule("steer", queue.take_steers, KEEPS_RUNNING),
    events.AnswerRestarted: Rule("answer_restarted", progress.restart_answer, KEEPS_RUNNING),
    events.EntryRevised: Rule("entry_revised", progress.revise, KEEPS_RUNNING),
    events.ContextCompacted: Rule("compacted", progress.compact, KEEPS_RUNNING),
    events.DraftOpened: Rule("draft_opened", progress.note_draft, STAYS),
    events.ModelCalled: Rule("model_called", progress.note_call, STAYS),
    events.PaceChanged: Rule("pace_changed", progress.note_pace, KEEPS_RUNNING),
    events.RunSuspended: Rule("shutdown", progress.suspend, KEEPS_RUNNING),
    events.RunCompleted: Rule("run_completed", progress.complete, ENDS_RUN),
    events.RunFailed: Rule("run_failed", progress.fail, ENDS_RUN),
    events.RunTimedOut: Rule("run_timed_out", progress.time_out, ENDS_RUN),
    events.Restarted: Rule("restart", progress.recover, {**STAYS, RUNNING: ANY}),
}


class IllegalTransition(Exception):
    """A bug: the table does not allow what happened. Nothing of the step is stored."""


def advance(
    session: Session,
    event: events.Event,
    policies: Policies,
    now: Millis,
    ids: Ids,
    records: Records,
) -> Step:
    """The session after `event`, with the rows to write and the effects to start."""
    step = Step(session, policies, now, ids, records)
    if isinstance(event, events.RunEvent) and not is_live(session, event.run_id):
        return step
    name, handler, moves = RULES[type(event)]
    before = session.state
    if before not in moves:
        raise IllegalTransition(f"{session.key}: {name} cannot happen while {before}")
    if now < session.updated_at:
        _follow_clock_back(step, session.updated_at - now)
    handler(step, event)
    if step.session.staff_wanted_since is not None:
        staff.end_needless_wait(step)
    after = state_of(step.session)
    if after not in moves[before]:
        raise IllegalTransition(f"{session.key}: {name} cannot lead from {before} to {after}")
    if after != before:
        step.rows.append(Transition(ids.next("transitions"), session.key, before, after, name, now))
        step.session = step.session._replace(state=after, state_since=now)
    timer = next_timer(step.session)
    step.session = step.session._replace(updated_at=now, due_at=timer.at if timer else None)
    return step


def _follow_clock_back(step: Step, by: Millis) -> None:
    """Move the deadlines with the clock, so that nothing waits for it to catch up."""
    for message in step.session.messages:
        if message.due_at is not None:
            queued_at = message.queued_at and message.queued_at - by
            step.keep(message._replace(due_at=message.due_at - by, queued_at=queued_at))
    if (run := step.session.run) and run.deadline is not None:
        step.set_run(run._replace(deadline=run.deadline - by))


def is_live(session: Session, run_id: int) -> bool:
    return session.run is not None and session.run.id == run_id


def state_of(session: Session) -> State:
    """The state follows from the facts: the first of these that holds."""
    if session.run:
        return RUNNING
    if session.having("queued"):
        return DRAINING
    return DEBOUNCING if session.having("debouncing") else IDLE


class Deadline(NamedTuple):
    at: Millis
    event: events.Event


def next_timer(session: Session) -> Deadline | None:
    """What will happen to the session by itself, and when."""
    if session.state == IDLE and not (session.approvals or session.taken_over_until):
        return None
    deadlines = [
        Deadline(batch[-1].due_at or 0, events.BatchDue(batch[-1].batch_id))
        for batch in queue.batches_of(session.having("debouncing"))
    ]
    for approval in session.approvals:
        expiry = events.ApprovalDecided(approval.id, "expired")
        deadlines.append(Deadline(approval.expires_at, expiry))
    if session.taken_over_until is not None:
        deadlines.append(Deadline(session.taken_over_until, events.Released()))
    if session.run and session.run.deadline is not None:
        deadlines.append(Deadline(session.run.deadline, events.RunTimedOut()))
    elif session.state == DRAINING and not session.taken_over_by:
        quiet = queue.quiet_at(session.having("queued"), session.state_since, queue.MOST_WINDOWS)
        deadlines.append(Deadline(quiet, events.QueueQuiet()))
    return min(deadlines, key=lambda deadline: deadline.at, default=None)
