import sys

import pytest

from openclaw_store.clock import DAY
from tests.maintenance.looking import files_holding
from tests.today import set_to_today

pytestmark = pytest.mark.usefixtures("harness")


@pytest.fixture(params=["running", "stopped"])
async def harness(request, start, serve):
    """Ada wrote a month ago, by its clock and by the real one."""
    harness = await start()
    set_to_today(harness.clock, ago=30 * DAY)
    await harness.person("ada").says("zebrafish")
    harness.clock.jump(30 * DAY)
    await (serve(harness) if request.param == "running" else harness.gateway.close())
    return harness


async def test_every_inspection_command_opens_a_backup(cli, tmp_path):
    assert (await cli("backup", "copy.db", "--json")).json["file"] == str(tmp_path / "copy.db")
    for command in (["sessions"], ["search", "zebrafish"], ["trace", 1], ["outbox"]):
        ran = await cli(*command, "--db", "copy.db")
        assert (ran.status, "ada" in ran.out) == (0, True)
    assert "exists" in (await cli("backup", "copy.db")).err


async def test_restore_waits_for_the_gateway_to_stop(cli, harness, request):
    await cli("backup", "copy.db")
    if request.node.callspec.id == "running":
        assert "Stop it first" in (await cli("restore", "copy.db")).err
        await harness.gateway.close()
    assert "is kept as" in (await cli("restore", "copy.db")).out


async def test_prune_counts_and_then_deletes(cli, harness):
    assert "Nothing to delete" in (await cli("prune")).out
    assert (await cli("prune", "--outbox-days", 0)).status == 2
    assert (await cli("prune", "--outbox-days", 7, "--dry-run", "--json")).json["outbox"] == 1
    assert "Replies: 1" in (await cli("prune", "--outbox-days", 7)).out
    assert harness.sql("SELECT count(*) FROM v_outbox") == [0]


async def test_erase_needs_a_yes_and_names_the_backup(cli, database, monkeypatch):
    await cli("backup", "copy.db")
    erase = ("erase", "--sender", "memory:ada")
    assert "--yes" in (await cli(*erase)).err
    assert "Would erase" in (await cli(*erase, "--dry-run")).out
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: "n")
    assert (await cli(*erase)).status == 1

    receipt = (await cli(*erase, "--yes", "--json")).json
    assert receipt["removed_sessions"] == ["agent:main:memory:direct:ada"]
    assert receipt["copies"] == [str(database.with_name("copy.db"))]
    assert files_holding("zebrafish", database) == ["copy.db"]
    assert "holds nothing" in (await cli(*erase, "--yes")).out
