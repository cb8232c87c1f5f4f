"""The beginning and the end of a run, and the stop and reset that cut one short."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo

from openclaw_store.clock import SECOND, Millis
from openclaw_store.config.policy import STEERING, ResetPolicy
from openclaw_store.inbound.prompt import attachments_of, compose, earlier_attachments
from openclaw_store.machine.effects import CancelReplies, EndRun, WantSlot
from openclaw_store.machine.step import Step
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
from openclaw_store.values.transcript import Download, Entry, ToolCall, Usage

CUT_SHORT = "The run ended before this call returned. It may or may not have had its effect."
NEVER_STARTED = "The run ended before this call was started."


def start_run(step: Step, batches: Sequence[Batch], *, collected: bool = False) -> None:
    first = batches[0][0]
    prompts = first.kind not in COMPACTING
    if prompts:
        inbound = first.inbound
        policy = step.policies.reset(inbound.channel, inbound.chat_type, bool(inbound.thread))
        # Time in the queue is not idle.
        if has_expired(step.session, policy, first.received_at, step.policies.timezone):
            forget(step)
        _limit_context(step, first)
    run = Run(step.ids.next("runs"), step.session.key, first.route, step.now)
    step.set_run(run._replace(sender_id=first.billed_to or first.inbound.sender_id))
    if prompts:
        tell_run(step, batches, collected=collected)
    for batch in batches:
        give_to_run(step, batch)
    step.effects.append(WantSlot(step.run))


def give_to_run(step: Step, batch: Batch) -> None:
    run_id = step.run.id
    step.keep(*(m._replace(status="running", run_id=run_id, due_at=None) for m in batch))


def tell_run(step: Step, batches: Sequence[Batch], *, collected: bool = False) -> None:
    """Append the user entry for these messages. It takes the chat's pending history with it."""
    session, last, run_id = step.session, batches[-1][-1], step.run.id
    from_person = last.kind == "chat"
    policy = step.inbound_policy(last)
    history = _pending_history(session, last) if from_person else []
    # A message that was taken back from a run, to wait for its forward, is in the context already.
    batches = [tuple(m for m in batch if m.run_id is None) or batch for batch in batches]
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
    step.append(Entry("user", content, prompt, last.inbound.sender_id, downloads=downloads), run_id)
    step.close((message._replace(run_id=run_id) for message in history), "context")
    step.session = step.session._replace(
        aborted=False, last_user_at=step.now if from_person else step.session.last_user_at
    )


def end_run(
    step: Step,
    status: RunStatus,
    outcome: Outcome,
    reason: str | None = None,
    *,
    replies: Sequence[Reply] = (),
) -> None:
    """End the live run, however it went, and leave the transcript and the chat tidy."""
    abort = status not in ("completed", "failed")
    if abort:
        step.effects.append(CancelReplies(step.run.route, step.run.id, reason or status))
    if status != "completed":
        for position, call in enumerate(_open_calls(step.session)):
            content = NEVER_STARTED if position else CUT_SHORT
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
    step.set_run(
        run._replace(status=status, error=error, ended_at=step.now, slow_since=None, said="")
    )
    if taken[0].kind != "upkeep":
        step.session = step.session._replace(last_usage=run.usage)
    step.effects.append(EndRun(run, abort))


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
    if session.run:
        end_run(step, "stopped", "cancelled", reason)
        step.session = step.session._replace(aborted=True)


def reset(step: Step) -> None:
    """Stop everything and begin an empty context. The session's settings stay."""
    reason = "the session was reset"
    stop(step, reason)
    step.close(step.session.having("history"), "cancelled", reason)
    forget(step)


def forget(step: Step) -> None:
    after_context = (entry.id + 1 for entry in step.session.context)
    step.session = step.session._replace(
        session_id=step.ids.session_id(),
        started_at=step.now,
        last_user_at=None,
        context=(),
        context_from=max(after_context, default=step.session.context_from),
        compactions=0,
        aborted=False,
        last_usage=Usage(),
        total_usage=Usage(),
    )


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


def _open_calls(session: Session) -> Sequence[ToolCall]:
    """The live run's calls that have no result yet, in the order that they would run."""
    answered = 0
    for entry in reversed(session.context):
        if session.run and entry.run_id == session.run.id:
            if entry.role != "tool":
                return entry.tool_calls[answered:]
            answered += 1
    return ()
