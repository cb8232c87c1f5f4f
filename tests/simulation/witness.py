"""What the platforms, the model and the tools saw, kept apart from the gateway's own records.

Each message holds a unique tag (`m1`, `m2`...). What can be judged on the spot is judged here,
against the database as another program would read it at that instant.
"""

import itertools
import logging
import re
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import NamedTuple

from openclaw_store.engine import send_queue
from openclaw_store.values.delivery import id_in
from tests.simulation.platforms import SECRET

tags_in = re.compile(r"\bm\d+\b").findall
words_in = re.compile(r"\bw\d+\b").findall


class Question(NamedTuple):
    run_id: int
    session_key: str
    text: str
    tag: str | None
    """That of the latest message, or of the one that led to the approval in question."""
    follows: "Question | None" = None
    """For a decision or a reminder, the question that led to it."""


class Witness(logging.Handler):
    def __init__(self, world):
        super().__init__()
        self.violations = []
        self.routes = {}
        """By tag."""
        self.senders = {}
        """By tag, the channel and the id of the person who wrote it."""
        self.reminders = {}
        """By the tag of each schedule that the model asked for, the question that it answered."""
        self.receipts = {}
        """By tag."""
        self.seen = defaultdict(set)
        """For each run, the tags that the model was shown."""
        self.runs_for = defaultdict(set)
        """By tag, the runs that were asked to answer it."""
        self.answers = {}
        """For each run, the words of the last answer that the model finished."""
        self.questions = {}
        """For each word, what it answered."""
        self.plans = {}
        """For each tool call, the question that led to it."""
        self.started_calls = {}
        self.finished_calls = set()
        self.retried_messages = Counter()
        self.retried_replies = set()
        self.left_in_flight = set()
        """The replies that the last process left so."""
        self._world = world
        self._serial = itertools.count(1)
        self._thinking = set()

    def require(self, condition, promise, *evidence):
        """Noted, not raised: the gateway would catch an error and take it for a fault."""
        if not condition:
            at = self._world.clock.elapsed()
            self.violations.append(f"{promise} (at {at} ms): {', '.join(map(repr, evidence))}")

    def emit(self, record):
        line = self.format(record)
        self.require(SECRET not in line, "no secret is logged", line)
        if record.levelno >= logging.ERROR and not self._world.process.dead:
            self.require(line.startswith("Cannot write"), "no unexpected error is logged", line)

    def new_tag(self, route):
        self.routes[tag := f"m{next(self._serial)}"] = route
        return tag

    def new_words(self, question, count):
        words = [f"w{next(self._serial)}" for _ in range(count)]
        self.questions.update(dict.fromkeys(words, question))
        return words

    def new_call(self, question):
        self.plans[call_id := f"call{next(self._serial)}"] = question
        return call_id

    def cause_of(self, question):
        """The tag of the message on whose account the model is asked, if it is plain whose."""
        if question.follows:
            return self.cause_of(question.follows)
        tag = question.tag
        if tag not in self.receipts or self.receipts[tag].id in self.retried_messages:
            return None
        is_summary = "[Queue overflow" in question.text
        if is_summary and self._world.is_owner(*self.senders.get(tag, ("", ""))):
            return None  # An owner's is on nobody's account.
        is_mixed = self._world.backlogs or is_summary
        return None if is_mixed and self.routes[tag].conversation == "club" else tag

    def acknowledged(self, tag, receipt, *, edited=False):
        stored = self._world.sql("SELECT platform_id FROM messages WHERE id = ?", receipt.id)
        self.require(stored == [tag], "an acknowledged message is on disk", tag)
        self._world.staff.acknowledged(tag, receipt)
        if edited:
            return
        first = self.receipts.setdefault(tag, receipt)
        is_first = first is receipt or (receipt.duplicate and receipt.id == first.id)
        self.require(is_first, "a redelivery is a duplicate", first, receipt)

    def sending(self, message):
        """Whether the request comes from the outbox; if not, it is a draft's."""
        if not message.key.startswith(f"{message.created_at:012x}"):
            return False
        query = "SELECT text FROM outbox WHERE id = ? AND in_flight"
        stored = self._world.sql(query, id_in(message.key))
        is_stored = stored == [message.text] or self._world.process.dead
        self.require(is_stored, "a reply is stored before it is sent", message)
        query = "SELECT id FROM outbox WHERE status = 'pending' AND in_flight AND channel = ?"
        in_flight = {*self._world.sql(query, message.route.channel)} - self.left_in_flight
        has_slot = len(in_flight) <= send_queue.MAX_REQUESTS
        self.require(has_slot, "only a reply with a send slot is in flight", in_flight)
        return True

    @contextmanager
    def asked(self, request):
        entries = request.entries
        self.require(_is_well_formed(entries), "a model request is well formed", entries)
        run_id, key = max((e.run_id or 0, e.session_key) for e in entries)
        # A summary has no id, and holds the request if a compaction cut into the run.
        said = [e for e in entries if e.role == "user" and (e.id or tags_in(e.content))]
        text = _words_of(said[-1]) if said else ""
        for tag in tags_in(" ".join(entry.model_text for entry in said)):
            self.seen[run_id].add(tag)
            home = self.receipts[tag].session_key if tag in self.receipts else key
            self.require(home == key, "a session sees only its own messages", tag, key)

        self.require(key not in self._thinking, "a session has one live run", key)
        question = Question(run_id, key, text, *self._source_of(text))
        if question.tag in tags_in(text):
            self.runs_for[question.tag].add(run_id)
        self._world.staff.model_asked(question)
        self._thinking.add(key)
        try:
            yield question
        finally:
            self._thinking.discard(key)

    def _source_of(self, text):
        """The `tag` and `follows` of a question."""
        if decided := re.match(r"\[(?:An owner has \w+ r|R)equest (\d+)", text):
            query = "SELECT json_extract(arguments, '$.id') FROM approvals WHERE id = ?"
            [call_id] = self._world.sql(query, int(decided[1]))
            return self.plans[call_id].tag, self.plans[call_id]
        tag = (tags_in(text) or [None])[-1]
        return tag, self.reminders.get(tag)

    def called(self, tool, call_id, context):
        plans = self._world.sql(
            "SELECT 1 FROM transcript WHERE instr(tool_calls, ?)", f'"{call_id}"'
        )
        self.require(plans, "a tool call is stored before it starts", call_id)
        if first_key := self.started_calls.get(call_id):
            may_repeat = tool.idempotent and not tool.approval
            self.require(may_repeat, "a tool call with an effect is not repeated", call_id)
            self.require(first_key == context.call_id, "a repeated call keeps its key", call_id)
        self.started_calls[call_id] = context.call_id
        if tool.approval:
            self._world.staff.refund_made(call_id, context)


def _words_of(entry):
    """Without a group's history. After a release, the messages that staff left unanswered."""
    return entry.model_text if entry.author == "gateway" else entry.content


def _is_well_formed(entries):
    """As the strictest provider wants it."""
    owed, used = [], set()
    for entry in entries:
        if entry.role == "tool":
            if not owed or owed.pop(0) != entry.call_id:
                return False
        elif owed or entry.role not in ("user", "assistant"):
            return False
        owed += [call.id for call in entry.tool_calls]
        if not (entry.model_text.strip() or entry.tool_calls):
            return False
        if entry.tool_calls and used.intersection(owed):
            return False
        used.update(owed)
    return not owed and entries[0].role == "user" and entries[-1].role != "assistant"
