"""What the reports of a live run, its deadline and a restart do to a session."""

from collections.abc import Iterable

from openclaw_store.clock import day_of
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.machine import approvals, budgets, events, schedules, staff
from openclaw_store.machine.arrivals import resume_transcripts
from openclaw_store.machine.effects import ReportToParent, StartRun, WantSlot
from openclaw_store.machine.queue import overrides_for, queue_upkeep
from openclaw_store.machine.runs import end_run, open_calls, record_said
from openclaw_store.machine.step import Step
from openclaw_store.outbound.composer import framed
from openclaw_store.outbound.notices import NoticeKind, failure_notice
from openclaw_store.outbound.silence import visible_text
from openclaw_store.values.calls import ModelCall
from openclaw_store.values.reply import DeleteDraft, Reply
from openclaw_store.values.session import COMPACTING, Message, RunStatus, SenderDay
from openclaw_store.values.transcript import Entry, Usage

MAX_FRUITLESS_ATTEMPTS = 5
SUSPECT_AFTER_ATTEMPTS = 2


def begin_attempt(step: Step, event: events.SlotGranted) -> None:
    """Count the attempt on disk before it starts: it may be the one that kills the process."""
    record_said(step)
    if _ends_for_budget(step):
        return
    run, session = step.run, step.session
    policy = step.policies.run(session.agent_id, overrides_for(session, session.having("running")))
    step.set_run(
        run._replace(
            attempts=run.attempts + 1,
            fruitless_attempts=run.fruitless_attempts + 1,
            started_at=run.started_at or step.now,
            deadline=step.now + policy.timeout_ms if policy.timeout_ms else None,
            model=run.model or policy.models[0].ref,
        )
    )
    step.effects.append(StartRun(session.key, run.id))


def recover(step: Step, event: events.Restarted) -> None:
    resume_transcripts(step)
    run = step.session.run
    if run is None:
        return
    if run.attempts and not event.resumable:
        _fail(step, "gave_up", "the gateway stopped during the run, and the agent is not resumable")
    elif run.fruitless_attempts >= MAX_FRUITLESS_ATTEMPTS:
        _fail(step, "gave_up", f"the gateway died in {run.fruitless_attempts} attempts at this run")
    elif any(e.run_id == run.id and _is_refused_prompt(e) for e in step.session.context):
        _fail(step, "rejected", "the provider refused the message, and then the gateway stopped")
    else:
        # Downtime does not count against the run's timeout.
        step.set_run(run._replace(deadline=None, slow_since=None))
        if run.attempts:  # One that has had no slot yet still has its place in the line for one.
            step.effects.append(WantSlot(run, run.fruitless_attempts >= SUSPECT_AFTER_ATTEMPTS))


def _is_refused_prompt(entry: Entry) -> bool:
    """Its run was about to fail. Resumed without it, the run would answer something else."""
    return entry.role == "user" and entry.withheld == "all"


def suspend(step: Step, event: events.RunSuspended) -> None:
    run = step.run
    step.set_run(run._replace(fruitless_attempts=max(0, run.fruitless_attempts - 1)))


def take_step(step: Step, event: events.StepTaken) -> None:
    entry, latest = event.entry, step.session.having("running")[-1]
    for request in event.requests if entry else ():
        entry = entry and _answered(step, latest, request, entry)
    _record(step, entry, event.replies, event.call)
    for reply in event.replies:
        step.post(reply, latest)
    run = step.run
    fruitless = 0 if event.progress else run.fruitless_attempts
    step.set_run(run._replace(said=run.said + event.said, fruitless_attempts=fruitless))
    if entry and entry.role == "tool" and not open_calls(step.session):  # The model is next.
        _ends_for_budget(step)


def _answered(step: Step, asker: Message, request: object, result: Entry) -> Entry:
    """Do what a tool call asks of the gateway, and say in its result how that went."""
    try:
        match request:
            case events.AskApproval():
                content = approvals.ask(step, asker, request)
            case events.HandOff():
                content = staff.hand_off(step, asker, request)
            case events.AddSchedule():
                content = schedules.add(step, asker, request)
            case events.CancelSchedule(number) if schedules.cancel(step, asker, number):
                content = f"Schedule {number} is cancelled."
            case events.CancelSchedule(number):
                raise InvalidRequest(f"This person has no active schedule {number} in this chat.")
            case _:
                content = schedules.listing(step, asker) or "This chat has no schedules."
    except InvalidRequest as refusal:
        return result._replace(content=str(refusal), is_error=True)
    return result._replace(content=content)


def _ends_for_budget(step: Step) -> bool:
    latest = step.session.having("running")[-1]
    # An approved call is made all the same. It is the model call after it that is refused.
    if open_calls(step.session) or not (refusal := budgets.refusal(step, latest)):
        return False
    end_run(step, "failed", "failed", refusal[0], replies=refusal[1])
    return True


