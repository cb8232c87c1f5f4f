"""What staff have asked for and had confirmed, and what may then no longer happen.

A permission counts from when it is asked for, and a prohibition from when it is confirmed. In
between, either is right.
"""

import math
import re
from collections import Counter, defaultdict
from contextlib import contextmanager

from openclaw_store.clock import day_of

UNAPPROVED = "no call is made without its approval"
HANGING = "nothing is left hanging after a release"


class Staff:
    def __init__(self, world):
        self.approved = set()
        """The requests to which an owner has said yes."""
        self.refused = set()
        self.labels = {}
        """By the tag of the message that a press of the button is."""
        self.daily_tokens = None
        """The budget of each sender but the owners."""
        self._world = world
        self._takeovers = {}
        """By session: when it may lapse, by the wall clock and by elapsed time."""
        self._turns = Counter()
        """How often a session, or a sender's access, has been asked to change hands."""
        self._blocked = set()
        self._sent_while_blocked = {}
        self._cancelled = set()
        self._over_budget = {}
        self._tokens = defaultdict(Counter)

    # What staff do

    @contextmanager
    def taking_over(self, key, length):
        clock, length = self._world.clock, length or math.inf
        lapse = clock.now() + length, clock.elapsed() + length
        turn = self.releasing(key)
        yield
        if self._turns[key] == turn:
            self._takeovers[key] = lapse
        self._world.counts["takeovers"] += 1

    def releasing(self, key):
        self._takeovers.pop(key, None)
        self._turns[key] += 1
        return self._turns[key]

    @contextmanager
    def removing(self, person, *, blocks):
        """`person` is a channel and a sender's id."""
        witness, turn = self._world.witness, self._turns[person]
        theirs = {tag for tag in witness.receipts if witness.senders.get(tag) == person}
        yield
        self._cancelled |= theirs
        if blocks and self._turns[person] == turn:
            self._blocked.add(person)
        self._world.counts["removals"] += 1

    def unblocking(self, person):
        self._turns[person] += 1
        self._blocked.discard(person)

    # What the witness sees

    def said(self, tag, person, *, is_owner):
        world = self._world
        if person in self._blocked:
            self._sent_while_blocked[tag] = person, self._turns[person]
        limit = None if is_owner else self.daily_tokens
        if limit and self._stored_tokens(day_of(world.clock.now()), person) >= limit:
            self._over_budget[tag] = world.clock.offset

    def acknowledged(self, tag, receipt):
        person, turn = self._sent_while_blocked.get(tag, (None, None))
        if self._turns[person] == turn:
            status = self._world.sql("SELECT status FROM messages WHERE id = ?", receipt.id)
            self._world.witness.require(status == ["rejected"], "a blocked sender is rejected", tag)

    def model_asked(self, question):
        world, require = self._world, self._world.witness.require
        is_held = self._is_taken_over(question.session_key)
        require(not is_held, "no model is called during a takeover", question)
        if cause := world.witness.cause_of(question):
            require(cause not in self._cancelled, "a removed sender's work ends", question)
            is_spent = self._over_budget.get(cause) == world.clock.offset
            require(not is_spent, "a sender's spending stops at the limit", question)

    def model_used(self, question, tokens):
        person = self._world.witness.senders.get(self._world.witness.cause_of(question))
        if person and not self._world.is_owner(*person):
            self._tokens[question.run_id][person] += tokens

    def refund_made(self, call_id, context):
        world, require = self._world, self._world.witness.require
        query = "SELECT id, expires_at > decided_at FROM approvals WHERE instr(arguments, ?)"
        [(number, in_time), *others] = world.sql(query, f'"{call_id}"') or [(None, True)]
        require(not others, "one call asks for one approval", call_id)
        require(number in self.approved - self.refused, UNAPPROVED, call_id, number)
        require(in_time, "an approval that comes too late counts for nothing", number)
        require(not self._is_taken_over(context.session_key), "a takeover holds the call", number)
        asked = world.witness.plans[call_id]
        require(context.session_key == asked.session_key, "a call runs where it was asked", number)
        world.counts["approved_calls"] += 1

    # At the end

    def check(self):
        self._each_decision_is_followed_up()
        self._held_messages_are_answered()
        self._presses_are_their_labels()
        self._spending_is_counted()

    def _each_decision_is_followed_up(self):
        world, witness = self._world, self._world.witness
        for number, status, run_id, arguments in world.sql(
            "SELECT id, status, run_id, arguments FROM approvals"
        ):
            witness.require(status != "approved" or number in self.approved, UNAPPROVED, number)
            told = world.sql("SELECT text FROM outbox WHERE kind = 'staff' AND text <> ''")
            [call_id] = re.findall(r"call\d+", arguments)
            witness.require(f'"{call_id}"' in "".join(told), "owners are told", number, run_id)
            query = "SELECT status, run_id FROM messages WHERE author = ?"
            turns = world.sql(query, f"approval {number}")
            is_one = len(turns) == (status != "withdrawn")
            witness.require(is_one, "a decision has one turn", number, status, turns)
            if status == "approved" and turns and call_id not in witness.started_calls:
                [(outcome, run_id), *_] = turns
                attempts = world.sql("SELECT attempts FROM runs WHERE id = ?", run_id)
                cut_short = outcome in ("cancelled", "failed") or attempts > [1]
                witness.require(cut_short, "an approved call is made", number, turns)

    def _held_messages_are_answered(self):
        world = self._world
        lost = world.sql(
            "SELECT m.id FROM messages m LEFT JOIN runs r ON r.id = m.run_id"
            " WHERE m.status = 'cancelled' AND m.reason LIKE '% took over'"
            " AND (m.kind = 'chat' OR m.author LIKE 'approval %' AND r.attempts = 0)"
        )
        world.witness.require(not lost, HANGING, lost)
        for tag, reason in world.sql(
            "SELECT platform_id, reason FROM messages WHERE reason LIKE 'answered by staff%'"
        ):
            query = "SELECT platform_id FROM messages WHERE id = ? AND kind = 'delivery'"
            [answer] = world.sql(query, int(reason.split()[-1])) or [None]
            routes = world.witness.routes
            world.witness.require(routes.get(answer) == routes[tag], HANGING, tag, reason)
        waiting = world.sql(
            "SELECT key FROM sessions WHERE staff_wanted_since NOT NULL AND handoff_reason IS NULL"
        )
        world.witness.require(not waiting, HANGING, waiting)

    def _presses_are_their_labels(self):
        query = "SELECT text, status FROM messages WHERE platform_id = ? AND text NOT NULL"
        for tag, label in self.labels.items():
            for text, status in self._world.sql(query, tag):
                is_text = text == label and status != "command"
                self._world.witness.require(is_text, "a press is its label", tag, text, status)

    def _spending_is_counted(self):
        world, used = self._world, Counter()
        for run_id in world.sql(  # A turn of several people is billed to one of them.
            "SELECT id FROM runs r WHERE status = 'completed' AND attempts = 1 AND 2 > (SELECT"
            " count(DISTINCT sender_id) FROM messages WHERE run_id = r.id AND status <> 'context')"
        ):
            used.update(self._tokens[run_id])
        for person, tokens in used.items():
            is_counted = self._stored_tokens("%", person) >= tokens
            world.witness.require(is_counted, "what a sender spends is counted", person, tokens)
        [told] = world.sql("SELECT count(*) FROM outbox WHERE text LIKE 'You have reached today%'")
        [spent] = world.sql("SELECT count(*) FROM usage_by_sender WHERE refusals")
        world.witness.require(told == spent, "a sender is told of the limit once", told, spent)

    def _is_taken_over(self, key):
        clock = self._world.clock
        by_wall, by_elapsed = self._takeovers.get(key, (0, 0))
        return clock.now() < by_wall and clock.elapsed() < by_elapsed

    def _stored_tokens(self, day, person):
        return self._world.sql(
            "SELECT total(input_tokens + output_tokens) FROM usage_by_sender"
            " WHERE day LIKE ? AND channel = ? AND sender_id = ?",
            day,
            *person,
        )[0]
