"""Giving a heartbeat's run the agent's `HEARTBEAT.md`, since a model has no way to open it."""

import asyncio
import re
from pathlib import Path

from openclaw_store.machine.events import EntryRevised
from openclaw_store.runtime.live_turn import LiveTurn
from openclaw_store.text import cut

MAX_CHARS = 20_000

_NO_TASK = re.compile(
    r"<!--.*?(?:-->|\Z)|^[ \t]*(?:#+(?:[ \t][^\n]*)?|[-*+](?: \[.?\])?|```\w*|---+)[ \t\r]*$",
    re.M | re.S,
)
"""Comments, headings, empty list items and rules: all that a blank template holds."""


async def give_tasks(turn: LiveTurn) -> bool:
    """Add the file to the turn's prompt. False if it holds no task, so that no model is asked."""
    if turn.policy.workspace is None:
        return True
    async with turn.clock.busy():
        tasks = await asyncio.to_thread(_read, turn.policy.workspace / "HEARTBEAT.md")
    if tasks is None:
        return True
    if not _NO_TASK.sub("", tasks).strip():
        return False
    for entry in turn.context:
        if entry.run_id == turn.run_id and entry.role == "user" and tasks not in entry.model_text:
            prompt = f"{entry.model_text}\n\n# HEARTBEAT.md\n\n{tasks}"
            await turn.commit(EntryRevised(turn.run_id, entry._replace(prompt=prompt)))
            break
    return True


def _read(path: Path) -> str | None:
    try:
        return cut(path.read_text("utf-8-sig", "replace").strip(), MAX_CHARS)
    except FileNotFoundError:
        return None
