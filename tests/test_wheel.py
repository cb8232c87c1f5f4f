"""The wheel, installed in a clean environment away from the checkout, does the main job."""

import json
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.channels.server import free_port

pytestmark = pytest.mark.wheel

ROOT = Path(__file__).parent.parent
SOURCES = ("openclaw_store", "service", "migrations", "pyproject.toml", "README.md", "LICENSE")
SHIPPED = {
    "openclaw_store": "openclaw_store",
    "openclaw_service": "service/openclaw_service",
    "openclaw_store_migrations": "migrations",
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # From a copy, so that no earlier build's leftovers can fill a gap.
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        (folder / "source").mkdir(exist_ok=True)
        copy(ROOT / name, folder / "source" / name)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/python", "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, folder / "source"], check=True)
    subprocess.run([*pip, "install", *folder.glob("*.whl")], check=True)
    return folder / "venv"


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.suffix not in (".pyc", ".mako"))
    return {path.relative_to(folder) for path in found if path.is_file()}


@pytest.mark.parametrize("package", SHIPPED)
def test_it_carries_every_file(environment, package):
    [installed] = environment.glob(f"lib/*/site-packages/{package}")
    assert files_in(installed) == files_in(ROOT / SHIPPED[package])


def test_it_migrates_answers_and_serves_the_control_ui(environment, tmp_path):
    port = free_port()
    (tmp_path / "config.json5").write_text(json.dumps({"gateway": {"port": port}}))
    command = [environment / "bin/openclaw-store", "--config", "config.json5"]
    alone = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}, "text": True}

    def run(*arguments):
        return subprocess.check_output([*command, *arguments], timeout=60, **alone)

    with subprocess.Popen([*command, "serve"], stdout=subprocess.PIPE, **alone) as gateway:
        try:
            assert "is running" in gateway.stdout.readline()
            assert "anybody home" in run("send", "anybody home")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"<title>" in direct.open(f"http://127.0.0.1:{port}/").read()
        finally:
            gateway.terminate()
    assert gateway.returncode == 0
    assert json.loads(run("sql", "--json", "SELECT outcome FROM v_exchanges")) == [
        {"outcome": "answered"}
    ]
    run("doctor")
