"""Tool calls that wait for an owner. Waiting holds no run: a decision queues a turn of its own."""

from openclaw_store.clock import Millis
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.commands import Command
from openclaw_store.machine.effects import Tell
from openclaw_store.machine.events import ApprovalDecided, AskApproval
from openclaw_store.machine.queue import offer
from openclaw_store.machine.schedules import number_in
from openclaw_store.machine.staff import describe_sender, person_behind, tell_staff
from openclaw_store.machine.step import Step
from openclaw_store.text import cut
from openclaw_store.values.session import Message
from openclaw_store.values.staff import Approval, ApprovalStatus
from openclaw_store.values.transcript import ToolCall

MAX_PENDING = 10
"""In one session, so that nobody can bury the owners in requests."""
MAX_REASON_CHARS = 1000

_WAITING = (
    "The call has not run: it awaits an owner's approval, as request {id}. Do not make it again. "
    "Tell the person that it is waiting; you will be told of the outcome."
)
_OUTCOMES = {
    "approved": "An owner has approved request {id}, so the call is made now.",
    "denied": "An owner has denied request {id}, so the call was not made.",
    "expired": "Request {id} is denied, since no owner answered in time. The call was not made.",
}


def ask(step: Step, asker: Message, request: AskApproval) -> str:
    """Store the call and tell the owners. Returns the result that the model gets meanwhile."""
    session, origin = step.session, person_behind(asker)
    for pending in session.approvals:
        if (pending.tool, pending.arguments, pending.origin) == (
            request.tool,
            request.arguments,
            origin,
        ):
            return _WAITING.format(id=pending.id)
    if len(session.approvals) >= MAX_PENDING:
        raise InvalidRequest(f"The call has not run: {MAX_PENDING} others already await approval.")
    # With several people in the run, the call gets no more rights than all of them have.
    is_owner = all(message.access.owner for message in session.having("running"))
    approval = Approval(
        step.ids.next("approvals"),
        session.key,
        step.run.id,
        request.tool,
        request.arguments,
        origin,
        asker.access._replace(owner=is_owner),
        step.now,
        step.now + step.run_policy.approval.timeout_ms,
    )
    step.set_approval(approval)
    tell_staff(
        step,
        asker,
        "approval_request",
        buttons={name: f"{name}:{approval.id}" for name in ("approve", "deny")},
        id=approval.id,
        who=describe_sender(asker),
        tool=approval.tool,
        arguments=approval.arguments,
    )
    return _WAITING.format(id=approval.id)


def status_at(approval: Approval, now: Millis) -> ApprovalStatus:
    """A request is past its time even if no timer has said so, as when the gateway was stopped."""
    is_overdue = approval.status == "pending" and now >= approval.expires_at
    return "expired" if is_overdue else approval.status


def decide(step: Step, event: ApprovalDecided) -> None:
    """Only the first decision counts, so only one turn ever holds the call."""
    approval = next((a for a in step.session.approvals if a.id == event.approval_id), None)
    if approval is None:
        return
    reason = event.reason and cut(event.reason, MAX_REASON_CHARS)
    step.set_approval(approval.decided(event.status, step.now, event.by, reason))
    words = _OUTCOMES[event.status].format(id=approval.id)
    call = None
    if event.status == "approved":
        call = ToolCall(f"approved_{approval.id}", approval.tool, approval.arguments)
    else:
        words += f" It was {approval.tool} with {cut(approval.arguments, 500)}."
        words += f" The reason given: {reason}" if reason else ""
    words = f"[{words} Tell the person the outcome.]"
    number, inbound = step.ids.next("messages"), approval.origin.model_copy(update={"text": words})
    message = Message(number, step.session.key, inbound, approval.access, step.now, words=words)
    author = f"approval {approval.id}"
    message = message._replace(
        kind="internal", batch_id=number, author=author, call=call, owed=True
    )
    offer(step, (message,), "followup")


def run_decision_command(step: Step, message: Message, command: Command) -> str:
    """`/approve ID` and `/deny ID [reason]`, which an owner may give in any chat."""
    given, *reason = command.args.split(maxsplit=1) or [""]
    if (number := number_in(given)) is None:
        return step.notice(message, "approval_usage")
    if (approval := step.records.approval(number)) is None:
        return step.notice(message, "approval_unknown", id=number)
    if (status := status_at(approval, step.now)) != "pending":
        return _status_notice(step, message, "approval_already", number, status)
    event = ApprovalDecided(number, "approved", message.actor)
    if command.name == "deny":
        event = ApprovalDecided(number, "denied", message.actor, *reason)
    step.effects.append(Tell(approval.session_key, event))
    step.audit(message, command.name, f"approval {number}")
    return _status_notice(step, message, "approval_decided", number, event.status)


def _status_notice(step: Step, to: Message, name: str, number: int, status: ApprovalStatus) -> str:
    return step.notice(to, name, id=number, status=step.notice(to, f"approval_is_{status}"))
