"""What an operator can do to a running gateway: stop, cancel, retry, pair, prune and erase."""

from pathlib import Path

from openclaw_store.config.operations import Retention
from openclaw_store.engine import operating, sending
from openclaw_store.engine.engine import Engine
from openclaw_store.errors import InvalidRequest
from openclaw_store.maintenance.erasure import Erasure, erase
from openclaw_store.maintenance.pruning import Progress, Pruned, prune
from openclaw_store.values.pairing import Pairing


class Controls:
    """Each returns after its commit, and raises `NotFound` or `InvalidRequest` if it cannot be."""

    def __init__(self, engine: Engine, database: Path) -> None:
        self._engine = engine
        self._database = database

    async def stop(self, session_key: str) -> bool:
        """Like `/stop`. False if the session was idle."""
        return await self._engine.submit(operating.StopSession(session_key))

    async def cancel_message(self, message_id: int) -> None:
        """Take a message out of its batch, queue or history buffer."""
        await self._engine.submit(operating.CancelMessage(message_id))

    async def retry_message(self, message_id: int) -> None:
        """Queue a message that got no answer for a turn of its own."""
        await self._engine.submit(operating.RetryMessage(message_id))

    async def cancel_reply(self, reply_id: int) -> None:
        await self._engine.submit(sending.CancelReply(reply_id))

    async def retry_reply(self, reply_id: int) -> None:
        """Send a failed or cancelled reply after those that wait for its chat."""
        await self._engine.submit(sending.RetryReply(reply_id))

    async def approve(self, channel: str, code: str, *, owner: bool = False) -> Pairing:
        return await self._engine.submit(operating.ApprovePairing(channel, code, owner))

    async def revoke(self, channel: str, sender_id: str) -> None:
        await self._engine.submit(operating.RevokePairing(channel, sender_id))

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
