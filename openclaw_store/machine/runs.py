"""The beginning and the end of a run, and the stop and reset that cut one short."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo

from openclaw_store.clock import SECOND, Millis
from openclaw_store.config.policy import STEERING, ResetPolicy
from openclaw_store.inbound.prompt import attachments_of, compose, earlier_attachments
from openclaw_store.machine.effects import CancelReplies, EndRun, FetchFiles, WantSlot
from openclaw_store.machine.step import Step
from openclaw_store.text import cut
from openclaw_store.values.reply import DeleteDraft, Reply
from openclaw_store.values.session import (
    COMPACTING,
    Batch,
    Message,
    Outcome,
    Run,
    RunStatus,
    Session,
)
from openclaw_store.values.staff import Approval
from openclaw_store.values.transcript import Download, Entry, ToolCall, Usage

CUT_SHORT = "The run ended before this call returned. It may or may not have had its effect."
NEVER_STARTED = "The run ended before this call was started."
HELD = "staff have taken over"
MAX_HELD = 100

_HANDED_BACK = "[Staff have handed this chat back. These last messages have had no answer yet.]"
_HELD_QUOTE_CHARS = 4000
_LEAST_QUOTE_CHARS = 200
_MAX_CARRIED = 40


def start_run(step: Step, batches: Sequence[Batch], *, collected: bool = False) -> None:
    first = batches[0][0]
    prompts = first.kind not in COMPACTING
    if prompts and not first.held:
        inbound = first.inbound
        policy = step.policies.reset(inbound.channel, inbound.chat_type, bool(inbound.thread))
        # Time in the queue is not idle.
        if has_expired(step.session, policy, first.received_at, step.policies.timezone):
            forget(step, keep=_unanswered_tail(step.session.context))
        _limit_context(step, first)
    run = Run(step.ids.next("runs"), step.session.key, first.route, step.now, sender_id=first.payer)
    step.set_run(run)
    if first.held:
        _tell_of_held(step, sum(batches, ()))
    elif prompts:
        tell_run(step, batches, collected=collected)
    if first.call:
        step.append(Entry("assistant", "", tool_calls=(first.call,), author=first.author), run.id)
    for batch in batches:
        give_to_run(step, batch)
    step.effects.append(WantSlot(run))


def hold(step: Step, batch: Batch, *, in_transcript: bool = False) -> None:
    """Let a person's messages wait for staff, who read them in the transcript."""
    if not in_transcript:
        tell_run(step, [batch])
        if (entry := step.session.context[-1]).downloads:
            step.effects.append(FetchFiles(entry))
    waiting = (m._replace(held=True, run_id=None, reason=HELD) for m in batch)
    step.keep(*(message.queued("followup", step.now) for message in waiting))
    held = [message for message in step.session.messages if message.held]
    step.close(held[:-MAX_HELD], "context", f"{MAX_HELD} later messages wait for staff")
    since = step.session.staff_wanted_since or step.now
    step.session = step.session._replace(staff_wanted_since=since)


