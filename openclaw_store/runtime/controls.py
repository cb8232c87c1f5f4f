"""What an operator can do to a running gateway: stop, cancel, retry, pair, prune and erase."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from openclaw_store.config.operations import Retention
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.lanes import lane_of
from openclaw_store.engine.transaction import Job, Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.machine.events import MessageCancelled, StopRequested, TurnRequested
from openclaw_store.maintenance.erasure import Erasure, erase
from openclaw_store.maintenance.pruning import Progress, Pruned, prune
from openclaw_store.store.loading import load_delivery, load_message
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.session import Message

T = TypeVar("T")

UNANSWERED = ("failed", "dropped", "summarized", "superseded", "cancelled")


class Controls:
    """Each returns after its commit, and raises `NotFound` or `InvalidRequest` if it cannot be."""

    def __init__(self, engine: Engine, database: Path) -> None:
        self._engine = engine
        self._database = database
        self._writer = engine.writer

    async def stop(self, session_key: str) -> bool:
        """Like `/stop`. False if the session was idle."""

        def apply(tx: Transaction) -> bool:
            if (session := tx.find(session_key)) is None:
                raise NotFound(f"There is no session {session_key!r}.")
            if session.state != "idle":
                tx.apply_event(session_key, StopRequested())
            return session.state != "idle"

        return await self._commit(apply, session_key)

    async def cancel_message(self, message_id: int) -> None:
        """Take a message out of its batch, queue or history buffer."""
        key = (await self._message(message_id)).session_key

        def apply(tx: Transaction) -> None:
            waiting = (m.id for m in tx.session(key).messages if m.status != "running")
            if message_id not in waiting:
                raise InvalidRequest(
                    f"Message {message_id} is not waiting. If it is running, stop its session."
                )
            tx.apply_event(key, MessageCancelled(message_id))

        await self._commit(apply, key)

    async def retry_message(self, message_id: int) -> None:
        """Queue a message that got no answer for a turn of its own."""
        message = await self._message(message_id)
        if message.status not in UNANSWERED or not message.has_text:
            why = f"is {message.status}" if message.has_text else "has no text any more"
            raise InvalidRequest(f"Message {message_id} {why}, so it cannot be tried again.")
        again = message._replace(reason=None, run_id=None, batch_id=message_id)

        def apply(tx: Transaction) -> None:
            if all(m.id != message_id for m in tx.session(message.session_key).messages):
                tx.apply_event(message.session_key, TurnRequested(again))

        await self._commit(apply, message.session_key)

    async def cancel_reply(self, reply_id: int) -> None:
        row = await self._delivery(reply_id)

        def apply(tx: Transaction) -> None:
            if all(waiting.id != reply_id for waiting in tx.outbox.lane(lane_of(row.route))):
                raise InvalidRequest(f"Reply {reply_id} is not pending.")
            tx.outbox.cancel(row.route, lambda r: r.id == reply_id, "cancelled by the operator")

        await self._commit(apply)

    async def retry_reply(self, reply_id: int) -> None:
        """Send a failed or cancelled reply after those that wait for its chat."""
        row = await self._delivery(reply_id)
        if row.status not in ("failed", "cancelled"):
            raise InvalidRequest(
                f"Reply {reply_id} is {row.status}; only a failed or cancelled one can be retried."
            )
        await self._commit(lambda tx: tx.outbox.retry(row))

    async def approve(self, channel: str, code: str, *, owner: bool = False) -> Pairing:
        def apply(tx: Transaction) -> Pairing:
            tx.pair(pairing := tx.pairings.approve(channel, code, tx.now, owner=owner))
            return pairing

        return await self._commit(apply)

    async def revoke(self, channel: str, sender_id: str) -> None:
        def apply(tx: Transaction) -> None:
            for pairing in tx.pairings.revoke(channel, sender_id):
                tx.pair(pairing)

        await self._commit(apply)

    async def prune(
        self,
        *,
        dry_run: bool = False,
        progress: Progress | None = None,
        **limits: int,
    ) -> Pruned:
        """Delete old rows and unused files. `limits`, such as `outbox_days`, outrank the config."""
        retention = self._engine.policies.config.retention
        for name, days in limits.items():
            if name not in Retention.model_fields or days < 1:
                names = ", ".join(Retention.model_fields)
                raise InvalidRequest(f"{name}={days} is no limit. Give 1 or more for {names}.")
        retention = retention.model_copy(update=limits)
        return await prune(
            self._engine, self._database, retention, dry_run=dry_run, progress=progress
        )

    async def erase(
        self, *, sender: str | None = None, session: str | None = None, dry_run: bool = False
    ) -> Erasure:
        """Remove for good the words of a `sender`, as `channel:id`, or all of a `session`."""
        return await erase(
            self._engine, self._database, sender=sender, session=session, dry_run=dry_run
        )

    async def _commit(self, apply: Callable[[Transaction], T], *sessions: str) -> T:
        result: T = await self._writer.submit(Job(apply, sessions))
        return result

    async def _message(self, message_id: int) -> Message:
        if message := await self._writer.run_exclusively(lambda db: load_message(db, message_id)):
            return message
        raise NotFound(f"There is no message {message_id}.")

    async def _delivery(self, reply_id: int) -> Delivery:
        row = await self._writer.run_exclusively(lambda db: load_delivery(db, reply_id))
        if row is None or row.action == "delete":
            raise NotFound(f"There is no reply {reply_id} in the outbox.")
        return row