def _warn_if_nearly_spent(step: Step, usage: Usage | None) -> None:
    """Before the usage is counted. The owners are told by the one call that crosses the mark."""
    if usage and (budget := step.run_policy.budget):
        agent_id = step.session.agent_id
        before = step.records.spent(SenderDay(day_of(step.now), agent_id)).usage
        reached = budgets.share_reached(before.plus(usage), budget, budgets.NEARLY)
        if reached and not budgets.share_reached(before, budget, budgets.NEARLY):
            used, limit = reached
            staff.tell_staff(
                step, None, "budget_nearly_spent", agent=agent_id, used=used, limit=limit
            )


def restart_answer(step: Step, event: events.AnswerRestarted) -> None:
    record_said(step)


def note_call(step: Step, event: events.ModelCalled) -> None:
    call = event.call
    step.record_call(call, event.run.id)
    if call.usage:
        _warn_if_nearly_spent(step, call.usage)
        step.spend(call.model, call.usage, event.run)


def take_history(step: Step, event: events.HistoryGiven) -> None:
    for entry in event.entries:
        step.append(entry, None)


def revise(step: Step, event: events.EntryRevised) -> None:
    if any(old.id == event.entry.id for old in step.session.context):
        step.revise(event.entry)


def compact(step: Step, event: events.ContextCompacted) -> None:
    summary = step.append(event.summary, step.run.id)
    keep_from = event.keep_from or summary.id
    kept = (e for e in step.session.context if e.id >= keep_from and e.role != "summary")
    step.session = step.session._replace(
        context=(summary, *kept), context_from=keep_from, compactions=step.session.compactions + 1
    )


def note_draft(step: Step, event: events.DraftOpened) -> None:
    if not step.is_live(event.run):
        step.effects.append(DeleteDraft(event.run.route, event.platform_id, step.session.key))
    elif event.kind == "preview":
        step.set_run(step.run._replace(preview_id=event.platform_id))
    else:
        step.set_run(step.run._replace(reasoning_draft_id=event.platform_id))


def note_pace(step: Step, event: events.PaceChanged) -> None:
    step.set_run(step.run._replace(slow_since=step.now if event.slow else None))


def complete(step: Step, event: events.RunCompleted) -> None:
    _record(step, event.entry, event.replies, event.call)
    first = step.session.having("running")[0]
    if first.kind in COMPACTING:
        end_run(step, "completed", "command", replies=event.replies)
        return
    if step.run.replied:
        end_run(step, "completed", "answered", replies=event.replies)
    else:
        end_run(step, "completed", "silent", "the agent chose not to reply", replies=event.replies)
    if event.entry and first.parent_key and (answer := visible_text(event.entry.content)):
        step.effects.append(ReportToParent(first.parent_key, answer))
    if event.compact_next:
        queue_upkeep(step, first)


def fail(step: Step, event: events.RunFailed) -> None:
    _fail(step, event.kind, event.detail, provider=event.provider)


def time_out(step: Step, event: events.RunTimedOut) -> None:
    detail = "the run took longer than agents.defaults.timeoutSeconds"
    _fail(step, "run_timeout", detail, status="timed_out")


def _record(
    step: Step, entry: Entry | None, replies: Iterable[Reply], call: ModelCall | None
) -> None:
    run = step.run
    if call:
        step.record_call(call, run.id)
    if any(reply.kind == "answer" for reply in replies):
        run = run._replace(replied=True)
    if entry and entry.role == "assistant":
        # The entry holds the whole message, the blocks that were said included.
        run = run._replace(said="", model=entry.model or run.model)
    step.set_run(run)
    if entry:
        _warn_if_nearly_spent(step, entry.usage)
        step.append(entry, run.id)


def _fail(
    step: Step,
    kind: NoticeKind,
    detail: str,
    *,
    provider: str | None = None,
    status: RunStatus = "failed",
) -> None:
    session, policies = step.session, step.policies
    taken = session.having("running")
    inbound = taken[0].inbound
    policy = policies.reply(inbound.channel, inbound.account, inbound.chat_type, session.agent_id)
    run_policy = policies.run(session.agent_id, overrides_for(session, taken))
    notice = failure_notice(
        kind,
        detail=detail,
        provider=provider,
        chat_type=inbound.chat_type,
        policy=policy,
        verbose=run_policy.verbose,
        from_owner=all(message.access.owner for message in taken),
        may_reset=COMMANDS["new"].allows(taken[0].access, inbound.chat_type),
    )
    if notice:
        answering = [message.reply_target for message in taken]
        notice = framed(notice, policy, run_policy, answering, first=not step.run.replied)
    nobody_asked = taken[0].kind == "upkeep" or taken[0].is_heartbeat
    replies = [notice] if notice and not nobody_asked else []
    end_run(step, status, "failed", detail, replies=replies, failure=kind)
    if parent_key := taken[0].parent_key:
        report = f"[The task that was given to session {session.key} failed: {kind}.]"
        step.effects.append(ReportToParent(parent_key, report))
