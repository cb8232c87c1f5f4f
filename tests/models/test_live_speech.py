"""Real speech, from espeak-ng through the gateway to Whisper and on to the model.

WHISPER_PYTHON=whisper/bin/python pytest -m live tests/models/test_live_speech.py
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from openclaw_store import LOCAL, File, Gateway, InboundMessage, Sender, parse_config
from tests.models.calls import open_providers

PYTHON = os.environ.get("WHISPER_PYTHON")

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not PYTHON, reason="WHISPER_PYTHON is not set"),
    pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed"),
]


@pytest.fixture
def whisper():
    script = Path(__file__).with_name("whisper_server.py")
    with subprocess.Popen([PYTHON, script], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


async def test_a_spoken_message_is_answered(whisper, tmp_path):
    note = tmp_path / "note.wav"
    words = "Please remind me to call the doctor tomorrow morning."
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", note, words], check=True)
    audio = {"models": [{"provider": "ears", "model": "whisper-tiny"}], "language": "en"}
    config = parse_config(
        {
            "agents": {"defaults": {"model": "demo/echo"}},
            "models": {"providers": {"ears": {"baseUrl": whisper}}},
            "tools": {"media": {"audio": audio}},
        }
    )
    async with (
        open_providers(config) as providers,
        Gateway(
            tmp_path / "chat.db", config=config, model=providers, transcriber=providers
        ) as gateway,
    ):
        attachment = await gateway.attach(File(note.read_bytes(), "audio/wav"))
        message = InboundMessage(
            channel=LOCAL,
            conversation="main",
            sender=Sender(id="me"),
            text="",
            attachments=[attachment],
        )
        outcome = await gateway.outcome((await gateway.receive(message)).id)
    assert "doctor tomorrow morning" in outcome.reply.lower()
