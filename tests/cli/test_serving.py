"""How `serve` starts, logs and stops."""

import json
import re
import secrets
import subprocess
import sys

import pytest

from openclaw_service import serve as serving
from openclaw_service.web.server import listen
from openclaw_store import ConfigError
from tests.channels.server import free_port
from tests.cli.program import PROGRAM
from tests.generate_docs import ROOT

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


@pytest.mark.parametrize(
    ("auth", "told"),
    [
        ({}, "gateway.auth.token (or OPENCLAW_STORE_TOKEN) is missing"),
        ({"token": "hunter2"}, "gateway.auth.token (or OPENCLAW_STORE_TOKEN) is too short"),
        ({"tokens": [{"name": "ann", "token": "1234", "role": "read"}]}, '"ann" is too short'),
    ],
)
async def test_off_loopback_a_weak_token_is_refused(cli, tmp_path, auth, told):
    (tmp_path / "c.json").write_text(json.dumps({"gateway": {"bind": "lan", "auth": auth}}))
    with pytest.raises(ConfigError, match=re.escape(told)):
        await serving.serve(tmp_path / "c.json", tmp_path / "gateway.db", None, print)


def test_the_containers_commands_serve_report_health_and_stop_cleanly(tmp_path):
    dockerfile = (ROOT / "Dockerfile").read_text()
    [_, *check], arguments = map(json.loads, re.findall(r"CMD (\[.*)", dockerfile))
    (tmp_path / ".openclaw-store").mkdir()
    (tmp_path / ".openclaw-store/config.json5").write_text("{gateway: {port: 0}}")
    env = {"HOME": str(tmp_path), "OPENCLAW_STORE_TOKEN": secrets.token_hex(24)}
    inside = {"cwd": tmp_path, "env": env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, *arguments], **inside) as gateway:
        gateway.stdout.readline()
        healthy = subprocess.run([*PROGRAM, *check], **inside)
        gateway.terminate()
    assert (healthy.returncode, healthy.stdout, gateway.returncode) == (0, "ok\n", 0)
    assert subprocess.run([*PROGRAM, *check], **inside).returncode == 1


def test_a_log_that_nobody_reads_holds_nothing_up_and_says_what_it_dropped():
    program = """if True:
        import logging
        from openclaw_service.logs import configure_logging
        from openclaw_store import parse_config
        configure_logging(parse_config({}).logging, str)
        for _ in range(3000):
            logging.error("x" * 1000)
        print("went on", flush=True)
        input()
        logging.root.handlers[0].flush()
        logging.error("the end")
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as child:
        assert child.stdout.readline() == "went on\n"
        *kept, gap, end = child.communicate("\n")[1].splitlines()
    assert f" {3000 - len(kept):,} lines were dropped here" in gap and end.endswith("the end")


def test_a_health_check_does_not_load_the_web_app():
    code = "import sys, openclaw_service.web.connections; print(*sys.modules)"
    assert "fastapi" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
