"""A few cents' worth of conversation with a hosted provider, through the whole gateway.

GROQ_API_KEY=... LIVE_MODEL=groq/llama-3.3-70b-versatile pytest -m live tests/models

`LIVE_BASE_URL` replaces a built-in provider's address.
"""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from openclaw_store import LOCAL, Gateway, InboundMessage, Sender, load_config
from tests.models.calls import open_providers

MODEL = os.environ.get("LIVE_MODEL", "")

pytestmark = [pytest.mark.live, pytest.mark.skipif(not MODEL, reason="LIVE_MODEL is not set")]


async def test_a_conversation_with_a_tool_is_answered_and_counted(tmp_path):
    settings = {"agents": {"defaults": {"model": MODEL}}}
    if url := os.environ.get("LIVE_BASE_URL"):
        settings["models"] = {"providers": {MODEL.partition("/")[0]: {"baseUrl": url}}}
    (file := tmp_path / "config.json").write_text(json.dumps(settings))
    config, lockers = load_config(file, tmp_path).config, []

    def locker_code(locker: int) -> str:
        """Look up the code of a locker."""
        lockers.append(locker)
        return "731"

    async def answer_to(text):
        message = InboundMessage(
            channel=LOCAL, conversation="main", sender=Sender(id="me"), text=text
        )
        outcome = await gateway.outcome((await gateway.receive(message)).id)
        assert outcome.status == "answered", outcome
        return outcome.reply

    database = tmp_path / "chat.db"
    async with (
        open_providers(config) as providers,
        Gateway(database, config=config, model=providers, tools=[locker_code]) as gateway,
    ):
        assert "731" in await answer_to("Look up the code of locker 12, and tell me it in digits.")
        assert "732" in await answer_to(
            "What is that code plus one? Use no tool; answer in digits."
        )
    assert lockers == [12]
    with closing(sqlite3.connect(database)) as db:
        [counts] = db.execute("SELECT total(input_tokens), total(output_tokens) FROM v_usage")
    assert all(counts)
