"""Requests about the rows of the outbox."""

from dataclasses import dataclass

from openclaw_store.channel import CheckOutcome, Refused, RetryLater, SendOutcome, Sent
from openclaw_store.engine.lanes import lane_of
from openclaw_store.engine.request import Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.store.loading import load_deliveries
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
    """A platform's later word on a row, which outranks what the send seemed to say."""

    id: int
    outcome: Sent | Refused | RetryLater

    def apply(self, tx: Transaction) -> None:
        row, outcome = _reply(tx, self.id), self.outcome
        if isinstance(outcome, Refused):
            tx.outbox.replace(row._replace(status="failed", error=outcome.reason))
        elif isinstance(outcome, Sent) and (
            row.in_doubt or (row.unknowns and row.status != "sent")
        ):
            tx.outbox.replace(row.as_sent(outcome.platform_id, tx.now))


@dataclass(slots=True)
class CancelReply(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        row = _reply(tx, self.id)
        if all(waiting.id != self.id for waiting in tx.outbox.lane(lane_of(row.route))):
            raise InvalidRequest(f"Reply {self.id} is not pending.")
        tx.outbox.cancel(row.route, lambda r: r.id == self.id, "cancelled by the operator")


@dataclass(slots=True)
class RetryReply(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        row = _reply(tx, self.id)
        if row.status not in ("failed", "cancelled"):
            raise InvalidRequest(
                f"Reply {self.id} is {row.status}; only a failed or cancelled one can be retried."
            )
        tx.outbox.retry(row)


def _reply(tx: Transaction, reply_id: int) -> Delivery:
    row = tx.current(Delivery, load_deliveries, reply_id)
    if row is None or row.action == "delete":
        raise NotFound(f"There is no reply {reply_id} in the outbox.")
    return row
