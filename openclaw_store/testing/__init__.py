"""For tests of the gateway and of programs built on it: a real database, and nothing else real.

async with Harness(tmp_path / "gateway.db") as harness:
    ada = harness.person("ada")
    await ada.says("hello")
    assert ada.replies == ["re: hello"]
"""

from openclaw_store.testing.channel import Bubble, MemoryChannel
from openclaw_store.testing.clock import ManualClock
from openclaw_store.testing.harness import Harness, Person
from openclaw_store.testing.model import ScriptedModel

__all__ = ["Bubble", "Harness", "ManualClock", "MemoryChannel", "Person", "ScriptedModel"]
