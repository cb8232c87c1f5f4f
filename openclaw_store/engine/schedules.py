"""Adding, ending and firing schedules. One commit both advances a schedule and queues its turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfoNotFoundError

from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND, Millis, backoff
from openclaw_store.config.policy import HeartbeatPolicy
from openclaw_store.engine.request import Need, Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.machine.events import TextDelivered, TurnRequested
from openclaw_store.machine.timing import Timing, duration, next_due
from openclaw_store.outbound.notices import notice
from openclaw_store.store import schedules as stored
from openclaw_store.store.loading import load_chat_origins, load_last_chats, load_schedules
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.inbound import LOCAL, InboundMessage, Route
from openclaw_store.values.schedule import HEARTBEAT, Schedule
from openclaw_store.values.session import Message, agent_in, origin_of

LATE_AFTER = MINUTE

_HEARTBEAT_PROMPT = (
    "This is a periodic check. Do what HEARTBEAT.md asks, if it is given, and nothing from earlier "
    "conversations. If there is nothing to report, answer with exactly HEARTBEAT_OK."
)
_REMINDER = "[Reminder {id}, which the person asked for, is due. Tell them, or do as it says.]\n"


@dataclass(slots=True)
class AddSchedule(Request[tuple[Schedule, bool]]):
    """Gives the schedule, and whether it is new rather than one with the same key."""

    draft: Schedule
    timing: Timing

    def apply(self, tx: Transaction) -> tuple[Schedule, bool]:
        if key := self.draft.key:
            added = (s for s in tx.changes.records[Schedule].values() if s.key == key)
            if first := next(added, None) or tx.stored(stored.load_by_key, key):
                return first, False
        schedule = self.timing.applied_to(
            self.draft._replace(created_at=tx.now), tx.policies.timezone
        )
        tx.changes.add(schedule := schedule._replace(id=tx.ids.next("schedules")))
        return schedule, True

    def needs(self) -> Iterator[Need]:
        if self.draft.key:
            yield stored.load_by_key, self.draft.key


@dataclass(slots=True)
class CancelSchedule(Request[bool]):
    """False if it had been cancelled before."""

    id: int
    actor: str

    def apply(self, tx: Transaction) -> bool:
        schedule = tx.current(Schedule, load_schedules, self.id)
        if schedule is None:
            raise NotFound(f"There is no schedule {self.id}.")
        if schedule.status == "done":
            raise InvalidRequest(f"Schedule {self.id} has already fired, and will not again.")
        if schedule.kind == "heartbeat" and schedule.status == "active":
            raise InvalidRequest('That is a heartbeat. Set heartbeat.every to "0m" to end it.')
        if schedule.status == "active":
            tx.changes.add(schedule.cancelled(f"cancelled by {self.actor}"))
        return schedule.status == "active"


class SyncHeartbeats(Request[None]):
    """Give each agent the heartbeat that the config asks for. An unchanged one keeps its time."""

    insists = True

    def apply(self, tx: Transaction) -> None:
        known = {s.key: s for s in tx.stored(stored.load_heartbeats, None) or ()}
        known |= {s.key: s for s in tx.changes.records[Schedule].values() if s.kind == "heartbeat"}
        for agent_id in tx.policies.agent_ids:
            if (policy := tx.policies.heartbeat(agent_id)) is None:
                continue
            key, text = f"{HEARTBEAT}:{agent_id}", policy.prompt or _HEARTBEAT_PROMPT
            old = known.pop(key, None)
            origin = InboundMessage(channel=LOCAL, conversation="main", agent=agent_id)
            new = old or Schedule(
                tx.ids.next("schedules"),
                f"agent:{agent_id}:main",
                "heartbeat",
                text,
                origin,
                "config",
                tx.now,
                None,
                key=key,
                owner=True,
            )
            if (
                new.status != "active"
                or new.every_ms != policy.every_ms
                or _waits_for_old_hours(new, policy, tx.now)
            ):
                new = new._replace(next_at=tx.now + policy.every_ms, every_ms=policy.every_ms)
            new = new._replace(text=text, status="active", reason=None)
            if (new := _within_active_hours(new, policy)) != old:
                tx.changes.add(new)
        for unwanted in known.values():
            if unwanted.status == "active":
                tx.changes.add(unwanted.cancelled("the config has no such heartbeat"))


@dataclass(slots=True)
class FireSchedules(Request[None]):
    """Fire one batch of those that are due."""

    insists = True
    now: Millis

    def apply(self, tx: Transaction) -> None:
        changed = tx.changes.records[Schedule]
        batch = [
            due
            for due in tx.stored(stored.load_due, self.now) or ()
            # The clock may have been set back while this request waited.
            if due.schedule.id not in changed and (due.schedule.next_at or 0) <= tx.now
        ]
        addressed = [_address(tx, due.schedule) for due in batch]
        tx.require_sessions(admission.session_key for _, admission in addressed)
        for (schedule, previous), (inbound, admission) in zip(batch, addressed, strict=True):
            policy = _heartbeat_policy(tx, schedule)
            if policy and not policy.is_active(tx.now):  # Downtime has carried it past its hours.
                tx.changes.add(_within_active_hours(schedule._replace(next_at=tx.now), policy))
            else:
                _fire(tx, schedule, previous, inbound, admission)


def _address(tx: Transaction, schedule: Schedule) -> tuple[InboundMessage, Admission]:
    """Where a firing goes and with what rights, by the config as it is now."""
    origin = _heartbeat_chat(tx, schedule) if schedule.kind == "heartbeat" else schedule.origin
    if schedule.by_person:
        return origin, tx.admit(origin.model_copy(update={"mentioned": True}))
    located = tx.locate(origin)
    access = AccessDecision(owner=schedule.owner and located.access.owner)
    return origin.model_copy(update={"sender": None}), located._replace(access=access)


def _heartbeat_chat(tx: Transaction, schedule: Schedule) -> InboundMessage:
    agent_id = schedule.origin.agent or agent_in(schedule.session_key)
    policy, chat = tx.policies.heartbeat(agent_id), None
    if policy and policy.to and policy.target not in ("last", "none"):
        chat = tx.stored(load_chat_origins, Route(policy.target, policy.account, policy.to))
    elif policy and policy.target != "none":
        last = tx.stored(load_last_chats, f"agent:{agent_id}:main")
        chats = [origin_of(last.inbound)] if last else []
        chats += tx.owner_chats()
        chat = next((c for c in chats if policy.target in ("last", c.channel)), None)
    return (chat or InboundMessage(channel=LOCAL, conversation="main")).model_copy(
        update={"agent": agent_id}
    )


def _fire(
    tx: Transaction,
    schedule: Schedule,
    previous: stored.Previous,
    inbound: InboundMessage,
    admission: Admission,
) -> None:
    key, number = admission.session_key, tx.ids.next("messages")
    message = Message(
        number,
        key,
        inbound.model_copy(update={"text": schedule.text}),
        admission.access,
        tx.now,
        words=_words(tx, schedule, inbound, admission.agent_id),
        kind="delivery" if schedule.kind == "text" else "internal",
        batch_id=number,
        author=HEARTBEAT if schedule.kind == "heartbeat" else f"schedule {schedule.id}",
        schedule_id=schedule.id,
        scheduled_for=schedule.next_at,
        owed=schedule.kind != "heartbeat",
    )
    if previous == "unfinished":
        reason = f"its last firing, message {schedule.last_message_id}, is not finished"
        tx.changes.add(message.without_text()._replace(status="dropped", reason=reason))
    else:
        failures = schedule.failures + 1 if previous == "failed" else 0
        schedule = schedule._replace(last_at=tx.now, last_message_id=number, failures=failures)
        if admission.refusal:
            refused = message.without_text()._replace(status="rejected", reason=admission.refusal)
            tx.changes.add(refused)
        else:
            tx.apply_event(
                key, (TextDelivered if schedule.kind == "text" else TurnRequested)(message)
            )
    if schedule.kind == "heartbeat":
        schedule = schedule._replace(origin=inbound)
    tx.changes.add(_advanced(tx, schedule._replace(session_key=key)))


def _words(tx: Transaction, schedule: Schedule, inbound: InboundMessage, agent_id: str) -> str:
    text, late_by = schedule.text, tx.now - (schedule.next_at or 0)
    if schedule.by_person:
        text = _REMINDER.format(id=schedule.id) + text
    if late_by < LATE_AFTER or schedule.kind == "heartbeat":
        return text
    if schedule.kind == "prompt":
        return f"{text}\n[This comes {duration(late_by)} late. Say so.]"
    policy = tx.policies.reply(inbound.channel, inbound.account, inbound.chat_type, agent_id)
    return f"{text}\n\n{notice(policy, 'schedule_late', late=duration(late_by))}".rstrip()


def _advanced(tx: Transaction, schedule: Schedule) -> Schedule:
    """Past all the due times that this firing stood for, and further if it keeps failing."""
    pause = schedule.failures and backoff(schedule.failures, first=2 * SECOND, longest=HOUR)
    try:
        next_at = next_due(schedule, tx.now + pause, tx.policies.timezone)
    except ZoneInfoNotFoundError:
        return schedule.cancelled(f"the time zone {schedule.tz} is no longer known")
    schedule = schedule._replace(next_at=next_at, status="active" if next_at else "done")
    policy = _heartbeat_policy(tx, schedule)
    return _within_active_hours(schedule, policy) if policy else schedule


def _heartbeat_policy(tx: Transaction, schedule: Schedule) -> HeartbeatPolicy | None:
    is_heartbeat = schedule.kind == "heartbeat"
    return tx.policies.heartbeat(agent_in(schedule.session_key)) if is_heartbeat else None


def _waits_for_old_hours(beat: Schedule, policy: HeartbeatPolicy, now: Millis) -> bool:
    """Over an interval away, and not for its hours, a failure or a clock that was set back."""
    usual = now + policy.every_ms
    is_put_off = (beat.next_at or 0) > usual and now >= (beat.last_at or beat.created_at)
    return is_put_off and not beat.failures and policy.is_active(usual)


def _within_active_hours(schedule: Schedule, policy: HeartbeatPolicy) -> Schedule:
    """A beat that falls outside them comes when they next begin."""
    due_at = schedule.next_at or 0
    minutes = range(due_at, due_at + 2 * DAY, MINUTE)
    if (first := next(filter(policy.is_active, minutes), None)) is None:
        return schedule.cancelled("heartbeat.activeHours is an empty span")
    return schedule._replace(next_at=first)
