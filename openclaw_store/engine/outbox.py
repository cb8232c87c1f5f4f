"""The outbox: its lanes between commits, and working copies of those that a commit touches."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from openclaw_store.channel import CheckOutcome, SendOutcome, Sent, Traits
from openclaw_store.clock import Clock, Millis
from openclaw_store.config import Policies
from openclaw_store.engine.lanes import (
    Lane,
    LaneKey,
    is_due,
    is_stalled,
    lane_of,
    launched,
    recovered,
    replies_first,
    revived,
    settled,
    stalls,
)
from openclaw_store.engine.request import Request
from openclaw_store.errors import InvalidRequest
from openclaw_store.ids import Ids
from openclaw_store.outbound.markup import chunk
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_pending
from openclaw_store.tasks import Deadlines
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL, Route, well_formed
from openclaw_store.values.reply import DeleteDraft, Post

if TYPE_CHECKING:
    from openclaw_store.engine.transaction import Transaction


class OutboxStatus(NamedTuple):
    pending: int
    oldest_at: Millis | None


class StoredOutbox:
    """The outbox as the last commit left it, with a timer for each lane."""

    def __init__(
        self,
        clock: Clock,
        traits_of: Callable[[Route], Traits],
        submit: Callable[[Request[None]], None],
    ) -> None:
        self.lanes: dict[LaneKey, Lane] = {}
        self._traits_of = traits_of
        self._deadlines = Deadlines[LaneKey](clock, lambda key, at: submit(_WakeLane(key, at)))

    async def load(self, connection: Connection) -> None:
        """At start-up."""
        for row in await load_pending(connection):
            key = lane_of(row.route)
            self.lanes[key] = (*self.lanes.get(key, ()), row)

    async def prepare(self, connection: Connection) -> None:
        """Before each commit."""

    def begin(
        self,
        write: Callable[[Delivery], None],
        policies: Policies,
        ids: Ids,
        now: Millis,
        stored: object = None,
    ) -> "Outbox":
        return Outbox(self.lanes, write, self._traits_of, policies, ids, now)

    def adopt(self, outbox: "Outbox") -> None:
        for key, lane in outbox.lanes.items():
            self.lanes[key] = tuple(lane)
            due_at = lane[0].due_at if lane and not lane[0].in_flight else None
            self._deadlines.set(key, due_at, outbox._now)
            if not lane:
                del self.lanes[key]

    def has_unsent(self, route: Route) -> bool:
        return lane_of(route) in self.lanes

    def status(self) -> OutboxStatus:
        lanes = self.lanes.values()
        oldest_at = min((lane[0].created_at for lane in lanes), default=None)
        return OutboxStatus(sum(map(len, lanes)), oldest_at)

    def close(self) -> None:
        self._deadlines.clear()


@dataclass(slots=True)
class _WakeLane(Request[None]):
    insists = True
    key: LaneKey
    due_at: Millis

    def apply(self, tx: "Transaction") -> None:
        tx.outbox.wake(self.key, self.due_at)


class Outbox:
    def __init__(
        self,
        committed: Mapping[LaneKey, Lane],
        write: Callable[[Delivery], None],
        traits_of: Callable[[Route], Traits],
        policies: Policies,
        ids: Ids,
        now: Millis,
    ) -> None:
        self.lanes: dict[LaneKey, list[Delivery]] = {}
        self._committed = committed
        self._write = write
        self._traits_of = traits_of
        self._policies = policies
        self._ids = ids
        self._now = now

    def post(self, post: Post) -> None:
        """Chunk a reply for its channel, and queue a row for each chunk and file."""
        reply, route, preview = post.reply, post.route, post.replaces
        policy = self._policies.reply(route.channel, route.account, post.chat_type, post.agent_id)
        allowed = self._policies.may_send(route.channel, post.chat_type, post.session_key)
        text, traits = well_formed(reply.text), self._traits_of(route)
        chunks = reply.chunks or chunk(text, traits, policy.chunking, verbatim=reply.verbatim)
        pieces = [(*piece, None) for piece in chunks] + [("", None, file) for file in reply.media]
        for position, (text, formatted, media) in enumerate(pieces):
            row = self._new(post.session_key, route, reply.kind)._replace(
                run_id=post.run_id,
                message_id=post.message_id,
                due_at=self._now + reply.delay_ms,
                reply_to=reply.reply_to if reply.thread_every_chunk or not position else None,
                text=text,
                formatted=formatted,
                media=media,
                voice=reply.voice and media is not None,
            )
            if not allowed:
                row = row._replace(status="cancelled", error="session.sendPolicy denies it")
            elif preview and media is None and reply.in_place:
                row, preview = row._replace(action="edit", platform_id=preview), None
            self._add(row)
        if preview:
            self.delete_draft(DeleteDraft(route, preview, post.session_key))

    def delete_draft(self, delete_draft: DeleteDraft) -> None:
        row = self._new(delete_draft.session_key, delete_draft.route, "cleanup")
        self._add(row._replace(action="delete", platform_id=delete_draft.platform_id))

    def settle(self, tried: Delivery, outcome: SendOutcome | CheckOutcome) -> None:
        lane = self.lane(lane_of(tried.route))
        if lane and lane[0].id == tried.id:
            self.replace(settled(lane[0], outcome, self._policies.delivery, self._now))
            if tried.action == "delete" and stalls(tried, outcome):
                lane[:] = replies_first(lane)
            elif tried.action == "send" and isinstance(outcome, Sent):
                self._keep(tried.route, outcome.platform_id)

    def cancel(self, route: Route, chosen: Callable[[Delivery], bool], reason: str) -> None:
        for row in [row for row in self.lane(lane_of(route)) if chosen(row)]:
            self.replace(row._replace(status="cancelled", error=reason))

    def cancel_run(self, route: Route, run_id: int, reason: str) -> None:
        self.cancel(route, lambda row: row.run_id == run_id, reason)

    def retry(self, row: Delivery) -> None:
        if any(waiting.id == row.id for waiting in self.lane(lane_of(row.route))):
            raise InvalidRequest(f"Reply {row.id} is still being tried.")
        self._add(revived(row, self._policies.delivery, self._now))

    def replace(self, row: Delivery) -> None:
        """Store a new version of a row. One in flight holds its place, even when cancelled."""
        self._write(row)
        lane = self.lane(lane_of(row.route))
        position = next((n for n, old in enumerate(lane) if old.id == row.id), None)
        if position is None:
            return
        old, unfinished = lane[position], row.status == "pending" or row.in_flight
        if unfinished:
            lane[position] = row
        else:
            del lane[position]
        preview_is_left = row.action == "send" or not (unfinished or row.status == "sent")
        if old.action == "edit" and old.platform_id and preview_is_left:
            self.delete_draft(DeleteDraft(row.route, old.platform_id, row.session_key))

    def recover(self) -> None:
        for lane in self._committed.values():
            for row in lane:
                if row.in_flight or row is lane[0] or row.created_at > self._now:
                    self.replace(recovered(row, self._now))

    def forget(self, ids: Collection[int]) -> None:
        """These rows have been deleted."""
        for key, lane in self._committed.items():
            if any(row.id in ids for row in lane):
                self.lanes[key] = [row for row in lane if row.id not in ids]

    def wake(self, key: LaneKey, due_at: Millis) -> None:
        """The lane's timer has run out, whatever the wall clock says now."""
        lane = self.lane(key)
        if lane and not lane[0].in_flight and lane[0].due_at <= due_at:
            lane[0] = lane[0]._replace(due_at=min(due_at, self._now))

    def launch(self) -> Iterator[Delivery]:
        """Mark the rows that are next and due as in flight. Try them after the commit."""
        for lane in self.lanes.values():
            if lane and not lane[0].in_flight and is_due(lane[0], self._now):
                lane[0] = launched(lane[0])
                self._write(lane[0])
                yield lane[0]

    def _keep(self, route: Route, platform_id: str | None) -> None:
        """A platform may answer with a preview that has the reply's text. That one must stay."""

        def deletes_it(row: Delivery) -> bool:
            return row.action == "delete" and row.platform_id == platform_id

        self.cancel(route, deletes_it, "the preview is the reply")

    def _new(self, session_key: str, route: Route, kind: str) -> Delivery:
        now, lifetime = self._now, self._policies.delivery.expire_after_ms
        return Delivery(
            self._ids.next("outbox"), session_key, route, kind, now, now + lifetime, now
        )

    def _add(self, row: Delivery) -> None:
        if row.status == "pending" and row.route.channel == LOCAL:
            row = row._replace(status="sent", sent_at=self._now)  # Local clients read the row.
        self._write(row)
        if row.status == "pending":
            lane = self.lane(key := lane_of(row.route))
            lane.append(row)
            if is_stalled(lane[0]):
                self.wake(key, lane[0].due_at)  # One more try, and it gives way.

    def lane(self, key: LaneKey) -> list[Delivery]:
        if key not in self.lanes:
            self.lanes[key] = list(self._committed.get(key, ()))
        return self.lanes[key]
