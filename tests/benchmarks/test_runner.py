"""The benchmarks still run."""

import json
import subprocess
import sys


def test_a_quick_scenario_reports_its_figures_and_leaves_nothing_behind(tmp_path, pytestconfig):
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.benchmarks", "turns", "--quick", "--json"],
        cwd=pytestconfig.rootpath,
        env={"TMPDIR": str(tmp_path)},
    )
    figures = [json.loads(line) for line in printed.splitlines()]
    assert {figure["unit"] for figure in figures} == {"turns/s", "CPU ms/turn"}
    assert list(tmp_path.iterdir()) == []
