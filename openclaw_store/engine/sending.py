"""Requests about the rows of the outbox."""

from dataclasses import dataclass

from openclaw_store.channel import CheckOutcome, Refused, RetryLater, SendOutcome, Sent
from openclaw_store.engine import lanes
from openclaw_store.engine.request import Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.store.loading import load_deliveries
from openclaw_store.store.outbox import load_whole_reply
from openclaw_store.values.delivery import Delivery


@dataclass(slots=True)
class SettleDelivery(Request[None]):
    """What came of a request to the platform."""

    insists = True
    tried: Delivery
    outcome: SendOutcome | CheckOutcome

    def apply(self, tx: Transaction) -> None:
        tx.outbox.settle(self.tried, self.outcome)


@dataclass(slots=True)
class ReportDelivery(Request[None]):
    """A platform's later word on a row."""

    id: int
    outcome: Sent | Refused | RetryLater

    def apply(self, tx: Transaction) -> None:
        row = _reply(tx, self.id)
        tx.outbox.change(row, lanes.reported(row, self.outcome, tx.now))


@dataclass(slots=True)
class CancelReply(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        row = _reply(tx, self.id)
        if row.status != "pending":
            raise InvalidRequest(f"Reply {self.id} is not pending.")
        tx.outbox.change(row, lanes.cancelled(row, "cancelled by the operator"))


@dataclass(slots=True)
class RetryReply(Request[None]):
    """The reply's other chunks that ended the same way go too, so that they arrive in order."""

    id: int

    def apply(self, tx: Transaction) -> None:
        asked = _reply(tx, self.id)
        if asked.status == "pending":  # Perhaps with another of its chunks, a moment ago.
            return
        if asked.status == "sent":
            raise InvalidRequest(
                f"Reply {self.id} is sent; only a failed or cancelled one can be retried."
            )
        if tx.outbox.holds(asked):
            raise InvalidRequest(f"Reply {self.id} is still being tried.")
        changed = tx.changes.records[Delivery]
        for stored in tx.stored(load_whole_reply, self.id) or [asked]:
            row = changed.get(stored.id, stored)
            if row.status == asked.status and not tx.outbox.holds(row):
                tx.outbox.change(row, lanes.revived(row, tx.policies.delivery, tx.now))


class CloseOutbox(Request[None]):
    """No more requests are to start."""

    insists = True

    def apply(self, tx: Transaction) -> None:
        tx.outbox.committed.is_open = False  # Even if this commit fails.


class InterruptDeliveries(CloseOutbox):
    """The requests in flight have been cut off by a clean stop."""

    def apply(self, tx: Transaction) -> None:
        super().apply(tx)
        tx.outbox.interrupt()


def _reply(tx: Transaction, reply_id: int) -> Delivery:
    row = tx.current(Delivery, load_deliveries, reply_id)
    if row is None or row.action == "delete":
        raise NotFound(f"There is no reply {reply_id} in the outbox.")
    return row
