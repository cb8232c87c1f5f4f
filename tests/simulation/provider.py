"""A model and two tools that misbehave. Words in a message tell the model what to do.

Every word of an answer is unique (`w1`, `w2`...), so a repeat or a gap anywhere shows.
"""

import json

from openclaw_store.agent.model import Reasoning, Text, ToolSpec
from openclaw_store.agent.tool import ToolResult
from openclaw_store.clock import HOUR
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import ToolCall, Usage
from tests.simulation.platforms import SECRET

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
        if not request.tools:
            await self._think()
            yield Text("They talked.")
            return
        with self._world.witness.asked(request) as question:
            await self._think()
            if self._world.unlucky(0.02):
                self._world.witness.answers[question.run_id] = []
                return
            calls_tools = "tools" in question.text and request.entries[-1].role != "tool"
            words = []
            if "quiet" in question.text and not calls_tools:
                yield Text("NO_REPLY")
            else:
                yield Reasoning("Let me see.")
                for _ in range(4 if "long" in question.text else 1):
                    paragraph = self._world.witness.new_words(question, 5)
                    words += paragraph
                    yield Text(" ".join(paragraph) + ".\n\n")
                    await self._think()
            # A context that is nearly full brings on a compaction.
            yield Usage(199_000 if "huge" in question.text else 100, 10)
            if calls_tools:
                for name in ("pay", "look", "pay"):
                    call_id = self._world.witness.new_call()
                    yield ToolCall(call_id, name, json.dumps({"id": call_id}))
            else:
                self._world.witness.answers[question.run_id] = words

    async def _think(self):
        world = self._world
        await self._process.pause(HOUR if world.unlucky(0.005) else world.delay(300, 10, 50, 700))
        if world.unlucky(0.06):
            kind, retryable = world.random.choice(FAILURES)
            raise RunError(kind, f"the key {SECRET} got a 500", retryable=retryable)


class Tool:
    """`pay` must never be repeated. `look` may be."""

    timeout_ms = 5000

    def __init__(self, name, world, process):
        self.spec = ToolSpec(name, "", {"type": "object"})
        self.idempotent = name == "look"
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
