"""What an operator can do to a running gateway. Each change is recorded in `v_audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from openclaw_store.clock import MINUTE
from openclaw_store.config.operations import Retention
from openclaw_store.engine import operating, sending
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.operating import Audited
from openclaw_store.engine.request import Request
from openclaw_store.engine.schedules import CancelSchedule
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.inbound.allowlist import without_prefix
from openclaw_store.machine.timing import FURTHEST
from openclaw_store.runtime.intake import LIBRARY
from openclaw_store.tasks import import_off_loop
from openclaw_store.values.inbound import LOCAL, InboundMessage, Sender, well_formed
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.staff import Dismissal

if TYPE_CHECKING:
    from openclaw_store.maintenance.erasure import Erasure
    from openclaw_store.maintenance.pruning import Progress, Pruned

T = TypeVar("T")


class Controls:
    """Each returns after its commit, and raises `NotFound` or `InvalidRequest` if it cannot be."""

    def __init__(self, engine: Engine, database: Path, actor: str = LIBRARY) -> None:
        self._engine = engine
        self._database = database
        self._actor = actor

    def acting_as(self, actor: str) -> "Controls":
        """The same controls, with that name on what they do."""
        return Controls(self._engine, self._database, well_formed(actor))

    async def stop(self, session_key: str) -> bool:
        """Like `/stop`. False if nothing ran or waited."""
        return await self._submit(operating.StopSession(session_key), "stop", session_key)

    async def cancel_message(self, message_id: int) -> None:
        """Take a message out of its batch, queue or history buffer."""
        await self._submit(operating.CancelMessage(message_id), "cancel", f"message {message_id}")

    async def retry_message(self, message_id: int) -> None:
        """Queue a message that got no answer for a turn of its own."""
        await self._submit(operating.RetryMessage(message_id), "retry", f"message {message_id}")

    async def cancel_reply(self, reply_id: int) -> None:
        await self._submit(sending.CancelReply(reply_id), "cancel", f"reply {reply_id}")

    async def retry_reply(self, reply_id: int) -> None:
        """Send a failed or cancelled reply again, with its other chunks, in order."""
        await self._submit(sending.RetryReply(reply_id), "retry", f"reply {reply_id}")

    async def dismiss(self, first: Dismissal, *more: Dismissal) -> None:
        """Take messages or replies off the Control UI's Attention page. Their rows stay."""
        target = f"{first.subject} {first.id}" + (f" and {len(more)} more" if more else "")
        await self._submit(operating.Dismiss((first, *more)), "dismiss", target)

    async def cancel_schedule(self, schedule_id: int) -> bool:
        """False if it had been cancelled before."""
        request = CancelSchedule(schedule_id, self._actor)
        return await self._submit(request, "cancel", f"schedule {schedule_id}")

    async def approve_call(self, approval_id: int) -> None:
        """Let a tool call that awaits approval run, once."""
        request = operating.DecideApproval(approval_id, "approved", self._actor)
        await self._submit(request, "approve", f"approval {approval_id}")

    async def deny_call(self, approval_id: int, reason: str | None = None) -> None:
        """The model is given the reason, and may pass it on."""
        reason = reason and well_formed(reason)
        request = operating.DecideApproval(approval_id, "denied", self._actor, reason)
        await self._submit(request, "deny", f"approval {approval_id}")

    async def take_over(self, session_key: str, *, minutes: float | None = None) -> None:
        """End the live run, and call no model for the session until `release` or for `minutes`."""
        if minutes is not None and not 0 < minutes * MINUTE <= FURTHEST:
            raise InvalidRequest(f"minutes is {minutes}. Give more than 0, or leave it out.")
        lapses_after = None if minutes is None else round(minutes * MINUTE)
        request = operating.TakeOver(session_key, self._actor, lapses_after)
        await self._submit(request, "takeover", session_key)

    async def release(self, session_key: str) -> bool:
        """Hand the session back to its agent, and close its handoff. False if it had neither."""
        return await self._submit(operating.Release(session_key), "release", session_key)

    async def approve(self, channel: str, code: str, *, owner: bool = False) -> Pairing:
        """Pair the sender who was given that code."""
        request, action = (
            operating.ApprovePairing(channel, code, owner),
            "pair_as_owner" if owner else "pair",
        )
        audited = Audited(request, self._actor, action, lambda p: f"{p.channel}:{p.sender_id}")
        return await self._engine.submit(audited)

    async def revoke(self, channel: str, sender_id: str) -> None:
        """Unpair a sender, and cancel what waits or runs for them."""
        request = operating.RevokePairing(channel, sender_id)
        await self._submit(request, "revoke", f"{channel}:{sender_id}")

    async def block(self, channel: str, sender_id: str) -> bool:
        """Reject all that a sender writes, and cancel what waits or runs for them."""
        return await self._set_blocked(channel, sender_id, "block")

    async def unblock(self, channel: str, sender_id: str) -> bool:
        """False if the sender was not blocked."""
        return await self._set_blocked(channel, sender_id, "unblock")

    def is_owner(self, channel: str, sender_id: str) -> bool:
        """On any account of the channel."""
        channel, sender_id = _as_typed(channel, sender_id)
        sender, accounts = (
            Sender(id=sender_id),
            self._engine.policies.config.channels.account_ids(channel),
        )
        chats = (
            InboundMessage(channel=channel, account=a, conversation=sender_id, sender=sender)
            for a in accounts
        )
        return any(self._engine.locate(chat).access.owner for chat in chats)

    async def prune(
        self,
        *,
        dry_run: bool = False,
        progress: "Progress | None" = None,
        **limits: int,
    ) -> "Pruned":
        """Delete old rows and unused files. `limits`, such as `outbox_days`, outrank the config."""
        retention = self._engine.policies.config.retention
        for name, days in limits.items():
            if name not in Retention.model_fields or days < 1:
                names = ", ".join(Retention.model_fields)
                raise InvalidRequest(f"{name}={days} is no limit. Give 1 or more for {names}.")
        retention = retention.model_copy(update=limits)
        if not dry_run:
            self._record("prune", retention.model_dump_json(by_alias=True, exclude_none=True))
        pruning = await import_off_loop("openclaw_store.maintenance.pruning", self._engine.clock)
        pruned: Pruned = await pruning.prune(
            self._engine, self._database, retention, dry_run=dry_run, progress=progress
        )
        return pruned

    async def erase(
        self, *, sender: str | None = None, session: str | None = None, dry_run: bool = False
    ) -> "Erasure":
        """Remove for good the words of a `sender`, as `channel:id`, or all of a `session`."""
        erasure = await import_off_loop("openclaw_store.maintenance.erasure", self._engine.clock)
        receipt: Erasure = await erasure.erase(
            self._engine, self._database, sender=sender, session=session, dry_run=dry_run
        )
        if not dry_run:  # The record must not name whom the erasure forgets.
            self._record("erase", "a sender" if sender else "a session")
        return receipt

    async def _set_blocked(self, channel: str, sender_id: str, action: str) -> bool:
        channel, sender_id = _as_typed(channel, sender_id)
        known = {LOCAL, *self._engine.policies.config.channels.configured}
        if action == "block" and channel not in known:
            raise NotFound(f"There is no channel {channel!r}, only {', '.join(sorted(known))}.")
        if not sender_id:
            raise InvalidRequest("Give the sender's id, as `v_messages` shows it.")
        request = operating.SetBlocked(channel, sender_id, self._actor, action == "block")
        return await self._submit(request, action, f"{channel}:{sender_id}")

    def _record(self, action: str, target: str) -> None:
        """For work that takes many commits. Nothing waits for it, since the disk may be full."""
        self._engine.submit(operating.RecordAudit(self._actor, action, target))

    async def _submit(self, request: Request[T], action: str, target: str) -> T:
        """A request that gives False has changed nothing."""
        audited = Audited(
            request, self._actor, action, lambda got: None if got is False else target
        )
        return await self._engine.submit(audited)


def _as_typed(channel: str, sender_id: str) -> tuple[str, str]:
    """With the spaces and the channel's prefix that a person may have put in taken out."""
    channel = well_formed(channel).strip()
    return channel, without_prefix(well_formed(sender_id).strip(), channel)