def _tell_of_held(step: Step, held: Batch) -> None:
    """Each is quoted, so that a long one cannot crowd out the last."""
    share = max(_HELD_QUOTE_CHARS // len(held), _LEAST_QUOTE_CHARS)
    words = "\n".join(cut(message.words, share) for message in held)
    prompt, sender_id = f"{_HANDED_BACK}\n{words}", held[-1].inbound.sender_id
    step.append(Entry("user", _HANDED_BACK, prompt, sender_id, author="gateway"), step.run.id)


def give_to_run(step: Step, batch: Batch) -> None:
    run_id = step.run.id
    step.keep(
        *(
            m._replace(status="running", run_id=run_id, due_at=None, reason=None, held=False)
            for m in batch
        )
    )


def tell_run(step: Step, batches: Sequence[Batch], *, collected: bool = False) -> None:
    """Append the user entry for these messages. It takes the chat's pending history with it."""
    session, last = step.session, batches[-1][-1]
    run_id = session.run.id if session.run else None
    from_person = last.kind == "chat"
    policy = step.inbound_policy(last)
    history = _pending_history(session, last) if from_person else []
    batches = [tuple(m for m in batch if not _is_told(session, m)) or batch for batch in batches]
    content, prompt = compose(
        batches,
        history=history,
        collected=collected,
        aborted=session.aborted,
        policy=policy,
        zone=step.policies.timezone,
    )
    files = earlier_attachments(
        sum(batches, ()), history, policy, opens_context=not session.context
    )
    files += (file for batch in batches for file in attachments_of(batch, policy))
    downloads = tuple(Download(last.inbound.channel, last.inbound.account, file) for file in files)
    entry = Entry("user", content, prompt, last.inbound.sender_id, downloads=downloads)
    step.append(entry._replace(author=last.author) if last.author else entry, run_id)
    step.close((message._replace(run_id=run_id) for message in history), "context")
    step.session = step.session._replace(
        aborted=False, last_user_at=step.now if from_person else step.session.last_user_at
    )


def _is_told(session: Session, message: Message) -> bool:
    """One that was taken back from a run, to wait for its forward, may still be in the context."""
    run_id = message.run_id
    return run_id is not None and any(entry.run_id == run_id for entry in session.context)


def end_run(
    step: Step,
    status: RunStatus,
    outcome: Outcome,
    reason: str | None = None,
    *,
    replies: Sequence[Reply] = (),
    failure: str | None = None,
) -> None:
    """End the live run, however it went, and leave the transcript and the chat tidy."""
    abort = status not in ("completed", "failed")
    if abort:
        step.effects.append(CancelReplies(step.run.route, step.run.id, reason or status))
    if status != "completed":
        for position, call in enumerate(open_calls(step.session)):
            content = CUT_SHORT if step.run.attempts and not position else NEVER_STARTED
            result = Entry("tool", content, call_id=call.id, tool_name=call.name, is_error=True)
            step.append(result, step.run.id)
        record_said(step)

    run, taken = step.run, step.session.having("running")
    preview = run.preview_id
    for reply in replies:
        # A run that is cut short may have an edit on its way, which would overwrite the reply.
        replaces, preview = (None, preview) if abort else (preview, None)
        step.post(reply, taken[-1], replaces=replaces)
    for draft in filter(None, (preview, run.reasoning_draft_id)):
        step.effects.append(DeleteDraft(run.route, draft, run.session_key))

    step.close(taken, outcome, reason)
    too_late = (m for m in step.session.having("queued") if m.mode in STEERING)
    step.keep(*(message._replace(mode="followup") for message in too_late))
    error = None if status == "completed" else reason
    run = run._replace(status=status, error=error, ended_at=step.now, slow_since=None, said="")
    step.set_run(run)
    if taken[0].kind != "upkeep":
        step.session = step.session._replace(last_usage=run.usage)
    step.effects.append(EndRun(run, abort, failure))
    if taken[0].is_heartbeat and not run.replied:  # Or it would fill the context.
        hide_entries(step, run)


def hide_entries(step: Step, run: Run) -> None:
    """Take a run out of the context. The transcript keeps it."""
    for entry in step.session.context:
        if entry.run_id == run.id and entry.role != "summary":
            step.revise(entry._replace(hidden=step.now))


def record_said(step: Step) -> None:
    """Blocks that went out belong in the transcript, even if their answer is never finished."""
    run = step.run
    if run.said:
        step.set_run(run._replace(said=""))
        step.append(Entry("assistant", run.said, model=run.model), run.id)


def stop(step: Step, reason: str = "stopped by the user") -> None:
    """Cancel what waits, then the live run. Pending history stays."""
    session = step.session
    step.close([*session.having("debouncing"), *session.having("queued")], "cancelled", reason)
    withdraw(step, session.approvals, reason)
    if session.run:
        end_run(step, "stopped", "cancelled", reason)
        step.session = step.session._replace(aborted=True)


def withdraw(step: Step, approvals: Iterable[Approval], reason: str) -> None:
    for approval in approvals:
        step.set_approval(approval.decided("withdrawn", step.now, None, reason))


def reset(step: Step) -> None:
    """Stop everything and begin an empty context. The session's settings stay."""
    reason = "the session was reset"
    stop(step, reason)
    step.close(step.session.having("history"), "cancelled", reason)
    forget(step)


def forget(step: Step, keep: tuple[Entry, ...] = ()) -> None:
    after_context = (entry.id + 1 for entry in step.session.context)
    step.session = step.session._replace(
        session_id=step.ids.session_id(),
        started_at=step.now,
        last_user_at=None,
        context=keep,
        context_from=keep[0].id if keep else max(after_context, default=step.session.context_from),
        compactions=0,
        aborted=False,
        last_usage=Usage(),
        total_usage=Usage(),
    )


def _unanswered_tail(context: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """What staff, scripts and schedules have said since the person's last turn.

    It outlasts a timed reset, since the next message may well be the answer to it.
    """
    start = len(context)
    # A reload finds all entries from the first on, so no summary may lie among them.
    summarized_at = context[0].id if context and context[0].role == "summary" else 0
    for position in reversed(range(max(0, start - _MAX_CARRIED), start)):
        entry = context[position]
        if entry.id <= summarized_at or (
            entry.role == "user" and entry.run_id and not entry.author
        ):
            break
        if entry.run_id is None or entry.role == "user":
            start = position
    return context[start:]


def has_expired(session: Session, policy: ResetPolicy, now: Millis, zone: tzinfo) -> bool:
    idle_for = now - (session.last_user_at or session.started_at)
    if policy.idle_ms is not None and idle_for > policy.idle_ms:
        return True
    if policy.at_hour is None:
        return False
    local_now = datetime.fromtimestamp(now / SECOND, zone)
    boundary = local_now.replace(hour=policy.at_hour, minute=0, second=0, microsecond=0)
    if boundary > local_now:
        boundary -= timedelta(days=1)
    return session.started_at < boundary.timestamp() * SECOND


def _limit_context(step: Step, message: Message) -> None:
    """`dmHistoryLimit`: let go of the turns that, with this one, would be too many."""
    session, inbound = step.session, message.inbound
    policy = step.policies.reply(*message.route[:2], inbound.chat_type, session.agent_id)
    if policy.history_turns is None:
        return
    firsts = {e.run_id: e.id for e in reversed(session.context) if e.role == "user"}
    if len(firsts) >= policy.history_turns:
        end = max(entry.id for entry in session.context) + 1
        start = sorted([*firsts.values(), end])[-policy.history_turns]
        kept = tuple(entry for entry in session.context if entry.id >= start)
        step.session = session._replace(context=kept, context_from=start)


def _pending_history(session: Session, message: Message) -> list[Message]:
    history = session.history_on(message.route)
    if former := message.inbound.former_conversation:
        history[:0] = session.history_on(message.route._replace(conversation=former))
    return history


def open_calls(session: Session) -> Sequence[ToolCall]:
    """The live run's calls that have no result yet, in the order that they would run."""
    answered = 0
    for entry in reversed(session.context):
        if session.run and entry.run_id == session.run.id:
            if entry.role != "tool":
                return entry.tool_calls[answered:]
            answered += 1
    return ()
