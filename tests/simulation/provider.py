"""A model and three tools that misbehave. Words in a message tell the model what to do.

Every word of an answer is unique (`w1`, `w2`...), so a repeat or a gap anywhere shows.
"""

import json

from openclaw_store.agent.model import Reasoning, Text, ToolSpec
from openclaw_store.agent.tool import ToolResult
from openclaw_store.clock import HOUR, MINUTE, SECOND
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import ToolCall, Usage
from tests.simulation.platforms import SECRET
from tests.simulation.timetable import Plan
from tests.simulation.waiting import iso

FAILURES = [
    ("overloaded", True),
    ("overloaded", True),
    ("rate_limit", True),
    ("context_overflow", False),
    ("auth", False),
    ("other", False),
]


class Model:
    def __init__(self, world, process):
        self._world = world
        self._process = process

    async def stream(self, request):
        self._process.require_alive()
        if not request.tools or id(request) in self._world.probes:
            self._world.probes.pop(id(request), None)
            self._refuse_if_unfit(request)
            await self._think()
            yield Text("They talked.")
            return
        with self._world.witness.asked(request) as question:
            self._refuse_if_unfit(request)
            await self._think()
            if self._world.unlucky(0.02):
                self._world.witness.answers[question.run_id] = []
                return
            calls = [] if request.entries[-1].role == "tool" else [*self._calls(question)]
            words = []
            if "quiet" in question.text and not calls:
                yield Text("HEARTBEAT_OK" if "beat" in question.text else "NO_REPLY")
            else:
                yield Reasoning("Let me see.")
                for _ in range(4 if "long" in question.text else 1):
                    paragraph = self._world.witness.new_words(question, 5)
                    words += paragraph
                    yield Text(" ".join(paragraph) + ".\n\n")
                    await self._think()
            # A context that is nearly full brings on a compaction.
            yield Usage(199_000 if "huge" in question.text else 100, 10)
            self._world.staff.model_used(question, 110)
            for name, arguments in calls:
                call_id = self._world.witness.new_call(question)
                yield ToolCall(call_id, name, json.dumps(arguments or {"id": call_id}))
            if not calls:
                self._world.witness.answers[question.run_id] = words

    def _calls(self, question):
        if "tools" in question.text:
            yield from (("pay", None), ("look", None), ("pay", None))
        if "money" in question.text:
            yield "refund", None
        if "later" in question.text:
            yield "schedule", self._reminder(question)
        if "forget" in question.text:
            yield "schedule", {"action": "cancel", "id": self._world.delay(1, 2, 3)}
        if "human" in question.text:
            yield "handoff", {"reason": "They asked."}

    def _reminder(self, question):
        world = self._world
        tag, at = world.witness.new_tag(world.witness.routes.get(question.tag)), world.clock.now()
        world.witness.reminders[tag] = question
        timing, world.timetable.plans[tag] = world.delay(
            ({"afterSeconds": 2}, Plan(after=2 * SECOND)),
            ({"at": iso(at + 4 * SECOND)}, Plan(at=at + 4 * SECOND)),
            ({"cron": "* * * * *"}, Plan(period=MINUTE, by_clock=True)),
        )
        return {"action": "add", "text": f"{tag} {world.delay('', '', 'money')}", **timing}

    def _refuse_if_unfit(self, request):
        """With no word of why, so that the gateway has to find out."""
        text = " ".join(entry.model_text for entry in request.entries)
        if "poison" in text or len(text) > self._world.longest_request:
            self._world.counts["refusals"] += 1
            raise RunError("rejected", f"the key {SECRET} got a 400")

    async def _think(self):
        world = self._world
        await self._process.pause(HOUR if world.unlucky(0.005) else world.delay(300, 10, 50, 700))
        if world.unlucky(0.06):
            kind, retryable = world.random.choice(FAILURES)
            raise RunError(kind, f"the key {SECRET} got a 500", retryable=retryable)


class Tool:
    """`pay` must never be repeated. `look` may be. Each `refund` needs an approval of its own."""

    timeout_ms = 5000

    def __init__(self, name, world, process):
        self.spec = ToolSpec(name, "", {"type": "object"})
        self.idempotent = name != "pay"
        self.approval = name == "refund"
        self._world = world
        self._process = process

    async def call(self, arguments, context):
        world = self._world
        self._process.require_alive()
        world.witness.called(self, arguments["id"], context)
        await self._process.pause(HOUR if world.unlucky(0.03) else world.delay(200, 0, 50, 700))
        if world.unlucky(0.05):
            raise OSError(f"{SECRET} was refused")
        world.witness.finished_calls.add(arguments["id"])
        return ToolResult("done")
