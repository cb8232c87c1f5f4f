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

from openclaw_store.values.delivery import id_in
from tests.simulation.platforms import SECRET

tags_in = re.compile(r"\bm\d+\b").findall
words_in = re.compile(r"\bw\d+\b").findall


class Question(NamedTuple):
    run_id: int
    session_key: str
    text: str
    tag: str | None
    """That of the latest message."""


class Witness(logging.Handler):
    def __init__(self, world):
        super().__init__()
        self.violations = []
        self.routes = {}
        """By tag."""
        self.receipts = {}
        """By tag."""
        self.seen = defaultdict(set)
        """For each run, the tags that the model was shown."""
        self.answers = {}
        """For each run, the words of the last answer that the model finished."""
        self.questions = {}
        """For each word, what it answered."""
        self.started_calls = {}
        self.finished_calls = set()
        self.retried_messages = Counter()
        self.retried_replies = set()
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

    def new_call(self):
        return f"call{next(self._serial)}"

    def acknowledged(self, tag, receipt, *, edited=False):
        stored = self._world.sql("SELECT platform_id FROM messages WHERE id = ?", receipt.id)
        self.require(stored == [tag], "an acknowledged message is on disk", tag)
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
        return True

    @contextmanager
    def asked(self, request):
        entries = request.entries
        self.require(_is_well_formed(entries), "a model request is well formed", entries)
        run_id, key = max((e.run_id or 0, e.session_key) for e in entries)
        # A summary has no id, and holds the request if a compaction cut into the run.
        said = [e for e in entries if e.role == "user" and (e.id or tags_in(e.content))]
        text = said[-1].content if said else ""
        for tag in tags_in(" ".join(entry.model_text for entry in said)):
            self.seen[run_id].add(tag)
            home = self.receipts[tag].session_key if tag in self.receipts else key
            self.require(home == key, "a session sees only its own messages", tag, key)

        self.require(key not in self._thinking, "a session has one live run", key)
        self._thinking.add(key)
        try:
            yield Question(run_id, key, text, (tags_in(text) or [None])[-1])
        finally:
            self._thinking.discard(key)

    def called(self, tool, call_id, context):
        plans = self._world.sql(
            "SELECT 1 FROM transcript WHERE instr(tool_calls, ?)", f'"{call_id}"'
        )
        self.require(plans, "a tool call is stored before it starts", call_id)
        if first_key := self.started_calls.get(call_id):
            self.require(tool.idempotent, "a tool call with an effect is not repeated", call_id)
            self.require(first_key == context.call_id, "a repeated call keeps its key", call_id)
        self.started_calls[call_id] = context.call_id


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
