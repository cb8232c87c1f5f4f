"""What `serve` says as it starts."""

import subprocess

from openclaw_service.web.server import listen
from tests.channels.server import free_port
from tests.cli.program import PROGRAM

APP = """
from openclaw_store.testing import ManualClock, MemoryChannel, ScriptedModel

def parts(config):
    return {"model": ScriptedModel(ManualClock()), "channels": [MemoryChannel("irc")]}
"""


def serve(folder, port, *options):
    config = f"{{gateway: {{port: {port}}}, channels: {{irc: {{}}, signal: {{}}}}}}"
    (folder / "config.json5").write_text(config)
    return subprocess.Popen(
        [*PROGRAM, "serve", "--config", "config.json5", *options],
        cwd=folder,
        env={"HOME": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_a_busy_port_gets_one_line(tmp_path):
    with listen(0) as taken, serve(tmp_path, port := taken.getsockname()[1]) as gateway:
        assert gateway.communicate()[1] == (
            f"openclaw-store: Cannot listen on port {port}: Address already in use. "
            "Stop the program that uses it, or set gateway.port.\n"
        )
    assert gateway.returncode == 1


def test_it_says_what_an_app_supplies_and_which_channel_is_left_out(tmp_path):
    (tmp_path / "mine.py").write_text(APP)
    with serve(tmp_path, free_port(), "--app", "mine:parts") as gateway:
        greeting = gateway.stdout.readline()
        gateway.terminate()
        log = gateway.communicate()[1]
    assert greeting == "openclaw-store is running, with the model that mine:parts supplies.\n"
    assert "channels.signal is not connected" in log and "irc is not connected" not in log
