"""The outbox: as the last commit left it, and as a commit changes it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from openclaw_store.channel import CheckOutcome, SendOutcome, Sent, Traits
from openclaw_store.clock import Clock, Millis
from openclaw_store.engine import lanes
from openclaw_store.engine.request import Lookup, Request
from openclaw_store.engine.send_queue import SendQueue
from openclaw_store.outbound.fitting import fit_choices
from openclaw_store.outbound.markup import chunk
from openclaw_store.store import outbox as disk
from openclaw_store.store.connection import Connection
from openclaw_store.tasks import Deadlines
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL, Route, well_formed
from openclaw_store.values.reply import DeleteDraft, Post

if TYPE_CHECKING:
    from openclaw_store.engine.transaction import Transaction

Account = tuple[str, str]


class OutboxStatus(NamedTuple):
    pending: int
    oldest_at: Millis | None


class _Wakeup(NamedTuple):
    purpose: Literal["try_lane", "end_pause", "read_more"]
    account: Account
    conversation: str = ""


class StoredOutbox:
    """The outbox between commits: a queue for each account, and their timers."""

    def __init__(
        self,
        clock: Clock,
        traits_of: Callable[[Route], Traits],
        submit: Callable[[Request[None]], None],
    ) -> None:
        self.queues: dict[Account, SendQueue] = {}
        self.pending = 0
        self.is_open = True
        """Until the gateway is about to stop. After that no request starts."""
        self.traits_of = traits_of
        self._timers = Deadlines[_Wakeup](clock, lambda timer, at: submit(_WakeOutbox(timer, at)))

    async def load(self, connection: Connection) -> None:
        """At start-up it only counts. The rows are read as there is room for them."""
        counts = await disk.count_pending(connection)
        self.queues = {account: SendQueue(scan_from="") for account in counts}
        self.pending = sum(counts.values())

    def adopt(self, outbox: "Outbox") -> None:
        now, timers = outbox.now, self._timers
        self.pending += outbox.pending_change
        for account, queue in outbox.queues.items():
            queue.trim(now)
            due = {row.route.conversation: row.due_at for row in queue.sleeping(now)}
            for conversation in (*self.queues.get(account, queue).lanes, *due):
                timers.set(_Wakeup("try_lane", account, conversation), due.get(conversation), now)
            timers.set(_Wakeup("end_pause", account), queue.paused_until, now)
            read_at = now if queue.unread() else queue.next_page_at(now)
            timers.set(_Wakeup("read_more", account), read_at, now)
            self.queues[account] = queue

    def has_unsent(self, route: Route) -> bool:
        """Whether a delivery to the chat waits, or may, or would have to."""
        queue = self.queues.get(route[:2]) or SendQueue()
        return any((*queue.lane(route.conversation), queue.paused_until))

    def status(self) -> OutboxStatus:
        times = [row.created_at for queue in self.queues.values() for row in queue.heads()]
        times += filter(None, (queue.oldest_on_disk for queue in self.queues.values()))
        return OutboxStatus(self.pending, min(times, default=None))

    def close(self) -> None:
        self._timers.clear()


@dataclass(slots=True)
class _WakeOutbox(Request[None]):
    insists = True
    timer: _Wakeup
    due_at: Millis

    def apply(self, tx: "Transaction") -> None:
        tx.outbox.wake(self.timer, self.due_at)


class Outbox:
    """The outbox during one commit, with working copies of the queues that it touches."""

    def __init__(self, committed: StoredOutbox, tx: "Transaction") -> None:
        self.committed = committed
        self.now = tx.now
        self.queues: dict[Account, SendQueue] = {}
        self.pending_change = 0
        self._tx = tx
        self._policies = tx.policies
        self._first_new_run = tx.ids.upcoming("runs")

    # Adding and changing rows

    def post(self, post: Post) -> None:
        """Chunk a reply for its channel, and queue a row for each chunk and file."""
        route, preview = post.route, post.replaces
        policy = self._policies.reply(route.channel, route.account, post.chat_type, post.agent_id)
        allowed = self._policies.may_send(route.channel, post.chat_type, post.session_key)
        traits = self.committed.traits_of(route)
        reply = fit_choices(post.reply, traits)
        text = well_formed(reply.text)
        chunks = reply.chunks or chunk(text, traits, policy.chunking, verbatim=reply.verbatim)
        pieces = [(*piece, None) for piece in chunks] + [("", None, file) for file in reply.media]
        for position, (text, formatted, media) in enumerate(pieces):
            row = self._new(post.session_key, route, reply.kind)._replace(
                run_id=post.run_id,
                message_id=post.message_id,
                due_at=self.now + reply.delay_ms,
                reply_to=reply.reply_to if reply.thread_every_chunk or not position else None,
                text=text,
                formatted=formatted,
                media=media,
                voice=reply.voice and media is not None,
                choices=reply.choices if position == len(chunks) - 1 else (),
            )
            if allowed and preview and media is None and reply.in_place:
                row, preview = row._replace(action="edit", platform_id=preview), None
            self.change(None, lanes.queued(row, allowed=allowed))
        if preview:
            self.delete_draft(DeleteDraft(route, preview, post.session_key))

    def delete_draft(self, delete_draft: DeleteDraft) -> None:
        row = self._new(delete_draft.session_key, delete_draft.route, "cleanup")
        row = row._replace(action="delete", platform_id=delete_draft.platform_id)
        self.change(None, lanes.queued(row, allowed=True))

    def change(self, old: Delivery | None, row: Delivery) -> None:
        """Store a new row or a new version of one, and keep its lane in step."""
        route, was_pending = row.route, old is not None and old.status == "pending"
        # The queue first: its first use in a commit may itself store a version of this row.
        queue = None if route.channel == LOCAL else self._queue(route[:2])
        self._tx.changes.add(row)
        if queue is None:
            return
        self.pending_change += (row.status == "pending") - was_pending
        if row.status == "pending" and not was_pending and not (old and self.holds(old)):
            queue.insert(row)
            if (head := self._head(route)) and lanes.is_stalled(head):
                self._hurry(head, head.due_at)
        else:
            queue.update(row)
        # At once, even during the edit: after a crash nobody would come back to a cancelled row.
        given_up = row.action == "send" or row.status in ("failed", "cancelled")
        if old and was_pending and old.action == "edit" and old.platform_id and given_up:
            self.delete_draft(DeleteDraft(route, old.platform_id, row.session_key))

    def holds(self, row: Delivery) -> bool:
        """Whether the row is being tried, whatever its status."""
        head = self._head(row.route)
        return head is not None and head.id == row.id and head.in_flight

    def cancel_run(self, route: Route, run_id: int, reason: str) -> None:
        # A run of this commit has no row on disk, and gets another id if the commit begins again.
        stored_id = run_id if run_id < self._first_new_run else 0
        for row in self._pending(route, disk.load_pending_of_run, stored_id):
            if row.run_id == run_id:
                self.change(row, lanes.cancelled(row, reason))

    def forget(self, ids: Collection[int]) -> None:
        """These rows have been deleted. Whoever did that counts the pending ones afresh."""
        gone = set(ids)
        for queue in self._all_queues():
            for conversation, (rows, more) in [*queue.lanes.items()]:
                queue.set_rows(conversation, (row for row in rows if row.id not in gone), more)

    # Requests to the platforms

    def launch(self) -> Iterator[Delivery]:
        """Mark as in flight the rows that get a send slot. Try them after the commit."""
        if self.committed.is_open:
            for queue in self.queues.values():
                for row in queue.take_turns(self.now):
                    self.change(row, launched := lanes.launched(row))
                    yield launched

    def settle(self, tried: Delivery, outcome: SendOutcome | CheckOutcome) -> None:
        route, queue = tried.route, self._queue(tried.route[:2])
        queue.learn(tried, outcome, self.now)
        if (row := self._head(route)) is None or row.id != tried.id:
            return
        policy = self._policies.delivery
        self.change(row, lanes.settled(row, tried, outcome, policy, self.now, queue.outage_at))
        if tried.action == "delete" and lanes.stalls(tried, outcome):
            self._put_replies_first(route)
        elif isinstance(outcome, Sent) and tried.action == "edit" and row.status == "cancelled":
            self._keep_preview(route, tried.platform_id)
        elif isinstance(outcome, Sent) and tried.action == "send" and tried.run_id and tried.error:
            # After a failure, a platform may answer with a preview that has the reply's text.
            self._keep_preview(route, outcome.platform_id)

    def interrupt(self) -> None:
        """The gateway is stopping, and has cut off the requests that were in flight."""
        holds = self._policies.delivery.on_unknown == "hold"  # Else a clean stop uses up no try.
        for queue in self._all_queues():
            for row in queue.heads():
                if row.in_flight:
                    self.change(row, lanes.interrupted(row, counts=holds))

    def recover(self) -> None:
        """At start-up: have the timers set that read what waits."""
        self._all_queues()

    def wake(self, timer: _Wakeup, due_at: Millis) -> None:
        """A timer has run out, whatever the wall clock says now."""
        queue = self._queue(timer.account)
        if timer.purpose == "read_more":
            self._read_more(timer.account, queue, due_at)
        elif timer.purpose == "end_pause":
            if (queue.paused_until or 0) <= due_at:
                queue.paused_until = None
        elif rows := queue.lane(timer.conversation).rows:
            self._hurry(rows[0], due_at)

    def _hurry(self, head: Delivery, due_at: Millis) -> None:
        if not head.in_flight and self.now < head.due_at <= due_at:
            self.change(head, head._replace(due_at=self.now))

    def _keep_preview(self, route: Route, platform_id: str | None) -> None:
        for row in self._pending(route, disk.load_deletions, route[:3]):
            if row.action == "delete" and row.platform_id == platform_id:
                self.change(row, lanes.cancelled(row, "the preview is the reply"))

    def _put_replies_first(self, route: Route) -> None:
        queue = self._queue(route[:2])
        rows, more = queue.lane(route.conversation)
        replies = [row for row in rows if row.action != "delete"]
        deletions = [row for row in rows if row.action == "delete"]
        if replies:
            queue.set_rows(route.conversation, replies + deletions, more)
        for row in deletions:
            if replies:
                self.change(row, lanes.given_way(row))
            elif more:
                self.change(row, lanes.cancelled(row, "it kept failing, and replies were waiting"))

    # Rows that are only on disk

    def _read_more(self, account: Account, queue: SendQueue, due_at: Millis) -> None:
        page_at = queue.next_page_at(self.now)
        paging = page_at is not None and page_at <= max(due_at, self.now)
        if paging and queue.scan_from is None:
            queue.scan_from, queue.scan_at, queue.oldest_on_disk = "", None, None
        page_from, unread = queue.scan_from if paging else None, tuple(queue.unread())
        if not (paging or unread):
            return
        # The query must come out the same when the commit begins again, at a later time.
        room_before = self.committed.queues[account].room_before()
        query = disk.LaneQuery(*account, unread, page_from, room_before, due_at)
        page = self._tx.stored(disk.load_lanes, query) or disk.LanePage({})
        for conversation, found in page.first_rows.items():
            if not queue.lane(conversation).rows:
                self._fill_lane(account, conversation, found)
        if paging:
            queue.scan_from = page.next_from
        if page.passed_over:
            queue.note_on_disk(*page.passed_over)

    def _fill_lane(self, account: Account, conversation: str, found: list[Delivery]) -> None:
        rows = self._as_of_now((*account, conversation), found)
        if more := len(found) == disk.ROWS_PER_LANE:
            rows = [row for row in rows if row.id <= found[-1].id]
        more |= len(rows) > disk.ROWS_PER_LANE
        del rows[disk.ROWS_PER_LANE :]
        self._queue(account).set_rows(conversation, rows, more)
        for row in rows:
            if (recovered := lanes.recovered(row, self.now)) is not row:
                self.change(row, recovered)

    def _pending(self, route: Route, lookup: Lookup[Any, Any], key: object) -> list[Delivery]:
        """The lane's pending rows in memory, and those beyond that the lookup finds."""
        if route.channel == LOCAL:
            return []
        rows, more = self._queue(route[:2]).lane(route.conversation)
        found = (more and self._tx.stored(lookup, key)) or ()
        return self._as_of_now(route[:3], [*found, *rows])

    def _as_of_now(self, lane: tuple[str, ...], rows: Iterable[Delivery]) -> list[Delivery]:
        """Those of the rows, and of this commit's in that lane, that are pending."""
        latest = {row.id: row for row in (*rows, *self._tx.changes.records[Delivery].values())}
        return sorted(r for r in latest.values() if r.route[:3] == lane and r.status == "pending")

    def _new(self, session_key: str, route: Route, kind: str) -> Delivery:
        now, lifetime = self.now, self._policies.delivery.expire_after_ms
        return Delivery(
            self._tx.ids.next("outbox"), session_key, route, kind, now, now + lifetime, now
        )

    def _head(self, route: Route) -> Delivery | None:
        return next(iter(self._queue(route[:2]).lane(route.conversation).rows), None)

    def _all_queues(self) -> list[SendQueue]:
        return [self._queue(account) for account in self.committed.queues | self.queues]

    def _queue(self, account: Account) -> SendQueue:
        if account not in self.queues:
            committed = self.committed.queues.get(account) or SendQueue()
            self.queues[account] = committed.copy(self.now)
            if self.now < committed.as_of:  # The clock was set back. What was due stays due.
                for head in committed.heads():
                    self._hurry(head, committed.as_of)
        return self.queues[account]
